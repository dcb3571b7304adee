// Audits many segments: those of a journal, of a file with several traces, or of all these in a folder.
import { relative } from "node:path";
import { causeOf, UsageError } from "../../../errors.js";
import { objectOrEmpty, stringOrNone } from "../../../json.js";
import { discover } from "../../discovery.js";
import { JournalTrouble } from "../journal/journal-trouble.js";
import type { AuditContext } from "./context.js";
import { auditJournal, type SegmentCounts } from "./journal-audit.js";
import { auditDocument } from "./segment-audit.js";
import { readTraceFile } from "./trace-file.js";

function auditFile(path: string, runId: string | undefined, context: AuditContext, counts: SegmentCounts): void {
  const { diagnostics } = context;
  const { traces, unaudited } = readTraceFile(path);
  if (unaudited === "broken")
    diagnostics.add("JsonInvalid", "a trace is not valid JSON in UTF-8", { artifact: "trace" });
  if (unaudited === "parts")
    diagnostics.add("TraceNotAudited", "a trace is in pages; audit its journal", { artifact: "trace" }, "warning");
  for (const trace of traces) {
    const ofRun = stringOrNone(objectOrEmpty(objectOrEmpty(trace).run).run_id);
    if (runId !== undefined && ofRun !== runId) continue;
    counts.segments++;
    context.runs.noteSegment(ofRun);
    counts.events += auditDocument(trace, context, { artifact: "trace", run_id: ofRun });
  }
}

/** With a `runId`, only that run's segments. */
export async function auditCollection(
  root: string,
  runId: string | undefined,
  context: AuditContext,
): Promise<SegmentCounts> {
  const { diagnostics } = context;
  const counts = { runs: 0, segments: 0, open_segments: 0, events: 0 };
  for (const found of discover([root])) {
    if (found.kind === "unreadable")
      throw new UsageError(`--trace: cannot read ${found.path}: ${causeOf(found.error)}`);
    if (found.kind !== "journal" && found.kind !== "file") continue;
    const { path, named } = found.file;
    diagnostics.file = named ? undefined : relative(root, path);
    try {
      if (found.kind === "journal") await auditJournal(path, runId, context, counts);
      else auditFile(path, runId, context, counts);
    } catch (error) {
      if (named && error instanceof JournalTrouble) throw new UsageError(`--trace: ${path} ${error.message}`);
      // One file's trouble must not hide what the others hold.
      if (error instanceof JournalTrouble) {
        if (!error.isSomethingElse(path)) diagnostics.add(error.code, error.message, { artifact: "trace" });
      } else if (!named && error instanceof UsageError)
        diagnostics.add("InputUnreadable", "the file cannot be read", { artifact: "trace" });
      else throw error;
    }
  }
  diagnostics.file = undefined;
  if (!counts.segments) diagnostics.add("TraceMissing", "there is no run to audit", { artifact: "trace" });
  return { ...counts, runs: context.runs.count };
}
