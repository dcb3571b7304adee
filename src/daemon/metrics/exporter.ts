import type { WatchSettings } from "../settings.js";
import { MAX_TIMER_MILLIS } from "../../limits.js";
import type { Log } from "../../log.js";
import { Waiter } from "../../waiter.js";
import { type Feed, MetricsPush } from "./push.js";

/** The last export comes after the drain, and must not run into a supervisor's SIGKILL. */
const LAST_EXPORT_MILLIS = 5000;
/** How much of that time a request may use that was under way already. */
const EARLIER_EXPORT_MILLIS = 2000;
const FIRST_BACKOFF_MILLIS = 250;

/** Decides when metrics are pushed: at an interval, after a passing failure, and at the end. One request at a time. */
export class MetricsExporter {
  readonly push: MetricsPush;
  readonly #settings: () => WatchSettings;
  readonly #nap = new Waiter();
  readonly #running: Promise<void>;
  /** Passing failures in a row. */
  #failures = 0;
  /** The end of the pause that the backend asked for, on the monotonic clock. */
  #pausedUntil = 0;
  #isClosing = false;

  /** `settings` is asked before each export, since a reload can change the credentials. It must have `metrics`. */
  constructor(feed: Feed, settings: () => WatchSettings, log: Log) {
    this.push = new MetricsPush(feed, log);
    this.#settings = settings;
    this.#running = this.#run();
  }

  async close(): Promise<void> {
    const deadline = performance.now() + LAST_EXPORT_MILLIS;
    this.#isClosing = true;
    this.#nap.wake();
    await this.#within(EARLIER_EXPORT_MILLIS, this.#running);
    this.#failures = 0;
    do {
      const wait = this.#retryMillis(LAST_EXPORT_MILLIS / 4);
      if (performance.now() + wait >= deadline) return;
      if (wait) await this.#nap.wait(wait);
      await this.#within(deadline - performance.now(), this.#export());
    } while (this.#failures);
  }

  async #run(): Promise<void> {
    while (!this.#isClosing) {
      const { intervalMillis } = this.#settings().metrics!;
      const wait = this.#failures ? this.#retryMillis(intervalMillis) : intervalMillis;
      await this.#nap.wait(Math.min(wait, MAX_TIMER_MILLIS));
      if (!this.#isClosing) await this.#export();
    }
  }

  async #export(): Promise<void> {
    const failure = await this.push.attempt(this.#settings());
    this.#failures = failure?.kind === "retry" || failure?.kind === "unanswered" ? this.#failures + 1 : 0;
    if (failure?.kind === "retry") this.#pausedUntil = performance.now() + (failure.afterMillis ?? 0);
  }

  /** A jittered backoff of at most `maxMillis`, or the backend's pause if that is longer. */
  #retryMillis(maxMillis: number): number {
    const backoff = this.#failures && Math.min(FIRST_BACKOFF_MILLIS * 2 ** (this.#failures - 1), maxMillis);
    return Math.max(backoff * (1 - Math.random() / 2), this.#pausedUntil - performance.now());
  }

  async #within(millis: number, work: Promise<void>): Promise<void> {
    const timer = setTimeout(() => this.push.cutShort(), millis);
    await work.finally(() => clearTimeout(timer));
  }
}
