// A span that was sent as incomplete cannot be changed. If its run wakes, a child of it tells how it really ended.
// That late end is no call of its own, and holds only the cost, counts and events that were not sent before.
import type { Span } from "./decode.js";

export const LATE_END = "touba.span.late_end";
/** Stands for `gen_ai.operation.name`, by which backends would count the call again. */
export const LATE_OPERATION = "touba.span.late_operation";
export const IS_INCOMPLETE = "touba.span.incomplete";
export const COST_MICROS = "touba.cost.micros";
export const LATE_SUFFIX = " (late end)";
export const COST_DOLLARS = "gen_ai.usage.cost";

/** Whether an attribute is summed over spans, so that each part of a span may hold only its own share. */
export const isSummed = (key: string): boolean =>
  key === COST_MICROS || key === COST_DOLLARS || /^[a-z]+\.count\./.test(key);

/** Rounds off the error that adding doubles leaves in an amount of dollars. */
export const inWholeMicros = (amount: number): number => Math.round(amount * 1e6) / 1e6;

function joined(early: Span, late: Span): Span {
  const { [LATE_END]: _mark, [LATE_OPERATION]: operation, ...attributes } = late.attributes;
  if (operation !== undefined) attributes["gen_ai.operation.name"] = operation;
  for (const [key, value] of Object.entries(early.attributes)) {
    if (isSummed(key)) attributes[key] = inWholeMicros(Number(value) + Number(attributes[key] ?? 0));
    else if (key === "openinference.span.kind" || key === "touba.resume.waited_ms") attributes[key] = value;
  }
  const { span_id, parent_span_id, kind, flags, links } = early;
  const [name, events] = [late.name.slice(0, -LATE_SUFFIX.length), [...early.events, ...late.events]];
  return { ...late, span_id, parent_span_id, name, kind, flags, links, attributes, events };
}

/** The spans as they really were: each late end is joined with its incomplete span, where that is among them. */
export function joinLateEnds(spans: Span[]): Span[] {
  if (!spans.some(({ attributes }) => attributes[LATE_END])) return spans;
  const byId = new Map<string | null, Span>(spans.map((span) => [span.span_id, span]));
  for (const late of spans) {
    const early = late.attributes[LATE_END] && byId.get(late.parent_span_id);
    if (!early) continue;
    byId.set(early.span_id, joined(early, late));
    byId.delete(late.span_id);
  }
  return [...byId.values()];
}
