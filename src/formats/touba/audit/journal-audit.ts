import { checkHeaderColumns, type SegmentRow, verifiedEvents, verifiedHeader } from "../journal/journal-segment.js";
import { Journal, JOURNAL_PATIENCE_MILLIS } from "../journal/journal.js";
import { pagesOf, segmentsOf } from "../journal/paging.js";
import type { AuditContext } from "./context.js";
import type { Place } from "./diagnostics.js";
import { SegmentAudit } from "./segment-audit.js";

export interface SegmentCounts {
  runs: number;
  segments: number;
  /** Audited as far as they go. */
  open_segments: number;
  events: number;
}

/** Returns how many events were read. A segment is read up to its first damaged row. */
async function auditRow(journal: Journal, row: SegmentRow, context: AuditContext): Promise<number> {
  const place: Place = { artifact: "trace", run_id: row.runId, segment_id: row.id };
  let header: unknown;
  if (!context.holds(() => void (header = verifiedHeader(row)), place)) return 0;
  const audit = new SegmentAudit(context, header, "stream", place);
  if (!context.holds(() => checkHeaderColumns(header, row), place)) return 0;
  let position = 0;
  for await (const { page } of pagesOf(journal, row, 0)) {
    if (!page) {
      context.diagnostics.add("SegmentVanished", "an archive took it away; audit the archive", place, "warning");
      return position;
    }
    const auditPage = (): void => {
      for (const events of verifiedEvents(page, row, position)) {
        for (const event of events) audit.push(event);
        position += events.length;
      }
    };
    if (!context.holds(auditPage, place)) return position;
  }
  if (row.closed) audit.end();
  return position;
}

/** Audits each segment, or those of one run, a page at a time. Rejects with a `JournalTrouble`. */
export async function auditJournal(
  path: string,
  runId: string | undefined,
  context: AuditContext,
  counts: SegmentCounts,
): Promise<void> {
  const journal = new Journal(path, JOURNAL_PATIENCE_MILLIS);
  try {
    for await (const row of segmentsOf(journal)) {
      if (runId !== undefined && row.runId !== runId) continue;
      counts.segments++;
      context.runs.noteSegment(row.runId);
      counts.open_segments += Number(!row.closed);
      counts.events += await auditRow(journal, row, context);
    }
  } finally {
    journal.close();
  }
}
