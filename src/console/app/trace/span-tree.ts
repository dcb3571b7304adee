import type { Mapping } from "../../../model/mappings.js";
import type { Span } from "../../../otlp/decode.js";

export type SpanEvent = Span["events"][number];
export const SPAN_TYPES = ["workflow", "agent", "model", "tool", "skill", "other"] as const;

export interface SpanNode {
  id: string;
  /** Undefined for a parent that its children name, but that has not arrived. */
  span: Span | undefined;
  type: (typeof SPAN_TYPES)[number] | "missing";
  /** The first word of its name, and the rest. */
  verb: string;
  label: string;
  start: number;
  end: number;
  governance: SpanEvent[];
  parent: SpanNode | undefined;
  children: SpanNode[];
  /** Its place among its siblings, from 1. */
  rank: number;
  depth: number;
  /** It and its descendants are `size` nodes of the tree, from `index` on. */
  index: number;
  size: number;
  hasErrorBelow: boolean;
}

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

function missingNode(id: string): SpanNode {
  const place = { parent: undefined, children: [], rank: 0, depth: 0, index: 0, size: 1, hasErrorBelow: false };
  return {
    id,
    span: undefined,
    type: "missing",
    verb: "",
    label: "Parent has not arrived",
    start: Infinity,
    end: -Infinity,
    governance: [],
    ...place,
  };
}

function nodeOf(span: Span, mapping: Mapping | undefined): SpanNode {
  const { name, attributes } = span;
  const cut = name.indexOf(" ");
  const plainType = attributes["touba.span.type"] === "skill" ? "skill" : "other";
  return {
    ...missingNode(span.span_id),
    span,
    type: TYPE_OF_OPERATION.get(attributes["gen_ai.operation.name"]) ?? plainType,
    verb: name.slice(0, Math.max(0, cut)),
    label: name.slice(cut + 1),
    start: span.start_ms,
    end: span.end_ms,
    governance: span.events.filter((event) => isGovernance(event, mapping)),
  };
}

/** A run's spans in the order of a waterfall: depth first, siblings by their start. */
export class SpanTree {
  readonly nodes: SpanNode[] = [];
  readonly roots: SpanNode[];
  readonly byId = new Map<string, SpanNode>();
  readonly start: number;
  /** Never zero. */
  readonly length: number;

  /** `mapping` is that of a run at level `full`. */
  constructor(spans: Span[], mapping: Mapping | undefined) {
    const { nodes, byId } = this;
    for (const span of spans) byId.set(span.span_id, nodeOf(span, mapping));
    for (const node of byId.values()) {
      const parentId = node.span?.parent_span_id;
      if (!parentId) continue;
      const parent = (node.parent = byId.get(parentId) ?? byId.set(parentId, missingNode(parentId)).get(parentId)!);
      parent.children.push(node);
      if (!parent.span)
        [parent.start, parent.end] = [Math.min(parent.start, node.start), Math.max(parent.end, node.end)];
    }
    this.roots = [...byId.values()].filter((node) => !node.parent);
    // No recursion: a trace may be deeper than the stack.
    const waiting: SpanNode[] = [];
    const visitLater = (siblings: SpanNode[]): void => {
      siblings.sort((a, b) => a.start - b.start);
      for (let rank = siblings.length; rank > 0; rank--) waiting.push(Object.assign(siblings[rank - 1]!, { rank }));
    };
    visitLater(this.roots);
    for (let node; (node = waiting.pop());) {
      node.depth = node.parent ? node.parent.depth + 1 : 0;
      node.index = nodes.push(node) - 1;
      visitLater(node.children);
    }
    for (const { parent, size, span, hasErrorBelow } of nodes.toReversed()) {
      if (!parent) continue;
      parent.size += size;
      parent.hasErrorBelow ||= hasErrorBelow || !!span?.error;
    }
    this.start = nodes.reduce((least, { start }) => Math.min(least, start), Infinity);
    this.length = nodes.reduce((most, { end }) => Math.max(most, end - this.start), 0) || 1;
  }

  within({ index, size }: SpanNode): SpanNode[] {
    return this.nodes.slice(index, index + size);
  }
}
