// Makes level `summary` of spans that were stored at `full`, a span at a time. A span comes after its children.
import { type Rules, rulesOf } from "../../mapping/rules.js";
import { OVERFLOW_TYPE } from "../../mapping/span-builder.js";
import type { Mappings } from "../../model/mappings.js";
import { IS_INCOMPLETE, LATE_END } from "../../otlp/late-ends.js";
import type { Field, Pair, WireSpan } from "../../otlp/wire-span.js";

/** By the id of a span that is still to come: what it must know of its children. It is plain JSON. */
export type ChildSummaries = Record<string, { counts: Record<string, number>; hasShownChild?: boolean }>;

function isInSummary(span: WireSpan, event: Field, kind: string, rules: Rules): boolean {
  const { prefix = "", events = {} } = rules.mapping;
  const rule = rules.event(kind);
  // The mappings have changed since it was stored, and no longer say that it may be left out.
  if (!rule) return true;
  const names = Object.keys(events[kind]?.summary_when ?? {});
  return rule.isInSummary(Object.fromEntries(names.map((name) => [name, span.attribute(prefix + name, event)])));
}

/**
 * Routine events become counts, and a hidden span's counts go to its parent. Undefined for a hidden span. One is shown
 * after all if it has an event or a child that is shown, or may get one late.
 */
export function summarised(span: WireSpan, mappings: Mappings, childSummaries: ChildSummaries): WireSpan | undefined {
  const mapping = Object.values(mappings).find(({ format }) => span.attribute(`${format}.span.type`) !== undefined);
  const { id, parentId, events } = span;
  const { counts = {}, hasShownChild = false } = childSummaries[id] ?? {};
  delete childSummaries[id];
  const rules = mapping && rulesOf(mapping);
  const routine = new Set<Field>();
  for (const event of rules ? events : []) {
    const kind = span.nameOf(event);
    if (isInSummary(span, event, kind, rules!)) continue;
    const { key } = rules!.event(kind)!.counter;
    counts[key] = (counts[key] ?? 0) + 1;
    routine.add(event);
  }
  const type = String(mapping && span.attribute(`${mapping.format}.span.type`));
  const isDetail = type === OVERFLOW_TYPE || rules?.ref(type)?.level === "full";
  const parent = parentId === undefined ? undefined : (childSummaries[parentId] ??= { counts: {} });
  const isHidden =
    isDetail &&
    !hasShownChild &&
    routine.size === events.length &&
    !span.attribute(IS_INCOMPLETE) &&
    !span.attribute(LATE_END);
  if (parent && isHidden) {
    for (const [key, count] of Object.entries(counts)) parent.counts[key] = (parent.counts[key] ?? 0) + count;
    return undefined;
  }
  if (parent) parent.hasShownChild = true;
  const counted = Object.entries(counts).map(([key, count]): Pair => [key, count + Number(span.attribute(key) ?? 0)]);
  return span.edited(routine.size ? { drops: (field) => routine.has(field) } : undefined, span.setting(counted));
}
