// The JSON shapes that carry a Touba trace. Their other fields hold business data and are never looked into.
import mapping from "../../../mappings/touba.json" with { type: "json" };
import { type JsonObject, objectOrEmpty } from "../../json.js";
import type { Mapping } from "../../model/mappings.js";
import type { Origin, ReadOptions, Step } from "../../model/items.js";
import type { Format } from "../format.js";
import { runKeyOfText } from "./broken-text.js";
import { readSegment, under } from "./document.js";
import { readPage, readReference, readServerIndex, REFERENCE_VERSION } from "./references/references.js";
import { readServerExport } from "./server-export.js";

export { isCounter } from "./identity.js";

const LOSSY_VERSIONS = new Set<unknown>([
  "touba-trace-timeline-v1",
  "touba-trace-explorer-report-v1",
  "touba-run-evidence-v1",
  "touba-run-summary-v1",
]);

function refusal(code: string, message: string): Step[] {
  return [{ kind: "refused", code, path: "$", message }];
}

function lookAlike(value: JsonObject, origin: Origin): Step[] | undefined {
  // Only these members are asked for: a large one is not parsed until it is.
  const versions = Object.keys(value).flatMap((key) => (key.endsWith("version") ? [value[key]] : []));
  const version = versions.find((each) => LOSSY_VERSIONS.has(each));
  if (!version) return undefined;
  if (!origin.named) return [{ kind: "skipped", reason: "report that only summarises a trace" }];
  return refusal(
    "TraceLossy",
    `is a ${version as string} report, which leaves out most of the trace; use the journal, or export the run with --trace-out`,
  );
}

/** Saved SDK results and errors have no version of their own. */
function readSdkValue(value: JsonObject, origin: Origin, options: ReadOptions): Iterable<Step> | undefined {
  const details = objectOrEmpty(value.details);
  for (const [path, holder] of [
    ["$", value],
    ["$.details", details],
  ] as const) {
    if (objectOrEmpty(holder.trace).trace_protocol_version !== undefined)
      return under(`${path}.trace`, readSegment(holder.trace, origin, options));
    for (const key of ["traceReference", "trace_reference"]) {
      if (objectOrEmpty(holder[key]).schema_version === REFERENCE_VERSION)
        return readReference(holder[key], `${path}.${key}`, origin, options);
    }
  }
  if (value.pendingInteractions === undefined && (details.trace !== null || details.exitCode === undefined))
    return undefined;
  return refusal("TraceMissing", "is an SDK result or error with neither a trace nor a reference; use the journal");
}

function readValue(value: JsonObject, origin: Origin, options: ReadOptions): Iterable<Step> | undefined {
  const inside = (path: string, trace: unknown): Iterable<Step> => under(path, readSegment(trace, origin, options));
  const version = value.schema_version;
  if (version === "touba-run-result-v1") return inside("$.trace", value.trace);
  if (version === "touba-run-trace-export-v1") return readServerExport(value, origin, options);
  if (version === "touba-native-trace-index-v1") return readServerIndex(value, origin, options);
  if (version === "touba-trace-page-v1") return readPage(value, origin, options);
  if (version === REFERENCE_VERSION) return readReference(value, "$", origin, options);
  if (version === "touba-run-reference-v1")
    return readReference(value.trace_reference, "$.trace_reference", origin, options);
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
  return readSdkValue(value, origin, options);
}

export const touba: Format = {
  mapping: mapping as Mapping,
  marker:
    /"trace_(?:protocol_version|audit_export_schema_version)"|"touba-(?:run|trace|native-trace)-[a-z-]+-v1"|"event_id":\s*"event:|"pendingInteractions"/,
  readValue,
  runKeyOfText,
};
