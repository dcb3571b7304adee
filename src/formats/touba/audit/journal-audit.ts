import { hash } from "node:crypto";
import { UsageError } from "../../../errors.js";
import type { SegmentRow } from "../journal/journal-segment.js";
import { objectOrEmpty } from "../../../json.js";
import { intactBodies } from "../journal/page-rows.js";
import { JournalTrouble } from "../journal/journal-trouble.js";
import { Journal, JOURNAL_PATIENCE_MILLIS } from "../journal/journal.js";
import type { AuditContext } from "./context.js";
import type { Place } from "./diagnostics.js";
import { SegmentAudit } from "./segment-audit.js";

export interface JournalCounts {
  segments: number;
  /** Audited as far as they go. */
  open_segments: number;
  events: number;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The contract refuses it, and the text is still scanned.
    return text;
  }
}

/** Returns how many events were read. */
async function auditRow(journal: Journal, row: SegmentRow, context: AuditContext): Promise<number> {
  const place: Place = { artifact: "trace", run_id: row.runId, segment_id: row.id };
  const corrupt = (message: string, path: string): void =>
    context.diagnostics.add("TraceStorageCorrupt", message, { ...place, path });
  const header = parsed(row.header);
  if (hash("sha256", row.header) !== row.headerHash || objectOrEmpty(objectOrEmpty(header).run).run_id !== row.runId)
    corrupt("the header does not match its digest or its row", "$");
  const audit = new SegmentAudit(context, header, "stream", place);
  let position = 0;
  while (position < row.eventCount) {
    const page = await journal.read((queries) => queries.page(row, position));
    const bodies = page && intactBodies(page);
    if (!page)
      context.diagnostics.add("SegmentVanished", "an archive took it away; audit the archive", place, "warning");
    else if (!bodies) corrupt("rows from here on are missing or differ from their digests", `$.events[${position}]`);
    if (!bodies) return position;
    for (const body of bodies) audit.push(parsed(body));
    position += bodies.length;
  }
  if (row.closed) audit.end();
  return position;
}

/** Audits each segment, or those of one run, holding a page of events at a time. */
export async function auditJournal(
  path: string,
  runId: string | undefined,
  context: AuditContext,
): Promise<JournalCounts> {
  const counts = { segments: 0, open_segments: 0, events: 0 };
  let journal: Journal | undefined;
  try {
    journal = new Journal(path, JOURNAL_PATIENCE_MILLIS);
    const last = await journal.read((queries) => queries.lastRowid());
    for (let after = 0; after < last;) {
      const rows = await journal.read((queries) => queries.segmentsAfter(after));
      after = rows.at(-1)?.rowid ?? last;
      for (const row of rows.filter((each) => runId === undefined || each.runId === runId)) {
        counts.segments++;
        counts.open_segments += Number(!row.closed);
        counts.events += await auditRow(journal, row, context);
      }
    }
  } catch (error) {
    throw error instanceof JournalTrouble ? new UsageError(`--trace: ${path} ${error.message}`) : error;
  } finally {
    journal?.close();
  }
  if (!counts.segments) context.diagnostics.add("TraceMissing", "there is no run to audit", { artifact: "trace" });
  return counts;
}
