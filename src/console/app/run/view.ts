// How the user is looking at a run: the selection, the zoom and what is collapsed. It is held by span id and by time,
// never by node, so that it outlasts each new tree of a run that grows.
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { SpanNode, SpanTree } from "./span-tree.js";
import { TimeWindow } from "./time-window.js";

export interface Selection {
  node: SpanNode;
  /** Changes each time that the user goes to a span, which must then come into view. */
  visit: number;
  select(id: string): void;
}

export interface View extends Selection {
  tree: SpanTree;
  /** The nodes that no collapsed one hides. */
  open: SpanNode[];
  collapsed: ReadonlySet<string>;
  time: TimeWindow;
  changeTime(change: (time: TimeWindow) => TimeWindow): void;
  toggle(node: SpanNode): void;
  collapseAll(): void;
  expandAll(): void;
  move(rows: number): void;
}

/** Innermost first. */
function idsAbove({ parent }: SpanNode): string[] {
  const ids: string[] = [];
  for (let above = parent; above; above = above.parent) ids.push(above.id);
  return ids;
}

function openNodes({ nodes }: SpanTree, collapsed: ReadonlySet<string>): SpanNode[] {
  const open: SpanNode[] = [];
  for (let index = 0, node; (node = nodes[index]); index += collapsed.has(node.id) ? node.size : 1) open.push(node);
  return open;
}

export function useView(tree: SpanTree, selection: Selection): View {
  const { node, visit, select } = selection;
  const [asked, setAsked] = useState<ReadonlySet<string>>(new Set());
  const [zoom, setZoom] = useState(new TimeWindow(tree.length));
  // What holds the selection is always expanded, and stays so when the selection moves on.
  const hiding = idsAbove(node).filter((id) => asked.has(id));
  const collapsed = hiding.length ? new Set([...asked].filter((id) => !hiding.includes(id))) : asked;
  if (hiding.length) setAsked(collapsed);
  const open = useMemo(() => openNodes(tree, collapsed), [tree, collapsed]);
  const changeTime: View["changeTime"] = (change) => setZoom((last) => change(last.over(tree.length)));
  useLayoutEffect(() => changeTime((time) => time.showing(node)), [visit]);

  return {
    ...selection,
    tree,
    open,
    collapsed,
    time: zoom.over(tree.length),
    changeTime,
    toggle({ id }) {
      const next = new Set(collapsed);
      if (!next.delete(id)) next.add(id);
      setAsked(next);
    },
    // A root stays open: its row alone would show nothing.
    collapseAll() {
      const all = new Set(tree.nodes.filter(({ parent, children }) => parent && children.length).map(({ id }) => id));
      select(idsAbove(node).findLast((id) => all.has(id)) ?? node.id);
      setAsked(all);
    },
    expandAll() {
      select(node.id);
      setAsked(new Set());
    },
    move: (rows) => select(open[Math.max(0, Math.min(open.length - 1, open.indexOf(node) + rows))]!.id),
  };
}
