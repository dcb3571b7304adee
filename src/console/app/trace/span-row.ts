import { counted, printable } from "../../../text.js";
import { h, percent, styled } from "../dom.js";
import { duration, number } from "../format.js";
import { costText } from "./cost.js";
import type { SpanEvent, SpanNode, SpanTree } from "./span-tree.js";
import type { TimeWindow } from "./time-window.js";

const MAX_INDENT = 14;
/** A bar needs this share of the width beside it for its caption. */
const CAPTION_ROOM = 0.25;

export const isAlarming = ({ name }: SpanEvent): boolean =>
  /refused|rejected|exceeded|fail|cancel|expired|limited/.test(name);

function track(node: SpanNode, origin: number, time: TimeWindow, caption: string): HTMLElement {
  const [from, to] = [time.share(node.start - origin), time.share(node.end - origin)];
  if (to < 0 || from > 1) {
    const text = to < 0 ? `‹ ${caption}` : `${caption} ›`;
    return h(
      "div",
      { class: "track" },
      styled(h("span", { class: "caption" }, text), to < 0 ? { left: 0 } : { right: 0 }),
    );
  }
  const [left, right] = [Math.max(0, from), Math.min(1, to)];
  const isInside = 1 - right < CAPTION_ROOM && left < CAPTION_ROOM;
  const place: Record<string, string> =
    1 - right >= CAPTION_ROOM
      ? { left: percent(right) }
      : isInside
        ? { left: percent(left) }
        : { right: percent(1 - left) };
  const markers = node.governance.flatMap((event) => {
    const at = time.share(event.time_ms - origin);
    const marker = h("i", { class: isAlarming(event) ? "marker alarming" : "marker", title: event.name });
    return at < 0 || at > 1 ? [] : [styled(marker, { left: percent(at) })];
  });
  return h(
    "div",
    { class: "track" },
    styled(h("div", { class: "bar" }), { left: percent(left), width: percent(right - left) }),
    styled(h("span", { class: isInside ? "caption inside" : "caption" }, caption), place),
    ...markers,
  );
}

export function spanRow(node: SpanNode, tree: SpanTree, time: TimeWindow, isCollapsed: boolean): HTMLElement {
  const { span, children, governance } = node;
  const name = printable(span?.name ?? node.label);
  const cost = costText(isCollapsed ? tree.within(node) : [node]);
  const caption = [span && duration(node.end - node.start), cost !== "unknown" && cost].filter(Boolean).join(" · ");
  const hidesError = isCollapsed && node.hasErrorBelow && !span?.error;
  const spoken = [
    name,
    caption,
    span?.error && `error ${span.error}`,
    hidesError && "holds an error",
    governance.length && counted(governance.length, "governance event"),
  ];
  const title = h(
    "div",
    { class: "name", title: name },
    h("span", { class: "twisty" }),
    h("span", { class: "swatch" }),
    h("span", { class: "words" }, h("span", { class: "verb" }, printable(node.verb)), " ", printable(node.label)),
    isCollapsed && h("span", { class: "count" }, number(node.size - 1)),
    span?.error && h("span", { class: "flag", title: span.error }, "!"),
    hidesError && h("span", { class: "flag hollow", title: "Holds an error" }, "!"),
  );
  const attributes = {
    id: `span-${node.id}`,
    class: `row ${node.type}${span?.error ? " failed" : ""}`,
    role: "treeitem",
    "aria-label": spoken.filter(Boolean).join(", "),
    "aria-level": node.depth + 1,
    "aria-posinset": node.rank,
    "aria-setsize": (node.parent?.children ?? tree.roots).length,
    "aria-expanded": children.length ? !isCollapsed : undefined,
  };
  return h(
    "div",
    attributes,
    styled(title, { "--depth": Math.min(MAX_INDENT, node.depth) }),
    track(node, tree.start, time, caption),
  );
}
