// A preset only repeats what a span has already, so it adds nothing that has not passed a guard.
import { EVENT, SPAN, STATUS, writePair } from "../../otlp/fields.js";
import { type Edit, type Field, WireSpan } from "../../otlp/wire-span.js";
import { addedSpan } from "./added-span.js";
import { isGoverned } from "./sampler.js";
import type { Preset } from "./settings.js";
import { isIncomplete } from "./stretches.js";
import { filledFrom } from "./templates.js";

/** Of `touba.run.status`, which only a root has. */
const GOOD_OUTCOMES = new Set<unknown>([undefined, "success", "ok"]);

/** A span's events must lie together, so they all move to its end. */
function exceptionEvent(span: WireSpan): Edit | undefined {
  if (!span.hasError || span.events.some((event) => span.nameOf(event) === "exception")) return undefined;
  return {
    drops: ({ tag }) => tag === SPAN.event,
    add(out) {
      for (const { start, end } of span.events) out.copy(span.frame, start, end);
      const event = out.open(SPAN.event);
      out.time(EVENT.time, span.millis(SPAN.end));
      out.string(EVENT.name, "exception");
      writePair(out, EVENT.attribute, "exception.type", span.attribute("error.type") ?? "_OTHER");
      out.close(event);
    },
  };
}

const OK_STATUS: Edit = {
  add(out) {
    const status = out.open(SPAN.status);
    out.varint(STATUS.code, STATUS.ok);
    out.close(status);
  },
};

/** A span that was paused, cut short or given up on is not in error, and did not succeed either. */
const hasSucceeded = (span: WireSpan): boolean =>
  !span.hasError &&
  !isIncomplete(span) &&
  span.attribute("touba.span.ended_by") === undefined &&
  GOOD_OUTCOMES.has(span.attribute("touba.run.status"));

function withLaterEnd(span: WireSpan): WireSpan {
  const [frame, at] = [Buffer.from(span.frame), span.field(SPAN.end)!.value];
  frame.writeBigUInt64LE(frame.readBigUInt64LE(at) + 1000n, at);
  return new WireSpan(frame);
}

function spanOfEvent(span: WireSpan, event: Field, nth: number): WireSpan {
  const [name, time] = [span.nameOf(event), span.millis(EVENT.time, event)];
  const child = { parentId: span.id, label: `event ${nth}`, name, type: "event", start: time, end: time };
  return addedSpan(span, child).edited({
    add(out) {
      for (const { tag, value, end } of span.partsOf(event)) {
        if (tag !== EVENT.attribute) continue;
        out.varint(SPAN.attribute, end - value);
        out.copy(span.frame, value, end);
      }
    },
  });
}

/**
 * Any children that the preset adds, and then the span with the preset's edits. `extraEdit` is applied with them, to
 * save a copy.
 */
export function withPreset(preset: Preset, span: WireSpan, isRoot: boolean, extraEdit?: Edit): WireSpan[] {
  const { attributes, root_attributes: rootAttributes, event_spans: marks } = preset;
  const pairs = filledFrom(span, attributes);
  if (isRoot) pairs.push(...filledFrom(span, rootAttributes));
  const edited = span.edited(
    extraEdit,
    preset.exception_events ? exceptionEvent(span) : undefined,
    span.setting(pairs),
    preset.ok_status && hasSucceeded(span) ? OK_STATUS : undefined,
  );
  const shaped = preset.positive_durations ? withLaterEnd(edited) : edited;
  if (!marks) return [shaped];
  const governed = edited.events.filter((event) => isGoverned(edited, event));
  const children = governed.map((event, nth) => spanOfEvent(edited, event, nth).withAttributes(Object.entries(marks)));
  return [...children, shaped];
}
