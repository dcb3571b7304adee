// Spans that were recorded at level `full`, as level `summary` shows them.
import { SPAN_LIMITS } from "../limits.js";
import { rulesOf } from "../mapping/rules.js";
import type { Mapping } from "../model/mappings.js";
import type { Span } from "../otlp/decode.js";
import { isRootSpan } from "../otlp/fields.js";

/** The most parents that a cursor can carry to the next page. */
export const MAX_AWAITED = 40;

interface Summarised {
  spans: Span[];
  /** Short hashes of the parents that have been named, and lie on later pages. */
  awaited: number[];
}

const shortHashOf = (spanId: string): number =>
  (parseInt(spanId.slice(0, 8), 16) ^ parseInt(spanId.slice(8), 16)) >>> 0;

/**
 * A hidden span's events and children go to its parent, and routine events become counts. Where that would lose a
 * governance event or a parent, because the other span is on another page or has no room, the span is shown after all.
 */
export function summarised(spans: Span[], mapping: Mapping, awaited: number[]): Summarised {
  const rules = rulesOf(mapping);
  const { format, prefix = "" } = mapping;
  const isInSummary = ({ name, attributes }: Span["events"][number]): boolean => {
    const fields = Object.entries(attributes).map(([key, value]) => [key.slice(prefix.length), value]);
    return rules.event(name)?.isInSummary(Object.fromEntries(fields)) ?? false;
  };
  const isDetail = (span: Span): boolean =>
    !isRootSpan(span) &&
    rules.ref(String(span.attributes[`${format}.span.type`]))?.level === "full" &&
    !awaited.includes(shortHashOf(span.span_id));

  const onPage = new Set(spans.map((span) => span.span_id));
  const hidden = new Map(spans.filter(isDetail).map((span) => [span.span_id, span]));
  const visible = (id: string | null): string | null => {
    for (let span; (span = hidden.get(id ?? ""));) id = span.parent_span_id;
    return id;
  };
  const load = new Map(spans.map((span) => [span.span_id, span.events.filter(isInSummary).length]));
  // Callers end after their callees, and must be settled before them.
  for (const id of [...hidden.keys()].toReversed()) {
    const holder = visible(id)!;
    const together = load.get(id)! + (load.get(holder) ?? Infinity);
    if (together <= SPAN_LIMITS.events) load.set(holder, together);
    else if (load.get(id)) hidden.delete(id);
  }

  const kept = new Map<string, Span>();
  for (const span of spans) {
    const own = { parent_span_id: visible(span.parent_span_id), attributes: { ...span.attributes }, events: [] };
    if (!hidden.has(span.span_id)) kept.set(span.span_id, { ...span, ...own });
  }
  for (const span of spans) {
    const holder = kept.get(visible(span.span_id)!);
    if (!holder) continue;
    for (const event of span.events) {
      const counter = `${format}.count.${event.name}`;
      if (isInSummary(event)) holder.events.push(event);
      else holder.attributes[counter] = Number(holder.attributes[counter] ?? 0) + 1;
    }
  }
  const order = (event: Span["events"][number]): number =>
    Number(event.attributes[`${format}.event.sequence_index`] ?? event.time_ms);
  const hashes = new Set(awaited);
  for (const { events, parent_span_id: parentId } of kept.values()) {
    events.sort((a, b) => order(a) - order(b));
    if (parentId !== null) hashes.add(shortHashOf(parentId));
  }
  for (const id of onPage) hashes.delete(shortHashOf(id));
  return { spans: [...kept.values()], awaited: [...hashes].slice(-MAX_AWAITED) };
}
