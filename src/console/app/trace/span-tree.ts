import { type Cost, costOf } from "../../../analysis/cost.js";
import { inTreeOrder, orderOf, type Placed, type TreeItem } from "../../../analysis/span-tree.js";
import type { Mapping } from "../../../model/mappings.js";
import type { Span } from "../../../otlp/decode.js";
import { isRootSpan } from "../../../otlp/fields.js";

export type SpanEvent = Span["events"][number];
export const SPAN_TYPES = ["workflow", "agent", "model", "tool", "skill", "other"] as const;

interface SpanItem extends TreeItem {
  /** Undefined for a parent that its children name, but that has not arrived. */
  span: Span | undefined;
  type: (typeof SPAN_TYPES)[number] | "missing";
  /** The first word of its name, and the rest. */
  verb: string;
  label: string;
  end: number;
  governance: SpanEvent[];
  cost: Cost | undefined;
  hasErrorBelow: boolean;
}

export type SpanNode = Placed<SpanItem>;

const TYPE_OF_OPERATION = new Map<unknown, SpanNode["type"]>([
  ["invoke_workflow", "workflow"],
  ["invoke_agent", "agent"],
  ["chat", "model"],
  ["execute_tool", "tool"],
]);

/** At level `summary` every event is governance, and no mapping is needed to tell. */
function isGovernance({ name, attributes }: SpanEvent, mapping: Mapping | undefined): boolean {
  if (!mapping) return true;
  const { level, summary_when: when = {} } = mapping.events?.[name] ?? {};
  return (
    level === "summary" || Object.entries(when).some(([key, value]) => attributes[`${mapping.prefix}${key}`] === value)
  );
}

/** Stands in for a parent that has not arrived. It is stretched over its children. */
function missingItem(id: string): SpanItem {
  return {
    id,
    parentId: null,
    span: undefined,
    type: "missing",
    verb: "",
    label: "Parent has not arrived",
    start: Infinity,
    end: -Infinity,
    order: 0,
    governance: [],
    cost: undefined,
    hasErrorBelow: false,
  };
}

function itemOf(span: Span, mapping: Mapping | undefined): SpanItem {
  const { name, attributes } = span;
  const cut = name.indexOf(" ");
  const plainType = attributes["touba.span.type"] === "skill" ? "skill" : "other";
  return {
    id: span.span_id,
    parentId: isRootSpan(span) ? null : span.parent_span_id,
    span,
    type: TYPE_OF_OPERATION.get(attributes["gen_ai.operation.name"]) ?? plainType,
    verb: name.slice(0, Math.max(0, cut)),
    label: name.slice(cut + 1),
    start: span.start_ms,
    end: span.end_ms,
    governance: span.events.filter((event) => isGovernance(event, mapping)),
    order: orderOf(span),
    cost: costOf(span),
    hasErrorBelow: false,
  };
}

/** A run's spans in the order of a waterfall: depth first, siblings by their start. */
export class SpanTree {
  readonly nodes: SpanNode[];
  readonly roots: SpanNode[];
  readonly byId: Map<string, SpanNode>;
  readonly start: number;
  /** Never zero. */
  readonly length: number;

  /** `mapping` is that of a run at level `full`. */
  constructor(spans: Span[], mapping: Mapping | undefined) {
    const items = new Map(spans.map((span) => [span.span_id, itemOf(span, mapping)]));
    for (const { parentId, start, end } of items.values()) {
      if (!parentId || items.get(parentId)?.span) continue;
      const parent = items.get(parentId) ?? missingItem(parentId);
      items.set(parentId, { ...parent, start: Math.min(parent.start, start), end: Math.max(parent.end, end) });
    }
    const nodes = (this.nodes = inTreeOrder([...items.values()]));
    this.roots = nodes.filter(({ parent }) => !parent);
    this.byId = new Map(nodes.map((node) => [node.id, node]));
    for (const { parent, span, hasErrorBelow } of nodes.toReversed())
      if (parent) parent.hasErrorBelow ||= hasErrorBelow || !!span?.error;
    this.start = nodes.reduce((least, { start }) => Math.min(least, start), Infinity);
    this.length = nodes.reduce((most, { end }) => Math.max(most, end - this.start), 0) || 1;
  }

  within({ index, size }: SpanNode): SpanNode[] {
    return this.nodes.slice(index, index + size);
  }
}
