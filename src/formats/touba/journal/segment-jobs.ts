// Cuts a journal's segments into jobs of about a page each, and runs those jobs.
import type { ReadOptions } from "../../../model/items.js";
import { JOB_LIMITS, MAX_ITEM_BYTES, type Output, type Work } from "../../../model/source.js";
import { vanished } from "../../../model/verdicts.js";
import type { JournalQueries } from "./journal-queries.js";
import { JournalSegment, type SegmentRow } from "./journal-segment.js";
import type { Journal } from "./journal.js";
import { intactRows, NO_ROWS, type Page } from "./page-rows.js";
import { isLastPage, pagesOf } from "./paging.js";

interface Part {
  row: SegmentRow;
  /** Of the page's first event. */
  position: number;
  /** Undefined if the segment vanished. */
  page: Page | undefined;
}

export interface SegmentsJob {
  kind: "segments";
  source: string;
  modifiedAt: number;
  parts: Part[];
}

function readPart(source: string, segment: JournalSegment, { row, position, page }: Part): Output[] {
  if (!page) return [{ source, item: vanished(row.id) }];
  segment.feed(page);
  if (!isLastPage(row, position, page) && !segment.isDecided)
    return [{ source, item: { kind: "spans", block: segment.takeSpans() } }];
  const item = segment.reading(row.closed, true);
  if (item?.kind === "refused") item.isLive = !row.closed;
  return item ? [{ source, item }] : [];
}

/** Checks a job's digests while its worker is busy. Hashing is native, and so fast on any thread from the start. */
export function prepareSegments({ parts }: SegmentsJob): void {
  for (const { page } of parts) if (page) intactRows(page);
}

/** Runs one thread's jobs. The parts of a segment must come to the same runner, one after another. */
export class SegmentsRunner {
  #unfinished: JournalSegment | undefined;

  run({ source, modifiedAt, parts }: SegmentsJob, options: ReadOptions): Output[] {
    return parts.flatMap((part) => {
      const segment = part.position ? this.#unfinished : new JournalSegment(part.row, modifiedAt, options);
      // The parts that follow a refusal give nothing.
      const outputs = segment ? readPart(source, segment, part) : [];
      this.#unfinished = outputs[0]?.item.kind === "spans" ? segment : undefined;
      return outputs;
    });
  }
}

/** The reader of a segment that is followed, and so stays on this thread. Undefined for any other segment. */
type ReaderOf = (row: SegmentRow) => JournalSegment | undefined;

/** Small segments share one read, which stops after the first that has more pages. */
function firstParts(queries: JournalQueries, rows: SegmentRow[], readerOf: ReaderOf): Part[] {
  const parts: Part[] = [];
  let bytes = 0;
  for (const row of rows) {
    const position = readerOf(row)?.position ?? 0;
    bytes += row.bytes * (1 - position / (row.eventCount || 1));
    if (bytes > JOB_LIMITS.bytes && parts.length) break;
    const page = position < row.eventCount ? queries.page(row, position) : NO_ROWS;
    parts.push({ row, position, page });
    if (!isLastPage(row, position, page)) break;
  }
  return parts;
}

const bytesIn = (parts: Part[]): number => parts.reduce((sum, { page }) => sum + (page?.bodies?.length ?? 0), 0);

/** Each job takes a read of its own, so that the lock is never held for long. `bytesAfter` is a guess at what will follow. */
export async function* segmentWork(
  journal: Journal,
  rows: SegmentRow[],
  readerOf: ReaderOf,
  bytesAfter: number,
  signal: AbortSignal,
): AsyncGenerator<Work> {
  const { path: source, modifiedAt } = journal;
  let left = rows.reduce((sum, row) => sum + (readerOf(row) ? 0 : row.bytes), bytesAfter);
  const workOf = (parts: Part[], isFirst: boolean): Work => {
    const [bytes, { row }] = [bytesIn(parts), parts.at(-1)!];
    const reader = readerOf(row);
    if (reader) return { outputs: readPart(source, reader, parts[0]!), bytes };
    const place = !isFirst ? "same" : row.bytes > MAX_ITEM_BYTES ? "worker" : "any";
    const job: SegmentsJob = { kind: "segments", source, modifiedAt, parts };
    left -= bytes;
    return { job, bytes, left: Math.max(0, left) + bytes, place };
  };
  for (let index = 0; index < rows.length;) {
    const some = rows.slice(index, index + JOB_LIMITS.items);
    const parts = await journal.read((queries) => firstParts(queries, some, readerOf), signal);
    index += parts.length;
    const { row, position, page } = parts.at(-1)!;
    const next = isLastPage(row, position, page) ? Infinity : position + page!.expected;
    // A followed segment is work of its own, between the jobs of the others.
    for (let from = 0, to = 1; from < parts.length; from = to++) {
      while (to < parts.length && !readerOf(parts[from]!.row) && !readerOf(parts[to]!.row)) to++;
      yield workOf(parts.slice(from, to), true);
    }
    for await (const more of pagesOf(journal, row, next, signal)) {
      if (readerOf(row)?.isDecided) break;
      yield workOf([{ row, ...more }], false);
    }
  }
}
