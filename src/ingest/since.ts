import type { SegmentRow } from "../formats/touba/journal/journal-segment.js";
import type { Journal } from "../formats/touba/journal/journal.js";

export const BEFORE_SINCE = "ended before --since";

const ROWS_PER_READ = 250;

/** The closed segments that ended before the cut-off, found without reading them. */
export async function endedBefore<Row extends SegmentRow>(
  journal: Journal,
  rows: Row[],
  sinceMillis: number | undefined,
): Promise<Set<Row>> {
  const early = new Set<Row>();
  for (let from = 0; sinceMillis !== undefined && from < rows.length; from += ROWS_PER_READ) {
    await journal.read((queries) => {
      for (const row of rows.slice(from, from + ROWS_PER_READ))
        if (row.closed && queries.lastEventTime(row) < sinceMillis) early.add(row);
    });
  }
  return early;
}
