import { entriesOf, FinishedSegments } from "../model/finished-segments.js";
import type { FileProgress, Ledger, Pause, SegmentRecord, SegmentState } from "../model/ledger.js";
import { EntryTable } from "./entry-table.js";

/** The ledger of one conversion. It keeps little of each segment, so that memory hardly grows with the input. */
export class MemoryLedger implements Ledger {
  readonly #entries = new EntryTable();
  readonly #finished = new FinishedSegments((key) => this.#entries.get(key));
  /** By trace id, and by segment id. */
  readonly #unfinished = new Map<string, SegmentRecord>();
  readonly #pauses = new Map<string, Pause>();
  readonly #files = new Map<string, FileProgress>();

  byTraceId(traceId: string): SegmentRecord | undefined {
    return this.#unfinished.get(traceId) ?? this.#finished.byTraceId(traceId);
  }

  bySegmentId(segmentId: string): SegmentRecord | undefined {
    return this.#unfinished.get(`segment ${segmentId}`) ?? this.#finished.bySegmentId(segmentId);
  }

  twin(family: string, fingerprint: number, fromJournal: boolean): SegmentRecord | undefined {
    const traceId = this.#finished.twin(family, fingerprint, fromJournal);
    const record = traceId === undefined ? undefined : this.byTraceId(traceId);
    return (record?.segmentId !== undefined) === fromJournal ? record : undefined;
  }

  /** A conversion publishes open segments last, so no file can come after one. */
  openTwin(): undefined {
    return undefined;
  }

  save(record: SegmentRecord): void {
    const { traceId, segmentId, finished } = record;
    for (const key of segmentId ? [traceId, `segment ${segmentId}`] : [traceId]) {
      if (finished) this.#unfinished.delete(key);
      else this.#unfinished.set(key, record);
    }
    if (finished) for (const [key, value] of entriesOf(record)) this.#entries.set(key, value);
  }

  pause(key: string): Pause | undefined {
    return this.#pauses.get(key);
  }

  savePause(key: string, pause: Pause): void {
    this.#pauses.set(key, pause);
  }

  /** A conversion checks every copy of a segment. */
  statesOf(segmentIds: string[]): SegmentState[] {
    return segmentIds.map(() => "unmet");
  }

  file(path: string): FileProgress | undefined {
    return this.#files.get(path);
  }

  unfinishedFiles(): Map<string, FileProgress> {
    return new Map(this.#files);
  }

  /** A conversion never comes back to a file that it has finished. */
  saveFile(path: string, progress: FileProgress | undefined): void {
    if (progress && progress.signature === undefined) this.#files.set(path, progress);
    else this.#files.delete(path);
  }

  mark(): undefined {
    return undefined;
  }

  gaps(): [] {
    return [];
  }
}
