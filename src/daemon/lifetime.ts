import { causeOf, codeOf } from "../errors.js";
import { MAX_TIMER_MILLIS } from "../limits.js";
import { isDamage } from "../store/state-file.js";
import { Waiter } from "../waiter.js";
import type { Health } from "./health.js";

/** The last reading gets this long even with no time to drain. */
const MIN_LAST_READ_MILLIS = 200;
const MAX_WORKER_FAILURES = 3;
const PASSING_FAULTS = /^(?:SQLITE_(?:FULL|IOERR|BUSY|CANTOPEN|NOMEM|READONLY)|E[A-Z]+$)/;

/** When a daemon must end, and which errors it lives through. */
export class Lifetime {
  /** Woken when the end is announced. */
  readonly changed = new Waiter();
  /** The first error that it could not live through. */
  failure: unknown;
  /** It has met a passing fault, and has not written since. */
  hasFault = false;
  readonly #halt = new AbortController();
  readonly #health: Health;
  readonly #stateDir: string;
  #endsAt = Infinity;
  #workerFailures = 0;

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
    // What a worker was reading is read again, by new ones.
    if (codeOf(error) === "WorkerFailed" && this.#workerFailures++ < MAX_WORKER_FAILURES)
      return this.#health.log.write("error", "worker_failed", causeOf(error));
    if (isDamage(error) || !PASSING_FAULTS.test(codeOf(error))) return this.fail(error);
    const message = `cannot write the state in ${this.#stateDir}: ${causeOf(error)}. Reading waits, and nothing is lost`;
    this.hasFault = true;
    this.#health.raise("state", "StateUnwritable", message);
  }

  /** Ends a fault, unless this write throws. */
  recoverIf(write: () => void): void {
    write();
    this.hasFault = false;
    this.#health.clear("state", "the state can be written again");
  }

  attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.meet(error);
    }
  }
}
