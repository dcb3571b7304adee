import type { Eviction } from "../store/eviction.js";
import type { Waiter } from "../waiter.js";
import type { Health } from "./health.js";

const PROBLEMS = {
  storeFull: [
    "StoreFull",
    "the store is full of undelivered spans, so reading waits. Mend the destination, replay or discard what is parked, or raise --max-store-size; do not archive meanwhile",
  ],
  diskFull: [
    "DiskFull",
    "the disk under the state folder is nearly full, so reading waits. Free some space; do not archive meanwhile",
  ],
} as const;
const RETRY_MILLIS = 250;

/** Back-pressure: reading waits while the store or its disk is full. */
export class Room {
  /** Since when reading has been waiting, on the monotonic clock. */
  waitingSince: number | undefined;
  readonly #eviction: Eviction;
  readonly #delivered: Waiter;
  readonly #health: Health;

  /** `delivered` is woken when spans are delivered, which makes room. */
  constructor(eviction: Eviction, delivered: Waiter, health: Health) {
    this.#eviction = eviction;
    this.#delivered = delivered;
    this.#health = health;
  }

  async wait(signal: AbortSignal): Promise<void> {
    try {
      for (let room; (room = this.#eviction.makeRoom()) !== "enough"; await this.#delivered.wait(RETRY_MILLIS)) {
        this.waitingSince ??= performance.now();
        this.#health.raise("store", PROBLEMS[room][0], PROBLEMS[room][1]);
        signal.throwIfAborted();
      }
    } finally {
      this.waitingSince = undefined;
    }
    this.#health.clear("store", "the store has room again, and reading goes on");
  }
}
