import type { Keys } from "../hooks.js";
import type { View } from "./view.js";

const PAN_SHARE = 0.2;
const LINE_PIXELS = 40;

/** Keeps the selected span in view, if it is there. */
export function zoom({ node: { start, end }, changeTime }: View, factor: number): void {
  changeTime((time) => {
    const anchor = time.share((start + end) / 2);
    return time.zoomed(factor, anchor >= 0 && anchor <= 1 ? anchor : 0.5);
  });
}

export const fit = ({ changeTime }: View): void => changeTime((time) => time.at(0, time.length));

/** The keys that elsewhere scroll. */
export function movingKeys(view: View, pageRows: () => number): Keys {
  const { node, collapsed, select, toggle, move, changeTime } = view;
  const isCollapsed = collapsed.has(node.id);
  const pan = (share: number): void => changeTime((time) => time.panned(share));
  const outwards = (): void => (node.children.length && !isCollapsed ? toggle(node) : select((node.parent ?? node).id));
  const inwards = (): void => (isCollapsed ? toggle(node) : select((node.children[0] ?? node).id));
  return {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    PageDown: () => move(pageRows()),
    PageUp: () => move(-pageRows()),
    End: () => move(Infinity),
    Home: () => move(-Infinity),
    ArrowLeft: ({ shiftKey }) => (shiftKey ? pan(-PAN_SHARE) : outwards()),
    ArrowRight: ({ shiftKey }) => (shiftKey ? pan(PAN_SHARE) : inwards()),
  };
}

export const viewKeys = (view: View): Keys => ({
  j: () => view.move(1),
  k: () => view.move(-1),
  "[": view.collapseAll,
  "]": view.expandAll,
  "+": () => zoom(view, 2),
  "=": () => zoom(view, 2),
  "-": () => zoom(view, 0.5),
  z: () => view.changeTime((time) => time.fittedTo(view.node)),
  0: () => fit(view),
});

/**
 * Scrolls the detail panel, or the page where the panel has no scroll bar. Left to the browser, the scroll would be
 * animated, and would go on after a jump to another span.
 */
export function scrollDetail(panel: HTMLElement, key: string): boolean {
  const scrolled = panel.scrollHeight > panel.clientHeight ? panel : panel.closest("main")!;
  const [page, all] = [scrolled.clientHeight - LINE_PIXELS, scrolled.scrollHeight];
  const top = { ArrowDown: LINE_PIXELS, ArrowUp: -LINE_PIXELS, PageDown: page, PageUp: -page, End: all, Home: -all }[
    key
  ];
  if (top) scrolled.scrollBy({ top });
  return !!top;
}
