/** A request that failed sooner than this was reset, and its duration says nothing of the link's speed. */
const MIN_TIMEOUT_MILLIS = 250;
const MAX_ACCEPTANCES_TO_GROW = 512;

/** The size of request that reaches a destination, learnt from smaller ones that passed where a larger one had failed. */
export class RequestSize {
  maxBytes = Infinity;
  #largestAccepted = 0;
  #acceptances = 0;
  /** How many full requests must pass before the size doubles. It grows each time that doubling fails. */
  #acceptancesToGrow = 1;
  #hasGrown = false;
  #failedBytes = 0;
  #timeoutMillis = Infinity;

  /** Some size has failed, and no larger one has passed since. */
  get hasFailedBefore(): boolean {
    return this.#failedBytes > 0;
  }

  accepted(bytes: number, millis: number): void {
    this.#largestAccepted = Math.max(this.#largestAccepted, bytes);
    if (bytes > this.#failedBytes) [this.#failedBytes, this.#acceptancesToGrow, this.#hasGrown] = [0, 1, false];
    // A request that times out may arrive all the same, and then twice, so a slow link is not tried with more.
    if (2 * bytes <= this.maxBytes || (3 * millis * this.maxBytes) / bytes > this.#timeoutMillis) return;
    this.#hasGrown = ++this.#acceptances >= this.#acceptancesToGrow;
    if (this.#hasGrown) [this.maxBytes, this.#acceptances] = [2 * this.maxBytes, 0];
  }

  shrink(bytes: number): void {
    if (this.#hasGrown) this.#acceptancesToGrow = Math.min(8 * this.#acceptancesToGrow, MAX_ACCEPTANCES_TO_GROW);
    [this.maxBytes, this.#failedBytes, this.#acceptances, this.#hasGrown] = [bytes, 2 * bytes, 0, false];
  }

  unanswered(millis: number): void {
    if (millis >= MIN_TIMEOUT_MILLIS) this.#timeoutMillis = millis;
  }

  /** One span was at fault, so the sizes that were found on the way to it are not needed. */
  restore(): void {
    this.maxBytes = Math.max(this.maxBytes, this.#largestAccepted);
    this.#acceptancesToGrow = 1;
  }
}
