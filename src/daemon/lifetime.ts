import { causeOf, codeOf } from "../errors.js";
import { MAX_TIMER_MILLIS } from "../limits.js";
import { isDamage } from "../store/state-file.js";
import { Waiter } from "../waiter.js";
import type { Health } from "./health.js";

/** The last reading gets this long even with no time to drain. */
const MIN_LAST_READ_MILLIS = 200;
const PASSING_FAULTS = /^(?:SQLITE_(?:FULL|IOERR|BUSY|CANTOPEN|NOMEM|READONLY)|E[A-Z]+$)/;

/** The subject of the problem that a passing fault raises. */
export const STATE = "state";

/** When a daemon must end, and which errors it lives through. */
export class Lifetime {
  /** Woken when the end is announced. */
  readonly changed = new Waiter();
  /** The first error that it could not live through. */
  failure: unknown;
  readonly #halt = new AbortController();
  readonly #health: Health;
  readonly #stateDir: string;
  #endsAt = Infinity;

  constructor(health: Health, stateDir: string) {
    this.#health = health;
    this.#stateDir = stateDir;
  }

  /** Ends reading, wherever it is. */
  get signal(): AbortSignal {
    return this.#halt.signal;
  }

  get isEnding(): boolean {
    return this.#endsAt < Infinity;
  }

  get millisLeft(): number {
    return this.#endsAt - performance.now();
  }

  endWithin(millis: number): void {
    this.#endsAt = Math.min(this.#endsAt, performance.now() + millis);
    setTimeout(() => this.haltReading(), Math.min(Math.max(millis, MIN_LAST_READ_MILLIS), MAX_TIMER_MILLIS)).unref();
    this.changed.wake();
  }

  haltReading(): void {
    this.#halt.abort();
  }

  fail(error: unknown): void {
    this.failure ??= error;
    this.haltReading();
    this.endWithin(0);
  }

  /** A full disk or a passing fault of the system loses nothing, since what was not stored is read again. */
  meet(error: unknown): void {
    if (isDamage(error) || !PASSING_FAULTS.test(codeOf(error))) return this.fail(error);
    const message = `cannot write the state in ${this.#stateDir}: ${causeOf(error)}. Reading waits, and nothing is lost`;
    this.#health.raise(STATE, "StateUnwritable", message);
  }

  attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.meet(error);
    }
  }
}
