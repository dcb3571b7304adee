const FIRST_MILLIS = 750;
/** A backend that asks for less than this is given our own backoff, or it could keep us in a tight loop. */
const MIN_ASKED_MILLIS = 1000;
const MAX_ASKED_MILLIS = 3_600_000;

/** A wait that doubles with each failure. Its jitter keeps many daemons from coming back at once. */
export class Backoff {
  readonly #maxMillis: number;
  #failures = 0;
  #endsAt = 0;
  #isAsked = false;

  constructor(maxMillis: number) {
    this.#maxMillis = maxMillis;
  }

  get millisLeft(): number {
    return Math.max(0, this.#endsAt - performance.now());
  }

  /** Begins the next wait, and returns its length. `askedMillis` is the least that the backend asked for. */
  begin(askedMillis: number = 0): number {
    const own = Math.min(this.#maxMillis, FIRST_MILLIS * 2 ** this.#failures++) * (1 - Math.random() / 3);
    this.#isAsked = askedMillis >= MIN_ASKED_MILLIS;
    const asked = Math.min(askedMillis, MAX_ASKED_MILLIS) * (1 + Math.random() / 10);
    const millis = this.#isAsked ? asked : Math.max(own, asked);
    this.#endsAt = performance.now() + millis;
    return millis;
  }

  reset(): void {
    this.#failures = this.#endsAt = 0;
    this.#isAsked = false;
  }

  /** Resets it, unless the backend asked for this wait. */
  hurry(): void {
    if (!this.#isAsked) this.reset();
  }
}
