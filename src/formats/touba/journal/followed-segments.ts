import type { ReadOptions } from "../../../model/items.js";
import type { SegmentRecord } from "../../../model/ledger.js";
import type { JournalQueries, StoredSegment } from "./journal-queries.js";
import { JournalSegment, type SegmentRow } from "./journal-segment.js";

/** Segments that have been silent for this long are looked at once a second, so that old crashes do not slow each poll. */
const ACTIVE_MILLIS = 60_000;
const DORMANT_CHECK_MILLIS = 1000;

interface Followed {
  /** How many events have been read. -1 makes the next poll read the segment again. */
  eventCount: number;
  changedAt: number;
  /** Holds its open spans between polls. A segment that was given up on has none until it wakes. */
  reader: JournalSegment | undefined;
  /** A poll is reading it now. */
  isBusy: boolean;
}

/** The open segments of one journal. */
export class FollowedSegments {
  readonly #segments = new Map<string, Followed>();
  #dormantCheckedAt = 0;

  get size(): number {
    return this.#segments.size;
  }

  has(id: string): boolean {
    return this.#segments.has(id);
  }

  /** The ids of those that are to be looked at now, each with the number of its events that were read. */
  due(all: boolean): [string, number][] {
    const now = performance.now();
    const withDormant = all || now - this.#dormantCheckedAt >= DORMANT_CHECK_MILLIS;
    if (withDormant) this.#dormantCheckedAt = now;
    const due: [string, number][] = [];
    for (const [id, { eventCount, changedAt, isBusy }] of this.#segments)
      if (!isBusy && (withDormant || now - changedAt < ACTIVE_MILLIS)) due.push([id, eventCount]);
    return due;
  }

  /** Of those that are due, the rows that have changed, and the ids of those that have gone, which are then forgotten. */
  check(queries: JournalQueries, due: [string, number][]): (StoredSegment | string)[] {
    return queries.changedAmong(due).map((id) => queries.segment(id) ?? (this.#segments.delete(id), id));
  }

  /** Says that a poll is about to read this row, and returns whether there is anything to read. */
  begin(row: SegmentRow, record: SegmentRecord | undefined, modifiedAt: number, options: ReadOptions): boolean {
    const isAsleep =
      !row.closed &&
      !this.readerOf(row) &&
      (record ? !record.openSpans && row.eventCount <= record.closedBefore : !row.eventCount);
    // A segment goes on at the level that it began at.
    const reader =
      this.readerOf(row) ??
      (isAsleep
        ? undefined
        : new JournalSegment(row, modifiedAt, { ...options, level: record?.level ?? options.level }));
    this.#segments.set(row.id, { eventCount: row.eventCount, changedAt: performance.now(), reader, isBusy: true });
    return !isAsleep;
  }

  readerOf({ id }: SegmentRow): JournalSegment | undefined {
    return this.#segments.get(id)?.reader;
  }

  /** A reader that was broken off has given out spans that were dropped, so its segment is read again from the start. */
  end({ id, closed, eventCount }: SegmentRow): void {
    const followed = this.#segments.get(id);
    if (!followed) return;
    const { reader } = followed;
    followed.isBusy = false;
    if (reader?.isDecided || (closed && reader?.position === eventCount)) this.#segments.delete(id);
    else if (reader && reader.position < eventCount) Object.assign(followed, { eventCount: -1, reader: undefined });
  }

  forget(id: string): void {
    this.#segments.delete(id);
  }

  /** Makes the next poll read each from its start. */
  rewind(): void {
    for (const followed of this.#segments.values())
      Object.assign(followed, { eventCount: -1, reader: undefined, isBusy: false });
    this.#dormantCheckedAt = 0;
  }
}
