import type { Level } from "./mappings.js";
import type { Published } from "../otlp/block.js";

/** What has been published of one run. It outlives the run's spans. */
export interface SegmentRecord extends Published {
  /** Given by a ledger that numbers its records. */
  id?: number;
  traceId: string;
  family: string;
  fingerprint: number;
  segmentId: string | undefined;
  /** The level that it began at, and must be continued at. */
  level: Level;
  finished: boolean;
  hasOutcome: boolean;
  lastEventAt: number;
  /** Unsigned: what to send if the run is given up on. */
  openSpans: Uint8Array | undefined;
  /** What was sent of the spans that were given up on and have not ended since. Empty is not the same as undefined. */
  incompleteSpans?: Uint8Array | undefined;
}

export interface Pause {
  traceId: string;
  endedAt: number;
}

export interface Ledger {
  byTraceId(traceId: string): SegmentRecord | undefined;
  bySegmentId(segmentId: string): SegmentRecord | undefined;
  /** A finished run whose trace id is not its family's, read from a journal or else from a file. */
  twin(family: string, fingerprint: number, fromJournal: boolean): SegmentRecord | undefined;
  /** The same, for one that is unfinished in a journal. */
  openTwin(family: string): SegmentRecord | undefined;
  save(record: SegmentRecord): void;
  pause(key: string): Pause | undefined;
  savePause(key: string, pause: Pause): void;
}

/** The ledger of one conversion. */
export class MemoryLedger implements Ledger {
  readonly #byTraceId = new Map<string, SegmentRecord>();
  readonly #bySegmentId = new Map<string, SegmentRecord>();
  readonly #twins = new Map<string, SegmentRecord>();
  readonly #pauses = new Map<string, Pause>();

  byTraceId(traceId: string): SegmentRecord | undefined {
    return this.#byTraceId.get(traceId);
  }

  bySegmentId(segmentId: string): SegmentRecord | undefined {
    return this.#bySegmentId.get(segmentId);
  }

  twin(family: string, fingerprint: number, fromJournal: boolean): SegmentRecord | undefined {
    const record = this.#twins.get(`${family} ${fingerprint} ${fromJournal}`);
    return (record?.segmentId !== undefined) === fromJournal ? record : undefined;
  }

  /** A conversion publishes open segments last, so no file can come after one. */
  openTwin(): undefined {
    return undefined;
  }

  save(record: SegmentRecord): void {
    const { traceId, segmentId, family, fingerprint } = record;
    this.#byTraceId.set(traceId, record);
    if (segmentId !== undefined) this.#bySegmentId.set(segmentId, record);
    if (traceId !== family && record.finished)
      this.#twins.set(`${family} ${fingerprint} ${segmentId !== undefined}`, record);
  }

  pause(key: string): Pause | undefined {
    return this.#pauses.get(key);
  }

  savePause(key: string, pause: Pause): void {
    this.#pauses.set(key, pause);
  }
}
