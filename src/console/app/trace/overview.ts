import { h, percent, styled } from "../dom.js";
import { SPAN_TYPES, type SpanTree } from "./span-tree.js";
import { onDrag, type TimeWindow } from "./time-window.js";

const SVG = "http://www.w3.org/2000/svg";
const COLUMNS = 1000;
const [MIN_LANES, MAX_LANES] = [8, 24];

/** Spans that fall on the same cells are drawn once, so a long run's picture stays small. */
function picture({ nodes, start: origin, length }: SpanTree): SVGElement {
  const lanes = Math.min(MAX_LANES, nodes.length);
  const strokes = new Map<string, Set<string>>([...SPAN_TYPES, "failed"].map((type) => [type, new Set()]));
  for (const { span, type, index, start, end } of nodes) {
    const left = Math.min(COLUMNS - 2, Math.floor((COLUMNS * (start - origin)) / length));
    const width = Math.max(2, Math.round((COLUMNS * (end - start)) / length));
    strokes
      .get(span?.error ? "failed" : type)
      ?.add(`M${left} ${Math.floor((lanes * index) / nodes.length) + 0.5}h${width}`);
  }
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${COLUMNS} ${Math.max(MIN_LANES, lanes)}`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const [type, lines] of strokes) {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", type);
    path.setAttribute("d", [...lines].join(""));
  }
  return svg;
}

/** The whole run in small, with the part that is in view. */
export function overview(tree: SpanTree, time: TimeWindow): HTMLElement {
  const lens = h("div", { class: "lens", hidden: true });
  const element = h("div", { class: "overview", "aria-hidden": true, title: "Drag to zoom" }, picture(tree), lens);
  time.onChange(() => {
    lens.hidden = time.width === time.length;
    styled(lens, { left: percent(time.from / time.length), width: percent(time.width / time.length) });
  });
  onDrag(element, (from, width) => {
    if (width) time.set(from * time.length, width * time.length);
    else time.set(from * time.length - time.width / 2, time.width);
  });
  return element;
}
