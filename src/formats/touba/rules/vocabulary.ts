// The keys and values that Touba's contract fixes.
import { KeySet } from "../../../mapping/key-set.js";
import type { Rules } from "../../../mapping/rules.js";
import { FORBIDDEN_KEYS, isLeakKey } from "./leak-rules.js";

export const PROTOCOL = "touba-trace-v1";
export const PROFILE = "touba-trace-capabilities-v1";
export const AIR_SCHEMA = "touba-air-v1";

export const ROOT_KEYS = new Set(["trace_protocol_version", "trace_capability_profile", "run", "events"]);
export const AIR_KEYS = ["air_schema_version", "air_digest", "module_ref", "entry_ref"];
export const RUN_HEADER_KEYS = new Set(["run_id", "segment_id", ...AIR_KEYS, "pure_function_detail", "admission"]);
export const ADMISSION_EVENT_KEYS = new Set(["event_id", "run_id", "sequence_index", "kind", "payload"]);
export const EVENT_KEYS = new KeySet([...ADMISSION_EVENT_KEYS, "observed_at", "air_ref", "message"]);
export const CONTEXT_KEYS = new KeySet([
  "span_id",
  "target_ref",
  "parent_span_id",
  "call_event_id",
  "agent_invocation_id",
  "agent_ref",
]);
const AIR_REF_KEYS = ["flow_graph_ref", "owner_ref", "node_id", "source_ref", "source_id"];
const POSITION_KEYS = ["start_byte", "end_byte", "start_line", "start_column", "end_line", "end_column"];

export const STATUSES = new Set<unknown>(["success", "failure", "stopped", "cancelled"]);
export const FAILURE_FAMILIES = new Set<unknown>([
  "business",
  "authority",
  "provider",
  "handler",
  "cancelled",
  "human_stop",
]);
/** Documented by Touba and so in our mapping, but absent from its validator's list. */
export const DOCUMENTED_ONLY_KIND = "kill_switch_disabled";

const CONTRACT_KEYS = new Set([
  ...ROOT_KEYS,
  ...RUN_HEADER_KEYS,
  ...EVENT_KEYS,
  ...CONTEXT_KEYS,
  ...AIR_REF_KEYS,
  ...POSITION_KEYS,
  ...FORBIDDEN_KEYS,
]);

/** Whether a key may be shown in a path or a diagnostic. */
export const isKnownKey = (rules: Rules, key: string): boolean =>
  CONTRACT_KEYS.has(key) || isLeakKey(key) || rules.knowsField(key);

/** A trail of keys and indexes as the tail of a JSON path. */
export function pathOf(rules: Rules, trail: (string | number)[]): string {
  return trail
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${isKnownKey(rules, step) ? step : "*"}`))
    .join("");
}
