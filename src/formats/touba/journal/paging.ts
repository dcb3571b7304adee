// Steps through a journal, one short read at a time.
import type { StoredSegment } from "./journal-queries.js";
import type { SegmentRow } from "./journal-segment.js";
import type { Journal } from "./journal.js";
import type { Page } from "./page-rows.js";

const ROWS_PER_READ = 250;

/** The segments that are there now, in the order of their rows. */
export async function* segmentsOf(journal: Journal, signal?: AbortSignal): AsyncGenerator<StoredSegment> {
  const last = await journal.read((queries) => queries.lastRowid(), signal);
  for (let after = 0; after < last;) {
    const rows = await journal.read((queries) => queries.segmentsAfter(after), signal);
    after = rows.at(-1)?.rowid ?? last;
    yield* rows;
  }
}

/** Whether a page is the last that can be read of its segment: it ends it, lacks rows, or has vanished. */
export const isLastPage = (row: SegmentRow, position: number, page: Page | undefined): boolean =>
  !page?.bodies || page.found < page.expected || position + page.expected >= row.eventCount;

/** A segment's pages from a position on. One that is undefined says that an archive has taken the segment away. */
export async function* pagesOf(
  journal: Journal,
  row: SegmentRow,
  from: number,
  signal?: AbortSignal,
): AsyncGenerator<{ position: number; page: Page | undefined }> {
  for (let position = from; position < row.eventCount;) {
    const page = await journal.read((queries) => queries.page(row, position), signal);
    const isLast = isLastPage(row, position, page);
    const next = position + (page?.expected ?? 0);
    yield { position, page };
    position = isLast ? Infinity : next;
  }
}

/** The closed segments that ended before a time, found without reading them. */
export async function endedBefore<Row extends SegmentRow>(
  journal: Journal,
  rows: Row[],
  millis: number | undefined,
  signal: AbortSignal,
): Promise<Set<Row>> {
  const early = new Set<Row>();
  for (let from = 0; millis !== undefined && from < rows.length; from += ROWS_PER_READ) {
    await journal.read((queries) => {
      for (const row of rows.slice(from, from + ROWS_PER_READ))
        if (row.closed && queries.lastEventTime(row) < millis) early.add(row);
    }, signal);
  }
  return early;
}

/** How many segments and events a journal has, without the closed segments that ended before `sinceMillis`. */
export async function sizeOf(
  journal: Journal,
  sinceMillis: number | undefined,
  signal: AbortSignal,
): Promise<{ segments: number; events: number }> {
  const size = { segments: 0, events: 0 };
  for (let after = 0; ;) {
    const [{ rowid, segments, events }, rows] = await journal.read(
      (queries) => [queries.countAfter(after), sinceMillis === undefined ? [] : queries.segmentsAfter(after)] as const,
      signal,
    );
    if (!segments) return size;
    const early = await endedBefore(journal, rows, sinceMillis, signal);
    size.segments += segments - early.size;
    size.events += [...early].reduce((sum, { eventCount }) => sum - eventCount, events);
    after = rowid;
  }
}
