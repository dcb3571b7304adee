import { isObject, type JsonObject, objectOrEmpty } from "../../../json.js";
import { VERSION } from "../../../version.js";
import { type Artifact, type Diagnostics, shown } from "./diagnostics.js";

export const AUDIT_SCHEMA = "trace-audit-v1";
const RETENTION_CLASSES = ["local_debug", "project_audit", "security_review", "regulated_export"];
const REDACTION_POLICIES = ["no_secrets_no_raw_prompts_no_memory_content", "no_secrets_no_raw_prompts", "no_secrets"];
const DIGESTED: Artifact[] = ["trace", "air", "sources", "manifest"];

/** Bare hex, for the artifacts that were supplied. */
type Digests = Partial<Record<Artifact, string | undefined>>;

export interface Labels {
  retentionClass?: string | undefined;
  redactionPolicy?: string | undefined;
}

const orWithheld = (value: unknown, absent: string): string =>
  value === undefined ? absent : (shown(value) ?? "withheld");

export function manifestOf(runId: unknown, digests: Digests, labels: Labels): JsonObject {
  const id = orWithheld(runId, "run:absent");
  const supplied = DIGESTED.filter((name) => digests[name]);
  return {
    trace_audit_schema_version: AUDIT_SCHEMA,
    trace_ref: `trace:${id}`,
    run_id: id,
    created_at: new Date().toISOString(),
    runtime: { name: "touba-otel", version: VERSION },
    artifacts: Object.fromEntries(supplied.map((name) => [`${name}_digest`, { kind: "sha256", value: digests[name] }])),
    retention: { class: orWithheld(labels.retentionClass, RETENTION_CLASSES[0]!), delete_after: null },
    redaction: { policy: orWithheld(labels.redactionPolicy, REDACTION_POLICIES[0]!) },
  };
}

/** `runId` is the one that the manifest must name. */
export function checkManifest(manifest: unknown, runId: unknown, digests: Digests, diagnostics: Diagnostics): void {
  const fail = (code: string, message: string, field?: string, artifact: Artifact = "audit_manifest"): void =>
    diagnostics.add(`TraceAudit${code}`, message, { artifact, field });
  if (!isObject(manifest)) return fail("ManifestInvalid", "the audit manifest must be an object");
  if (manifest.trace_audit_schema_version !== AUDIT_SCHEMA)
    fail("SchemaMismatch", `the audit manifest must be ${AUDIT_SCHEMA}`);
  if (!RETENTION_CLASSES.includes(objectOrEmpty(manifest.retention).class as string))
    fail("RetentionClassUnsupported", `must be one of ${RETENTION_CLASSES.join(", ")}`, "retention.class");
  if (!REDACTION_POLICIES.includes(objectOrEmpty(manifest.redaction).policy as string))
    fail("RedactionPolicyUnsupported", `must be one of ${REDACTION_POLICIES.join(", ")}`, "redaction.policy");
  if (manifest.run_id !== runId) fail("RunMismatch", "the audit manifest names another run", undefined, "trace");
  const { artifacts } = manifest;
  if (!isObject(artifacts)) return fail("ManifestInvalid", "must be an object", "artifacts");
  if (Object.keys(artifacts).some((field) => !DIGESTED.some((name) => field === `${name}_digest`)))
    fail("ManifestInvalid", "holds a digest of something unknown", "artifacts");
  for (const name of DIGESTED) {
    const field = `${name}_digest`;
    const [digest, actual] = [artifacts[field], digests[name]];
    if (digest === undefined) {
      if (actual) fail("DigestMissing", "the audit manifest has no digest of this file", field, name);
    } else if (!isObject(digest)) fail("DigestInvalid", "a digest must be an object", field, name);
    else if (digest.kind !== "sha256") fail("DigestUnsupported", "a digest's kind must be sha256", field, name);
    else if (typeof digest.value !== "string" || !/^[0-9a-f]{64}$/.test(digest.value))
      fail("DigestInvalid", "a digest must be 64 lower-case hex digits", field, name);
    else if (actual && digest.value !== actual)
      fail("DigestMismatch", "the file has changed since the audit manifest was made", field, name);
  }
}
