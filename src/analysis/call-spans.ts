// What a story needs of each span, read straight from its encoding.
import { SPAN } from "../otlp/fields.js";
import { COST_MICROS, LATE_END, LATE_OPERATION, LATE_SUFFIX, IS_INCOMPLETE } from "../otlp/late-ends.js";
import { type SkimmedSpan, Skimmer } from "../otlp/skim.js";
import { WireSpan } from "../otlp/wire-span.js";
import { instantOf } from "../text.js";
import { COST_KEYS } from "./prices.js";
import type { Call } from "./story-types.js";

export const PAYLOAD = "touba.payload.";
export const EVENT_INDEX = "touba.event.sequence_index";
export const TYPE_KEYS: string[] = ["touba.span.type", "pilotage.span.type", "webcodex.span.type"];

/** The fields of a failure's events that help to explain it. */
export const DETAILS: string[] = `provider_http_status provider_error_code provider_cause_code provider_finish_reason
  provider_incomplete_reason retry_limit budget_kind budget_limit_value budget_consumed_value max_agent_steps
  missing_capability missing_capabilities missing_fields secret_handles_refused expected_type_ref actual_type payload_constraint effect_state blocker_code reason
  authority_source`.split(/\s+/);

const FIELDS = `runtime_error_code failure_mode provider_timeout_ms timeout_ms approval_ref interaction_ref
  decision`.split(/\s+/);

const ATTRIBUTES = `error.type touba.target.ref
  touba.run.status touba.air.digest touba.air.owner_ref touba.air.source_line touba.sequence.first touba.sequence.last
  touba.span.ended_by touba.span.restored touba.failure.sequence_index touba.provider.attempts
  touba.event.time_source`.split(/\s+/);

const storySkimmer = new Skimmer(
  [
    ...ATTRIBUTES,
    ...TYPE_KEYS,
    ...[...DETAILS, ...FIELDS].map((field) => PAYLOAD + field),
    ...COST_KEYS,
    EVENT_INDEX,
    IS_INCOMPLETE,
    LATE_OPERATION,
  ],
  "failure_detected",
  "trigger_execution_failed",
  "run_cancelled",
  "run_timeout_exceeded",
  "_paused",
  "human_approval_decided",
  "human_approval_checkpoint_loaded",
  "tool_binding_authorized",
);

export interface CallSpan extends SkimmedSpan {
  id: string;
  parentId: string | null;
  /** Good only as long as its block is. */
  wire: WireSpan;
}

export function callSpansOf(block: Buffer, skimmer: Skimmer = storySkimmer): CallSpan[] {
  const spans = skimmer.spansOf(block);
  return Array.from(WireSpan.of(block), (wire, nth) =>
    Object.assign(spans[nth]!, { id: wire.id, parentId: wire.parentId ?? null, wire }),
  );
}

export const typeOf = ({ attributes }: Pick<CallSpan, "attributes">): unknown =>
  attributes["touba.span.type"] ?? attributes["pilotage.span.type"] ?? attributes["webcodex.span.type"];

export const errorOf = ({ attributes }: CallSpan): string | undefined => attributes["error.type"] as string | undefined;

export function nameOf({ wire, attributes }: CallSpan): string {
  const name = wire.text(SPAN.name) ?? "";
  return attributes[LATE_END] ? name.slice(0, -LATE_SUFFIX.length) : name;
}

/** Times have microseconds, which a difference of doubles would blur. */
export const millisBetween = (start: number, end: number): number => Math.round((end - start) * 1000) / 1000;

export const callOf = (traceId: string, span: CallSpan): Call => ({
  trace_id: traceId,
  span_id: span.id,
  name: nameOf(span),
  started_at: instantOf(span.start_ms),
  duration_ms: millisBetween(span.start_ms, span.end_ms),
});

/** A span that was sent as incomplete, with its late end, which holds only the cost and the events that came since. */
export function withLateEnd(early: CallSpan, late: CallSpan): CallSpan {
  const attributes = { ...late.attributes };
  const [before, operation] = [early.attributes[COST_MICROS], attributes[LATE_OPERATION]];
  if (operation !== undefined) attributes["gen_ai.operation.name"] = operation;
  if (before !== undefined) attributes[COST_MICROS] = Number(before) + Number(attributes[COST_MICROS] ?? 0);
  return { ...late, id: early.id, parentId: early.parentId, attributes, events: [...early.events, ...late.events] };
}
