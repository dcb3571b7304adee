// Measurements come from spans as they are stored. So each is counted once, and every label has passed its guard.
import type { SegmentSummary } from "../model/items.js";
import { type Attributes, decodeSpans, type Span } from "../otlp/decode.js";
import { IS_INCOMPLETE, LATE_OPERATION } from "../otlp/late-ends.js";
import {
  AGENT_DURATION,
  APPROVAL_WAIT,
  COST,
  type Instrument,
  type Labels,
  type MeasurementSink,
  MODEL_DURATION,
  OLD_MODEL_DURATION,
  REFUSALS,
  TOOL_DURATION,
} from "./instruments.js";

const AGENT = ["gen_ai.operation.name", "gen_ai.agent.name"];
const MODEL = ["gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model"];

/** By operation: the instruments that take a span's duration, and the attributes that label it. */
const DURATIONS = new Map<unknown, { instruments: Instrument[]; keys: string[] }>([
  ["invoke_workflow", { instruments: [AGENT_DURATION], keys: AGENT }],
  ["invoke_agent", { instruments: [AGENT_DURATION], keys: AGENT }],
  ["execute_tool", { instruments: [TOOL_DURATION], keys: ["gen_ai.tool.name", "gen_ai.agent.name"] }],
  ["chat", { instruments: [MODEL_DURATION, OLD_MODEL_DURATION], keys: MODEL }],
]);

function labelsOf(attributes: Attributes, keys: string[]): Labels {
  return Object.fromEntries(keys.flatMap((key) => (key in attributes ? [[key, String(attributes[key])]] : [])));
}

/** Touba withholds a skill pack's scripts as a matter of course, and writes that as a refusal too. */
const isRefusal = ({ name, attributes }: Span["events"][number]): boolean =>
  name.includes("_refused") && attributes["touba.payload.reason"] !== "script_content_not_loaded";

function measure(meter: MeasurementSink, { attributes, events, start_ms: start, end_ms: end }: Span): void {
  // An incomplete span has no true duration. If its run wakes, its late end stands for the call.
  const operation = attributes[LATE_OPERATION] ?? attributes["gen_ai.operation.name"];
  const durations = attributes[IS_INCOMPLETE] ? undefined : DURATIONS.get(operation);
  const labels = attributes[LATE_OPERATION] ? { ...attributes, "gen_ai.operation.name": operation! } : attributes;
  for (const instrument of durations?.instruments ?? [])
    meter.record(instrument, (end - start) / 1000, labelsOf(labels, [...durations!.keys, "error.type"]));

  const { "touba.cost.micros": micros, "touba.resume.waited_ms": waited } = attributes;
  if (micros !== undefined)
    meter.record(
      COST,
      Number(micros) / 1e6,
      labelsOf(attributes, [
        "touba.cost.currency",
        "gen_ai.provider.name",
        "gen_ai.request.model",
        "gen_ai.agent.name",
      ]),
    );
  if (waited !== undefined)
    meter.record(APPROVAL_WAIT, Number(waited) / 1000, labelsOf(attributes, ["gen_ai.agent.name"]));
  for (const { name } of events.filter(isRefusal)) meter.record(REFUSALS, 1, { "touba.event.kind": name });
}

export type Measured = Pick<SegmentSummary, "end" | "timed" | "status" | "lastIndex">;

/** What takes a run's newly stored spans, or undefined for a backlog, which is then never decoded. */
export function observerOf(
  meter: MeasurementSink,
  isLive: (endMillis: number) => boolean,
  summary: Measured,
): ((block: Buffer) => void) | undefined {
  if (!isLive(summary.end)) return undefined;
  // Only an admission refusal fails at its first event. It has no duration, and no span event to count.
  if (summary.status === "failure" && summary.lastIndex === 0)
    return (block) => void (block.length && meter.record(REFUSALS, 1, { "touba.event.kind": "admission_refused" }));
  if (!summary.timed) return undefined;
  return (block) => {
    for (const span of decodeSpans(block)) if (isLive(span.end_ms)) measure(meter, span);
  };
}
