import { UsageError } from "../../../errors.js";
import { AIR_SCHEMA } from "../rules/vocabulary.js";
import { type JsonObject, objectOrEmpty } from "../../../json.js";
import { LIMITS } from "../../../limits.js";
import type { Rules } from "../../../mapping/rules.js";
import { checkAir, indexOf } from "./air.js";
import { type JsonFile, namedFromSharedFolder, type Source, sourcesDigest } from "./artifacts.js";
import { AuditContext } from "./context.js";
import type { Diagnostic, Diagnostics } from "./diagnostics.js";
import type { SegmentCounts } from "./journal-audit.js";
import { AUDIT_SCHEMA, checkManifest, type Labels, manifestOf } from "./manifest.js";
import { auditDocument } from "./segment-audit.js";

const RUNTIME_MANIFEST = "touba-manifest-v1";

/** One of `trace` and `collection` is given. A collection is a journal, a folder, or a file of several traces. */
export interface Artifacts {
  trace: JsonFile | undefined;
  collection: { path: string; runId: string | undefined } | undefined;
  air: JsonFile | undefined;
  sources: Source[];
  manifest: JsonFile | undefined;
  auditManifest: JsonFile | undefined;
}

/** Has the keys of Touba's own audit. The report's last two are ours. */
export interface Audit {
  traceAuditManifest: JsonObject;
  validationReport: {
    trace_audit_validation_schema_version: string;
    trace_audit_schema_version: unknown;
    status: Diagnostics["status"];
    checked: Record<string, boolean>;
    diagnostics: Diagnostic[];
    unlisted_diagnostics: number | undefined;
    journal: SegmentCounts | undefined;
  };
}

function auditProgram({ air, sources, manifest }: Artifacts, context: AuditContext): void {
  const requireVersion = (file: JsonFile, artifact: "air" | "manifest", field: string, version: string): void => {
    if (objectOrEmpty(file.json)[field] !== version)
      context.diagnostics.add("TraceAuditManifestInvalid", `must be ${version}`, { artifact, field });
    context.scan(file.json, { artifact });
  };
  if (air) {
    context.holds(() => checkAir(air.json), { artifact: "air" });
    requireVersion(air, "air", "air_schema_version", AIR_SCHEMA);
    if (context.diagnostics.listed.some(({ code }) => code === "NestingLimitExceeded"))
      throw new UsageError(`--air: the file is nested more than ${LIMITS.jsonDepth} deep`);
    context.air = indexOf(air.json);
  }
  if (manifest) requireVersion(manifest, "manifest", "manifest_version", RUNTIME_MANIFEST);
  for (const [index, { text }] of sources.entries())
    for (const [line, words] of text.split("\n").entries())
      context.scan(words, { artifact: "sources", path: `source ${index + 1}, line ${line + 1}` });
}

export async function audit(artifacts: Artifacts, labels: Labels, rules: Rules): Promise<Audit> {
  const { trace, collection, air, sources, manifest, auditManifest } = artifacts;
  const context = new AuditContext(rules, sources);
  const { diagnostics } = context;
  auditProgram(artifacts, context);
  if (trace) auditDocument(trace.json, context, { artifact: "trace" });
  const counts =
    collection &&
    (await (await import("./collection-audit.js")).auditCollection(collection.path, collection.runId, context));
  for (const source of context.unusedSources) {
    const path = `source ${sources.indexOf(source) + 1}`;
    diagnostics.add("SourceArtifactUnused", "nothing refers to this source", { artifact: "sources", path });
  }

  const runId = collection?.runId ?? objectOrEmpty(objectOrEmpty(trace?.json).run).run_id;
  const digests = {
    trace: trace?.digest,
    air: air?.digest,
    sources: sources.length ? sourcesDigest(sources) : undefined,
    manifest: manifest?.digest,
  };
  const made = manifestOf(runId, digests, labels);
  // A manifest is evidence that is kept for years, so 0.1.0's naming of sources must not look like tampering.
  const recorded = objectOrEmpty(objectOrEmpty(objectOrEmpty(auditManifest?.json).artifacts).sources_digest).value;
  if (sources.length && recorded === sourcesDigest(namedFromSharedFolder(sources))) digests.sources = recorded;
  checkManifest(auditManifest ? auditManifest.json : made, auditManifest ? runId : made.run_id, digests, diagnostics);
  // A manifest that leaks is not repeated.
  const isKept = auditManifest && context.scan(auditManifest.json, { artifact: "audit_manifest" });
  const reported = isKept ? objectOrEmpty(auditManifest.json) : made;
  return {
    traceAuditManifest: reported,
    validationReport: {
      trace_audit_validation_schema_version: "trace-audit-validation-v1",
      trace_audit_schema_version: reported.trace_audit_schema_version ?? AUDIT_SCHEMA,
      status: diagnostics.status,
      checked: {
        trace_schema: true,
        trace_air_coherence: air !== undefined,
        source_refs: sources.length > 0,
        digests: true,
        redaction: true,
      },
      diagnostics: diagnostics.listed,
      unlisted_diagnostics: diagnostics.unlisted || undefined,
      journal: counts,
    },
  };
}
