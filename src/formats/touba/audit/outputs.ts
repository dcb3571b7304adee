// What an audit is written as. The export and the timeline are only for a trace that has passed.
import { type JsonObject, objectOrEmpty } from "../../../json.js";
import { counted, printable, runsText } from "../../../text.js";
import { inOrderOfIds } from "./artifacts.js";
import type { Artifacts, Audit } from "./audit.js";
import { type Diagnostic, shown } from "./diagnostics.js";

function lineOf({
  severity,
  code,
  message,
  artifact,
  file,
  field,
  path,
  run_id: run,
  segment_id: segment,
}: Diagnostic): string {
  const place = [artifact, file, run && `run ${run}`, segment && `segment ${segment}`, path ?? field];
  return `- ${severity} ${code}: ${message} [${place.filter(Boolean).join(", ")}]`;
}

export function textOf({ traceAuditManifest: manifest, validationReport: report }: Audit): string {
  const { journal, diagnostics, unlisted_diagnostics: unlisted } = report;
  const named = (value: unknown): string => shown(value) ?? "absent";
  return [
    `Status ${report.status}`,
    journal
      ? `Read ${runsText(journal.runs, journal.segments)} (${journal.open_segments} open), ${counted(journal.events, "event")}`
      : `Run ${named(manifest.run_id)}`,
    `Retention ${named(objectOrEmpty(manifest.retention).class)}`,
    `Redaction ${named(objectOrEmpty(manifest.redaction).policy)}`,
    `Checked ${Object.keys(report.checked)
      .filter((name) => report.checked[name])
      .join(", ")}`,
    diagnostics.length ? "Diagnostics:" : "Diagnostics ok",
    ...diagnostics.map(lineOf),
    ...(unlisted ? [`and ${unlisted} more with the same codes`] : []),
  ]
    .map(printable)
    .join("\n");
}

export function exportOf({ trace, air, manifest, sources }: Artifacts, audit: Audit): JsonObject {
  return {
    trace_audit_export_schema_version: "trace-audit-export-v1-local",
    trace_audit_manifest: audit.traceAuditManifest,
    validation_report: audit.validationReport,
    artifacts: {
      trace: trace?.json,
      air: air?.json,
      sources: sources.length ? inOrderOfIds(sources).map(({ id, text }) => ({ source_id: id, text })) : undefined,
      manifest: manifest?.json,
    },
  };
}

function timelineEntry(event: JsonObject): JsonObject {
  const kind = event.kind as string;
  const payload = objectOrEmpty(event.payload);
  const refs = Object.keys(payload).filter((key) => key.endsWith("_ref"));
  const subject = [payload.target_ref, ...refs.map((key) => payload[key]), objectOrEmpty(event.air_ref).owner_ref]
    .map(shown)
    .find(Boolean);
  const code = shown(payload.runtime_error_code ?? payload.error_code);
  const outcome = code ?? shown(payload.status);
  const isError = code || outcome === "failure" || /_(?:failed|exceeded|rejected)$/.test(kind);
  const isWarning = outcome === "cancelled" || /refused|cancelled|paused/.test(kind);
  return {
    index: event.sequence_index,
    type: kind.replaceAll("_", "."),
    timestamp: event.observed_at ?? `sequence:${event.sequence_index as number}`,
    severity: isError ? "error" : isWarning ? "warning" : "info",
    summary: `${kind.replaceAll("_", " ")}${subject ? `: ${subject}` : ""}${outcome ? ` (${outcome})` : ""}`,
    source_ref: subject ?? null,
    redaction: event.payload === undefined ? "none" : "payload_minimized",
  };
}

export function timelineOf({ trace }: Artifacts, { traceAuditManifest: manifest }: Audit): JsonObject {
  return {
    schema_version: "touba-trace-timeline-v1",
    run_id: manifest.run_id,
    trace_ref: manifest.trace_ref,
    events: (objectOrEmpty(trace?.json).events as JsonObject[]).map(timelineEntry),
  };
}
