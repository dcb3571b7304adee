import type { VNode } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { percent } from "../format.js";
import { DragArea } from "./drag-area.js";
import { SPAN_TYPES } from "./rows.js";
import type { SpanTree } from "./span-tree.js";
import type { View } from "./view.js";

const KINDS = [...SPAN_TYPES, "failed"];
const COLUMNS = 1000;
const [MIN_LANES, MAX_LANES] = [8, 20];

/** A path for each type of span. Spans that fall on the same cells are drawn once, so a long run's picture stays small. */
function pathsOf({ nodes, length }: SpanTree, lanes: number): [type: string, path: string][] {
  const strokes = new Map<string, Set<string>>(KINDS.map((type) => [type, new Set()]));
  for (const { span, type, index, start, end } of nodes) {
    const left = Math.min(COLUMNS - 2, Math.floor((COLUMNS * start) / length));
    const width = Math.max(2, Math.round((COLUMNS * (end - start)) / length));
    const lane = Math.floor((lanes * index) / nodes.length) + 0.5;
    strokes.get(span?.error ? "failed" : type)?.add(`M${left} ${lane}h${width}`);
  }
  return [...strokes].flatMap(([type, lines]) => (lines.size ? [[type, [...lines].join("")]] : []));
}

/** The whole run in small, with the part that is in view, and the key to its colours. */
export function Minimap({ view: { tree, time, changeTime } }: { view: View }): VNode {
  const lanes = Math.min(MAX_LANES, tree.nodes.length);
  const paths = useMemo(() => pathsOf(tree, lanes), [tree]);
  // A failed span is drawn red, but its row still has its type's colour.
  const keys = useMemo(() => {
    const types = new Set<string>([...tree.nodes.map(({ type }) => type), ...paths.map(([type]) => type)]);
    return KINDS.filter((kind) => types.has(kind));
  }, [tree]);
  const { length, width: shown } = time;
  const choose = (from: number, width: number): void =>
    changeTime(() => (width ? time.at(from * length, width * length) : time.at(from * length - shown / 2, shown)));
  return (
    <div class="head">
      <div class="legend">
        {keys.map((type) => (
          <span key={type} class={`key ${type === "failed" ? "bad" : type}`}>
            <span class="swatch" />
            {type}
          </span>
        ))}
      </div>
      <DragArea class="minimap" area={useRef<HTMLDivElement>(null)} onChoose={choose}>
        <svg viewBox={`0 0 ${COLUMNS} ${Math.max(MIN_LANES, lanes)}`} preserveAspectRatio="none">
          {paths.map(([type, path]) => (
            <path key={type} class={type} d={path} />
          ))}
        </svg>
        {!time.isWhole && (
          <div class="lens" style={{ left: percent(time.from / length), width: percent(shown / length) }} />
        )}
      </DragArea>
    </div>
  );
}
