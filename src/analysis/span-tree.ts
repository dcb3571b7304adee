import type { Span } from "../otlp/decode.js";

/** A span, or whatever stands for one in a view. */
export interface TreeItem {
  id: string;
  parentId: string | null;
  start: number;
  /** Breaks ties between siblings that start in the same millisecond. */
  order: number;
}

/** The place of a span's first event in its run. Spans that have none stay in the order in which they are given. */
export const orderOf = ({ attributes }: Pick<Span, "attributes">): number =>
  Number(attributes["touba.sequence.first"] ?? 0);

/** Where an item stands in its tree. */
export interface Place<Item> {
  parent: Placed<Item> | undefined;
  children: Placed<Item>[];
  /** Its place among its siblings, from 1. */
  rank: number;
  depth: number;
  /** It and its descendants are `size` items of the list, from `index` on. */
  index: number;
  size: number;
}

export type Placed<Item> = Item & Place<Item>;

/** The order of a waterfall: depth first, siblings by their start. An item whose parent is not there is a root. */
export function inTreeOrder<Item extends TreeItem>(items: Item[]): Placed<Item>[] {
  const byId = new Map<string | null, Placed<Item>>();
  for (const item of items.toSorted((a, b) => a.start - b.start || a.order - b.order))
    byId.set(item.id, { ...item, parent: undefined, children: [], rank: 0, depth: 0, index: 0, size: 1 });
  const roots: Placed<Item>[] = [];
  for (const node of byId.values()) {
    node.parent = byId.get(node.parentId);
    node.rank = (node.parent?.children ?? roots).push(node);
  }
  // No recursion: a trace may be deeper than the stack.
  const ordered: Placed<Item>[] = [];
  const waiting = roots.toReversed();
  for (let node; (node = waiting.pop());) {
    node.depth = node.parent ? node.parent.depth + 1 : 0;
    node.index = ordered.push(node) - 1;
    for (const child of node.children.toReversed()) waiting.push(child);
  }
  for (const { parent, size } of ordered.toReversed()) if (parent) parent.size += size;
  return ordered;
}
