// All that must be remembered for ever of a finished segment is enough to recognise a copy of it. That takes two small
// entries under 64-bit digests. Among five million segments, the chance that any two digests are equal is 3 in a million.
import { hash } from "node:crypto";
import type { SegmentRecord } from "./ledger.js";

export type Entry = [key: bigint, value: number | string];

export const keyOf = (text: string): bigint => hash("sha256", text, "buffer").readBigInt64LE();

const twinKeyOf = (family: string, fingerprint: number, fromJournal: boolean): bigint =>
  keyOf(`twin ${family} ${fingerprint} ${Number(fromJournal)}`);

/** The entries to store for a finished segment. Where a key has an entry already, the greater value is kept. */
export function entriesOf({
  traceId,
  segmentId,
  family,
  fingerprint,
}: Pick<SegmentRecord, "traceId" | "segmentId" | "family" | "fingerprint">): Entry[] {
  const fromJournal = segmentId !== undefined;
  const entries: Entry[] = [[keyOf(`trace ${traceId}`), 2 * fingerprint + Number(fromJournal)]];
  if (segmentId) entries.push([keyOf(`segment ${segmentId}`), 0]);
  if (family !== traceId) entries.push([twinKeyOf(family, fingerprint, fromJournal), traceId]);
  return entries;
}

/** A record with what the entries hold. They keep only digests of ids, so an id that was not asked for is empty. */
const recordOf = (traceId: string, segmentId: string | undefined, fingerprint: number): SegmentRecord => ({
  traceId,
  family: traceId,
  fingerprint,
  segmentId,
  level: "summary",
  closedBefore: 0,
  openedBefore: 0,
  finished: true,
  hasOutcome: true,
  lastEventAt: 0,
  openSpans: undefined,
});

/** Looks finished segments up in a table of entries. */
export class FinishedSegments {
  readonly #get: (key: bigint) => Entry[1] | undefined;

  constructor(get: (key: bigint) => Entry[1] | undefined) {
    this.#get = get;
  }

  byTraceId(traceId: string): SegmentRecord | undefined {
    const value = this.#get(keyOf(`trace ${traceId}`)) as number | undefined;
    return value === undefined ? undefined : recordOf(traceId, value % 2 ? "" : undefined, Math.floor(value / 2));
  }

  bySegmentId(segmentId: string): SegmentRecord | undefined {
    return this.#get(keyOf(`segment ${segmentId}`)) === undefined ? undefined : recordOf("", segmentId, 0);
  }

  /** The trace id of a twin (see `Segment.family`). One that was first read from a file may have been met in a journal since. */
  twin(family: string, fingerprint: number, fromJournal: boolean): string | undefined {
    return this.#get(twinKeyOf(family, fingerprint, fromJournal)) as string | undefined;
  }
}
