import type { SpanNode, SpanTree } from "./span-tree.js";

/** Made at the first find, since most runs are never searched. */
const texts = new WeakMap<object, string>();

function textOf(node: SpanNode): string {
  const { span, verb, label } = node;
  if (!span) return `${verb} ${label}`.toLowerCase();
  if (!texts.has(span)) {
    const parts = [span.name, span.span_id, ...Object.values(span.attributes), ...span.events.map(({ name }) => name)];
    texts.set(span, parts.join("\n").toLowerCase());
  }
  return texts.get(span)!;
}

/** The nodes that have every word, in any letter case. */
export function find({ nodes }: SpanTree, text: string): SpanNode[] {
  const words = text.toLowerCase().split(" ").filter(Boolean);
  return words.length ? nodes.filter((node) => words.every((word) => textOf(node).includes(word))) : [];
}
