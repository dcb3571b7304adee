// Measurements come from spans as they are stored. So each is counted once, and every label has passed its guard.
import { PAUSE_REASONS, ROUTINE_REFUSAL, type SegmentSummary } from "../model/items.js";
import type { Attributes } from "../otlp/decode.js";
import { COST_MICROS, IS_INCOMPLETE, LATE_END, LATE_OPERATION } from "../otlp/late-ends.js";
import { type SkimmedSpan, Skimmer } from "../otlp/skim.js";
import {
  AGENT_DURATION,
  APPROVAL_WAIT,
  APPROVALS,
  COST,
  type Instrument,
  type Labels,
  type MeasurementSink,
  MODEL_DURATION,
  OLD_MODEL_DURATION,
  REFUSALS,
  RUNS,
  TOOL_DURATION,
} from "./instruments.js";

const OPERATION = "gen_ai.operation.name";
const WAITED = "touba.resume.waited_ms";
const REASON = "touba.payload.reason";
const STATUS = "touba.run.status";
const DECISION = "touba.payload.decision";
const DECIDED = "human_approval_decided";
const AGENT = [OPERATION, "gen_ai.agent.name", "error.type"];
const TOOL = ["gen_ai.tool.name", "gen_ai.agent.name", "error.type"];
const MODEL = [OPERATION, "gen_ai.provider.name", "gen_ai.request.model", "error.type"];
const PAYER = ["touba.cost.currency", "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.agent.name"];

/** By operation: the instruments that take a span's duration, and the attributes that label it. */
const DURATIONS = new Map<unknown, { instruments: Instrument[]; keys: string[] }>([
  ["invoke_workflow", { instruments: [AGENT_DURATION], keys: AGENT }],
  ["invoke_agent", { instruments: [AGENT_DURATION], keys: AGENT }],
  ["execute_tool", { instruments: [TOOL_DURATION], keys: TOOL }],
  ["chat", { instruments: [MODEL_DURATION, OLD_MODEL_DURATION], keys: MODEL }],
]);

const skimmer = new Skimmer(
  [
    ...AGENT,
    ...TOOL,
    ...MODEL,
    ...PAYER,
    COST_MICROS,
    WAITED,
    REASON,
    LATE_OPERATION,
    IS_INCOMPLETE,
    LATE_END,
    STATUS,
    DECISION,
  ],
  "_refused",
  DECIDED,
);

function labelsOf(attributes: Attributes, keys: string[]): Labels {
  const labels: Labels = {};
  for (const key of keys) if (key in attributes) labels[key] = String(attributes[key]);
  return labels;
}

function measure(meter: MeasurementSink, { attributes, events, start_ms: start, end_ms: end }: SkimmedSpan): void {
  // An incomplete span has no true duration. If its run wakes, its late end stands for the call.
  if (attributes[LATE_OPERATION]) attributes[OPERATION] = attributes[LATE_OPERATION];
  const durations = attributes[IS_INCOMPLETE] ? undefined : DURATIONS.get(attributes[OPERATION]);
  for (const instrument of durations?.instruments ?? [])
    meter.record(instrument, (end - start) / 1000, labelsOf(attributes, durations!.keys));

  const { [COST_MICROS]: micros, [WAITED]: waited } = attributes;
  if (micros !== undefined) meter.record(COST, Number(micros) / 1e6, labelsOf(attributes, PAYER));
  if (waited !== undefined)
    meter.record(APPROVAL_WAIT, Number(waited) / 1000, labelsOf(attributes, ["gen_ai.agent.name"]));
  for (const { name, attributes: fields } of events) {
    if (name === DECIDED)
      meter.record(APPROVALS, 1, { "touba.approval.decision": String(fields[DECISION] ?? "unknown") });
    else if (fields[REASON] !== ROUTINE_REFUSAL) meter.record(REFUSALS, 1, { "touba.event.kind": name });
  }
}

function countRun(meter: MeasurementSink, { status, reason, entry }: Measured): void {
  if (status === "running" || PAUSE_REASONS.has(reason)) return;
  meter.record(RUNS, 1, {
    ...(entry && { "gen_ai.workflow.name": entry }),
    [STATUS]: status,
    ...(reason && { "touba.run.reason": reason }),
  });
}

export type Measured = Pick<SegmentSummary, "end" | "timed" | "status" | "lastIndex"> &
  Partial<Pick<SegmentSummary, "reason" | "entry">>;

/** What takes a run's newly stored spans, or undefined for a backlog, which is then never decoded. */
export function observerOf(
  meter: MeasurementSink,
  isLive: (endMillis: number) => boolean,
  summary: Measured,
): ((block: Buffer) => void) | undefined {
  if (!isLive(summary.end)) return undefined;
  // Only an admission refusal fails at its first event. It has no duration, and no span event to count.
  if (summary.status === "failure" && summary.lastIndex === 0)
    return (block) => {
      if (!block.length) return;
      meter.record(REFUSALS, 1, { "touba.event.kind": "admission_refused" });
      countRun(meter, summary);
    };
  if (!summary.timed) return undefined;
  return (block) => {
    for (const span of skimmer.spansOf(block)) {
      if (isLive(span.end_ms)) measure(meter, span);
      // A run's root has its outcome. If that was sent as incomplete, a span of its own has it, and so does a late end.
      if (span.attributes[STATUS] === summary.status && !span.attributes[LATE_END]) countRun(meter, summary);
    }
  };
}
