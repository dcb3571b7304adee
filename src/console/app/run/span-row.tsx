import type { VNode } from "preact";
import { counted, printable } from "../../../text.js";
import { costText, duration, number, percent } from "../format.js";
import { isAlarming } from "./rows.js";
import type { SpanNode } from "./span-tree.js";
import type { TimeWindow } from "./time-window.js";
import type { View } from "./view.js";

const MAX_INDENT = 14;
/** A bar needs this share of the width beside it for its caption. */
const CAPTION_ROOM = 0.25;

function Track({ node, time, caption }: { node: SpanNode; time: TimeWindow; caption: string }): VNode {
  const [from, to] = [time.share(node.start), time.share(node.end)];
  if (to < 0 || from > 1)
    return (
      <div class="track">
        <span class="caption" style={to < 0 ? { left: 0 } : { right: 0 }}>
          {to < 0 ? `‹ ${caption}` : `${caption} ›`}
        </span>
      </div>
    );
  const [left, right] = [Math.max(0, from), Math.min(1, to)];
  const isAfter = 1 - right >= Math.min(2 * CAPTION_ROOM, Math.max(CAPTION_ROOM, left));
  const isInside = !isAfter && left < CAPTION_ROOM;
  const place = isAfter || isInside ? { left: percent(isAfter ? right : left) } : { right: percent(1 - left) };
  return (
    <div class="track">
      <div class="bar" style={{ left: percent(left), width: percent(right - left) }} />
      <span class={isInside ? "caption inside" : "caption"} style={place}>
        {caption}
      </span>
      {node.governance.map((event) => {
        const at = time.share(event.time_ms - node.origin);
        const kind = isAlarming(event) ? "marker alarming" : "marker";
        return at >= 0 && at <= 1 && <i class={kind} title={event.name} style={{ left: percent(at) }} />;
      })}
    </div>
  );
}

interface SpanRowProps {
  node: SpanNode;
  view: View;
  top: number;
  isMatch: boolean;
}

export function SpanRow({ node, view, top, isMatch }: SpanRowProps): VNode {
  const { id, span, children, governance, isOpen } = node;
  const isCollapsed = view.collapsed.has(id);
  const name = printable(`${node.verb} ${node.label}`.trim());
  const cost = costText(view.tree.costWithin(isCollapsed ? node : { index: node.index, size: 1 }), { isExact: true });
  const took = isOpen ? "running" : span && duration(node.end - node.start);
  const caption = [took, cost !== "unknown" && cost].filter(Boolean).join(" · ");
  const hidesError = isCollapsed && node.hasErrorBelow && !span?.error;
  const spoken = [
    name,
    caption,
    span?.error && `error ${span.error}`,
    hidesError && "holds an error",
    governance.length && counted(governance.length, "governance event"),
  ];
  const onClick = ({ target, detail: clicks }: MouseEvent): void => {
    view.select(id);
    if (children.length && (target as Element).matches(".twisty")) view.toggle(node);
    else if (clicks === 2) view.changeTime((time) => time.fittedTo(node));
  };
  return (
    <div
      id={`span-${id}`}
      class={["row", node.type, span?.error && "failed", isOpen && "open", isMatch && "match"]
        .filter(Boolean)
        .join(" ")}
      style={{ top: `${top}px`, "--depth": Math.min(MAX_INDENT, node.depth) }}
      role="treeitem"
      aria-label={spoken.filter(Boolean).join(", ")}
      aria-level={node.depth + 1}
      aria-posinset={node.rank}
      aria-setsize={(node.parent?.children ?? view.tree.roots).length}
      aria-expanded={children.length ? !isCollapsed : undefined}
      aria-selected={node === view.node}
      onClick={onClick}
    >
      <div class="name" title={name}>
        <span class="twisty" />
        <span class="swatch" />
        <span class="words">
          <span class="verb">{printable(node.verb)}</span> {printable(node.label)}
        </span>
        {isCollapsed && <span class="count">{number(node.size - 1)}</span>}
        {(span?.error || hidesError) && (
          <span class={hidesError ? "flag hollow" : "flag"} title={span?.error ?? "Holds an error"}>
            !
          </span>
        )}
      </div>
      <Track node={node} time={view.time} caption={caption} />
    </div>
  );
}
