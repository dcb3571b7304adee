// A preset only repeats what a span has already, so it adds nothing that has not passed a guard.
import { EVENT, SPAN, STATUS, writePair } from "../../otlp/fields.js";
import { type Field, type Pair, WireSpan } from "../../otlp/wire-span.js";
import { addedSpan } from "./added-span.js";
import { isGoverned } from "./sampler.js";
import type { Preset, Templates } from "./settings.js";
import { isIncomplete } from "./stretches.js";

const PLACEHOLDER = /\$\{([^}]+)\}/;
/** Of `touba.run.status`, which only a root has. */
const GOOD_OUTCOMES = new Set<unknown>([undefined, "success", "ok"]);

function valueOf(placeholder: string, span: WireSpan): ReturnType<WireSpan["attribute"]> {
  const [key, divisor] = placeholder.split("/");
  const value = span.attribute(key!);
  return divisor && value !== undefined ? Number(value) / Number(divisor) : value;
}

/** Undefined if the span lacks an attribute that the template names. One that stands alone keeps its type. */
function filled(key: string, template: string, span: WireSpan): Pair | undefined {
  const parts = template.split(PLACEHOLDER).map((part, nth) => (nth % 2 ? valueOf(part, span) : part));
  if (parts.includes(undefined)) return undefined;
  const isAlone = parts.length === 3 && parts[0] === "" && parts[2] === "";
  return isAlone ? [key, parts[1]!, true] : [key, parts.join("")];
}

function pairsOf(templates: Templates = {}, span: WireSpan): Pair[] {
  return Object.entries(templates).flatMap(([key, choices]) => {
    const pair = choices.map((template) => filled(key, template, span)).find(Boolean);
    return pair ? [pair] : [];
  });
}

/** A span's events must lie together, so they all move to its end. */
function withException(span: WireSpan): WireSpan {
  if (!span.hasError || span.events.some((event) => span.text(EVENT.name, event) === "exception")) return span;
  return span.edited(
    ({ tag }) => tag !== SPAN.event,
    (out) => {
      for (const { start, end } of span.events) out.bytes(span.frame.subarray(start, end));
      const event = out.open(SPAN.event);
      out.time(EVENT.time, span.millis(SPAN.end));
      out.string(EVENT.name, "exception");
      writePair(out, EVENT.attribute, "exception.type", span.attribute("error.type") ?? "_OTHER");
      out.close(event);
    },
  );
}

/** A span that was paused, cut short or given up on is not in error, and did not succeed either. */
function withOkStatus(span: WireSpan): WireSpan {
  const isUnfinished = isIncomplete(span) || span.attribute("touba.span.ended_by") !== undefined;
  if (span.hasError || isUnfinished || !GOOD_OUTCOMES.has(span.attribute("touba.run.status"))) return span;
  return span.edited(
    () => true,
    (out) => {
      const status = out.open(SPAN.status);
      out.varint(STATUS.code, STATUS.ok);
      out.close(status);
    },
  );
}

function withLaterEnd(span: WireSpan): WireSpan {
  const [frame, at] = [Buffer.from(span.frame), span.field(SPAN.end)!.value];
  frame.writeBigUInt64LE(frame.readBigUInt64LE(at) + 1000n, at);
  return new WireSpan(frame);
}

function spanOfEvent(span: WireSpan, event: Field, nth: number): WireSpan {
  const [name, time] = [span.text(EVENT.name, event)!, span.millis(EVENT.time, event)];
  const child = { parentId: span.id, label: `event ${nth}`, name, type: "event", start: time, end: time };
  return addedSpan(span, child).edited(
    () => true,
    (out) => {
      for (const { tag, value, end } of span.partsOf(event)) {
        if (tag !== EVENT.attribute) continue;
        out.varint(SPAN.attribute, end - value);
        out.bytes(span.frame.subarray(value, end));
      }
    },
  );
}

/** The span as a backend reads it best, after any children that it gains. */
export function withPreset(preset: Preset, span: WireSpan, isRoot: boolean): WireSpan[] {
  const { attributes, root_attributes: rootAttributes, event_spans: marks } = preset;
  const children = (marks ? span.events : [])
    .filter((event) => isGoverned(span, event))
    .map((event, nth) => spanOfEvent(span, event, nth).withAttributes(Object.entries(marks!)));
  const pairs = [...pairsOf(attributes, span), ...(isRoot ? pairsOf(rootAttributes, span) : [])];
  let shaped = (preset.exception_events ? withException(span) : span).withAttributes(pairs);
  if (preset.ok_status) shaped = withOkStatus(shaped);
  if (preset.positive_durations) shaped = withLaterEnd(shaped);
  return [...children, shaped];
}
