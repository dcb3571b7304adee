// Cuts a journal's segments into jobs of about a page each.
import type { JournalSegment, SegmentRow } from "../formats/touba/journal/journal-segment.js";
import { NO_ROWS } from "../formats/touba/journal/page-rows.js";
import type { JournalQueries, StoredSegment } from "../formats/touba/journal/journal-queries.js";
import type { Journal } from "../formats/touba/journal/journal.js";
import { type Job, JOB_LIMITS, MAX_ITEM_BYTES, type Output, readPart, type SegmentPart } from "./jobs.js";
import type { Work } from "./threads.js";

export interface SegmentBatch {
  rows: SegmentRow[];
  /** The readers of the segments that the caller follows, which may already have read some of them. */
  followed?: Map<SegmentRow, JournalSegment>;
  /** How many batches like it are still to come. */
  more: number;
}

/** An estimate from rowids, which archives leave gaps in. */
export function batchesAfter(rows: StoredSegment[], lastRowid: number): number {
  const [first, last] = [rows[0]?.rowid ?? lastRowid, rows.at(-1)?.rowid ?? lastRowid];
  return Math.max(0, lastRowid - last) / (last - first + 1);
}

function partOf(queries: JournalQueries, row: SegmentRow, position: number): SegmentPart {
  const page = position < row.eventCount ? queries.page(row, position) : NO_ROWS;
  const isLast = !page?.bodies || page.found < page.expected || position + page.expected >= row.eventCount;
  return { row, position, page, isLast };
}

/** Small segments share one read, which stops after the first that has more pages. */
function firstParts(queries: JournalQueries, { rows, followed }: SegmentBatch, from: number): SegmentPart[] {
  const parts: SegmentPart[] = [];
  let bytes = 0;
  for (const row of rows.slice(from, from + JOB_LIMITS.items)) {
    const reader = followed?.get(row);
    if (((bytes += row.bytes) > JOB_LIMITS.bytes || reader) && parts.length) break;
    parts.push(partOf(queries, row, reader?.position ?? 0));
    if (reader || !parts.at(-1)!.isLast) break;
  }
  return parts;
}

/** Each job takes a read of its own, so that the lock is never held for long. */
export async function* segmentJobs(journal: Journal, batch: SegmentBatch, signal?: AbortSignal): AsyncGenerator<Work> {
  const { path: source, modifiedAt } = journal;
  const { rows, followed, more } = batch;
  let left = (1 + more) * rows.reduce((sum, row) => sum + (followed?.has(row) ? 0 : row.bytes), 0);
  for (let index = 0; index < rows.length;) {
    let parts = await journal.read((queries) => firstParts(queries, batch, index), signal);
    const { row } = parts.at(-1)!;
    const reader = followed?.get(row);
    index += parts.length;
    // Reading runs ahead of the verdict, but need not go on to the end of a segment that is refused or passed over.
    let isDecided = false;
    const onTaken = (outputs: Output[]): void => void (isDecided ||= outputs.at(-1)?.reading.kind !== "spans");
    for (let isFirst = true; ; isFirst = false) {
      const part = parts.at(-1)!;
      const bytes = parts.reduce((sum, { page }) => sum + (page?.bodies?.length ?? 0), 0);
      if (reader) yield { outputs: readPart(source, reader, part), bytes };
      else {
        const job: Job = { kind: "segments", source, modifiedAt, parts };
        yield { job, bytes, left, onTaken, place: !isFirst ? "same" : row.bytes > MAX_ITEM_BYTES ? "worker" : "any" };
        left = Math.max(0, left - bytes);
      }
      if (part.isLast || isDecided || reader?.isDecided) break;
      parts = [await journal.read((queries) => partOf(queries, row, part.position + part.page!.expected), signal)];
    }
  }
}
