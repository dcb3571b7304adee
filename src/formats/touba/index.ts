// The JSON shapes that carry a Touba trace. Their other fields hold business data and are never looked into.
import mapping from "../../../mappings/touba.json" with { type: "json" };
import { isObject, type JsonObject, objectOrEmpty } from "../../json.js";
import type { Mapping } from "../../mapping/types.js";
import type { Format, Origin, ReadOptions, Step } from "../format.js";
import { readSegment, under } from "./document.js";
import { readServerExport } from "./server-export.js";

const LOSSY_VERSIONS = new Set<unknown>([
  "touba-trace-timeline-v1",
  "touba-trace-explorer-report-v1",
  "touba-run-evidence-v1",
]);

function refusal(code: string, message: string): Step[] {
  return [{ kind: "refused", code, path: "$", message }];
}

function lookAlike(value: JsonObject, origin: Origin): Step[] | undefined {
  const version = Object.entries(value).find(([key, item]) => key.endsWith("version") && LOSSY_VERSIONS.has(item))?.[1];
  if (!version) return undefined;
  if (!origin.named) return [{ kind: "skipped", reason: "report that only summarises a trace" }];
  return refusal(
    "TraceLossy",
    `is a ${version as string} report, which leaves out most of the trace; use the journal, or export the run with --trace-out`,
  );
}

function readValue(value: JsonObject, origin: Origin, options: ReadOptions): Iterable<Step> | undefined {
  const inside = (path: string, trace: unknown): Iterable<Step> => under(path, readSegment(trace, origin, options));
  const version = value.schema_version;
  if (version === "touba-run-result-v1") return inside("$.trace", value.trace);
  if (version === "touba-run-trace-export-v1") return readServerExport(value, origin, options);
  if (value.trace_audit_export_schema_version !== undefined)
    return inside("$.artifacts.trace", objectOrEmpty(value.artifacts).trace);
  const lossy = lookAlike(value, origin);
  if (lossy) return lossy;
  if (
    value.trace_protocol_version !== undefined ||
    (value.trace_capability_profile !== undefined && value.run !== undefined)
  ) {
    return readSegment(value, origin, options);
  }
  // Saved SDK results and errors have no version of their own.
  if (isObject(value.trace) && value.trace.trace_protocol_version !== undefined) return inside("$.trace", value.trace);
  const { trace } = objectOrEmpty(value.details);
  if (isObject(trace) && trace.trace_protocol_version !== undefined) return inside("$.details.trace", trace);
  return undefined;
}

export const touba: Format = {
  mapping: mapping as Mapping,
  marker:
    /"trace_(?:protocol_version|audit_export_schema_version)"|"touba-(?:run|trace)-[a-z-]+-v1"|"event_id":\s*"event:|"pendingInteractions"/,
  readValue,
};
