import type { WatchSettings } from "./settings.js";
import type { Found } from "../ingest/jobs.js";
import { Readers } from "../ingest/readers.js";
import type { Eviction } from "../store/eviction.js";
import type { Store } from "../store/store.js";
import type { Waiter } from "../waiter.js";
import type { Health } from "./health.js";
import { OpenRuns } from "./open-runs.js";
import { Recorder, type RecorderParts } from "./recorder.js";
import { Vanishings } from "./vanishings.js";

const ROOM_MESSAGES = {
  storeFull:
    "the store is full of undelivered spans, so reading waits. Mend the destination, replay or discard what is parked, or raise --max-store-size; do not archive meanwhile",
  diskFull:
    "the disk under the state folder is nearly full, so reading waits. Free some space; do not archive meanwhile",
};

interface IntakeParts extends Omit<RecorderParts, "open" | "vanishings"> {
  eviction: Eviction;
  /** Woken when spans are delivered, which makes room. */
  delivered: Waiter;
}

/** The way from sources into the store, shared by journals and files. */
export class Intake {
  readonly store: Store;
  readonly health: Health;
  readonly settings: () => WatchSettings;
  readonly open = new OpenRuns();
  readonly vanishings: Vanishings;
  readonly recorder: Recorder;
  readonly #parts: IntakeParts;
  #readers: Readers;

  constructor(parts: IntakeParts) {
    ({ store: this.store, health: this.health, settings: this.settings } = parts);
    this.#parts = parts;
    this.vanishings = new Vanishings(this.store, this.health);
    this.recorder = new Recorder({ ...parts, open: this.open, vanishings: this.vanishings });
    this.#readers = this.#newReaders();
    const openRuns = this.settings().isReplay ? [] : this.store.progress.openRuns();
    for (const { traceId, segmentId, lastEventAt } of openRuns)
      this.open.meet(traceId, segmentId ?? undefined, lastEventAt);
  }

  get readers(): Readers {
    return this.#readers;
  }

  get isWaitingForRoom(): boolean {
    return this.health.problems.has("store");
  }

  /** Between scans: takes up mappings that were reloaded. Open segments are then projected again under them. */
  async refresh(): Promise<void> {
    if (this.#readers.options.mappings === this.settings().mappings) return;
    await this.#readers.rest();
    this.#readers = this.#newReaders();
    this.open.readers.clear();
  }

  /** Stores all that is found. False if it was stopped first. Then, as after an error, the same must be read again. */
  async take(found: AsyncIterable<Found[]>, signal: AbortSignal): Promise<boolean> {
    let isWhole = false;
    try {
      for await (const batch of found) {
        this.recorder.add(batch);
        if (this.recorder.isFull && !(await this.#commit(signal))) return false;
      }
      return (isWhole = (this.recorder.isEmpty || (await this.#commit(signal))) && !signal.aborted);
    } finally {
      if (!isWhole) {
        this.recorder.discard();
        this.open.readers.clear();
      }
    }
  }

  async #commit(signal: AbortSignal): Promise<boolean> {
    for (let room; (room = this.#parts.eviction.makeRoom()) !== "enough"; await this.#parts.delivered.wait(250)) {
      this.health.raise("store", room === "diskFull" ? "DiskFull" : "StoreFull", ROOM_MESSAGES[room]);
      if (signal.aborted) return false;
    }
    this.recorder.commit();
    this.health.clear("store", "the store has room again, and reading goes on");
    return true;
  }

  #newReaders(): Readers {
    const { mappings, level, strict, threads, stateDir } = this.settings();
    return new Readers({ mappings, level, strict }, threads, stateDir);
  }
}
