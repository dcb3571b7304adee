import { fill, h, percent, styled } from "../dom.js";
import { duration } from "../format.js";
import { spanRow } from "./span-row.js";
import type { SpanNode, SpanTree } from "./span-tree.js";
import { onDrag, shareAt, type TimeWindow } from "./time-window.js";

const ROW_PIXELS = 28;
const SPARE_ROWS = 12;
const TICK_PIXELS = 120;

/** The rows of a run. Only those in view exist, so its cost does not grow with the run. */
export class Waterfall {
  readonly element: HTMLElement;
  selected: SpanNode;
  readonly #tree: SpanTree;
  readonly #time: TimeWindow;
  readonly #onSelect: (node: SpanNode) => void;
  readonly #ruler = h("div", { class: "ruler", "aria-hidden": true, title: "Drag to zoom" });
  readonly #sheet = styled(h("div", { class: "sheet", role: "none" }), { "--row": `${ROW_PIXELS}px` });
  readonly #scroller = h("div", { class: "scroller", role: "tree", "aria-label": "Spans", tabindex: 0 }, this.#sheet);
  readonly #collapsed = new Set<SpanNode>();
  /** The nodes that no collapsed one hides. */
  #open: SpanNode[] = [];
  #drawn = new Map<SpanNode, HTMLElement>();
  #selectedAt = 0;
  #matches = new Set<SpanNode>();
  #scrollTop = 0;

  constructor(tree: SpanTree, time: TimeWindow, onSelect: (node: SpanNode) => void) {
    this.#tree = tree;
    this.#time = time;
    this.#onSelect = onSelect;
    this.selected = tree.nodes[0]!;
    const head = h("div", { class: "head" }, h("div", { class: "corner" }, "Span"), this.#ruler);
    this.element = h("div", { class: "waterfall" }, head, this.#scroller);
    time.onChange(() => this.#redraw());
    new ResizeObserver(() => this.#redraw()).observe(this.#scroller);
    onDrag(this.#ruler, (from, width) => width && time.set(time.from + from * time.width, width * time.width));
    this.#scroller.addEventListener("scroll", () => this.#draw());
    this.#scroller.addEventListener("click", (event) => this.#onClick(event));
    this.#scroller.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    this.#layOut();
  }

  get pageRows(): number {
    return Math.max(1, Math.floor(this.#scroller.clientHeight / ROW_PIXELS) - 1);
  }

  /** An element that leaves the page forgets how far it was scrolled. */
  restoreScroll(): void {
    this.#scroller.scrollTop = this.#scrollTop;
  }

  focus(): void {
    this.#scroller.focus({ preventScroll: true });
  }

  mark(matches: SpanNode[]): void {
    this.#matches = new Set(matches);
    this.#draw();
  }

  /** Expands what hides the node, and brings it into view. */
  select(node: SpanNode): void {
    let wasHidden = false;
    for (let above = node.parent; above; above = above.parent) wasHidden = this.#collapsed.delete(above) || wasHidden;
    this.selected = node;
    if (wasHidden) this.#layOut();
    this.#selectedAt = this.#open.indexOf(node);
    const { scrollTop, clientHeight } = this.#scroller;
    const top = this.#selectedAt * ROW_PIXELS;
    const nearest = Math.min(top, Math.max(scrollTop, top + ROW_PIXELS - clientHeight));
    // A step scrolls as little as it can; a jump lands in the middle, with its surroundings.
    this.#scroller.scrollTop = Math.abs(nearest - scrollTop) > 2 * ROW_PIXELS ? top - clientHeight / 2 : nearest;
    this.#draw();
    this.#onSelect(node);
  }

  move(rows: number): void {
    this.select(this.#open[Math.max(0, Math.min(this.#open.length - 1, this.#selectedAt + rows))]!);
  }

  /** Collapses the selected node, or else goes to its parent. */
  outwards(): void {
    const node = this.selected;
    if (node.children.length && !this.#collapsed.has(node)) this.#toggle(node);
    else this.select(node.parent ?? node);
  }

  inwards(): void {
    const node = this.selected;
    if (this.#collapsed.has(node)) this.#toggle(node);
    else this.select(node.children[0] ?? node);
  }

  /** A lone root stays open: one row would show nothing. */
  collapseAll(): void {
    const { nodes, roots } = this.#tree;
    for (const node of nodes) if (node.children.length && (node.parent || roots.length > 1)) this.#collapsed.add(node);
    for (let above = this.selected.parent; above; above = above.parent)
      if (this.#collapsed.has(above)) this.selected = above;
    this.#layOut();
    this.select(this.selected);
  }

  expandAll(): void {
    this.#collapsed.clear();
    this.#layOut();
    this.select(this.selected);
  }

  zoomTo({ start, end }: SpanNode): void {
    const width = end - start || 1;
    this.#time.set(start - this.#tree.start - 0.05 * width, 1.1 * width);
  }

  #toggle(node: SpanNode): void {
    if (!this.#collapsed.delete(node)) this.#collapsed.add(node);
    this.#layOut();
  }

  #onClick({ target, detail: clicks }: MouseEvent): void {
    const node = [...this.#drawn].find(([, row]) => row.contains(target as Node))?.[0];
    if (!node) return;
    this.select(node);
    if ((target as Element).matches("[aria-expanded] .twisty")) this.#toggle(node);
    else if (clicks === 2) this.zoomTo(node);
  }

  #onWheel(event: WheelEvent): void {
    if (event.ctrlKey || event.metaKey) this.#time.zoom(Math.exp(-event.deltaY / 200), shareAt(this.#ruler, event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#time.pan(event.deltaX / this.#ruler.clientWidth);
    else return;
    event.preventDefault();
  }

  #layOut(): void {
    this.#open = [];
    for (let index = 0, node; (node = this.#tree.nodes[index]); index += this.#collapsed.has(node) ? node.size : 1)
      this.#open.push(node);
    this.#selectedAt = this.#open.indexOf(this.selected);
    styled(this.#sheet, { height: `${this.#open.length * ROW_PIXELS}px` });
    this.#redraw();
  }

  #redraw(): void {
    const { step, times } = this.#time.ticks(Math.max(2, this.#ruler.clientWidth / TICK_PIXELS));
    const tick = (at: number): HTMLElement =>
      styled(h("span", {}, duration(at, step)), { left: percent(this.#time.share(at)) });
    fill(this.#ruler, ...times.map(tick));
    this.#drawn.clear();
    this.#draw();
  }

  #draw(): void {
    if (!this.#scroller.isConnected) return;
    this.#scrollTop = this.#scroller.scrollTop;
    const first = Math.max(0, Math.floor(this.#scrollTop / ROW_PIXELS) - SPARE_ROWS);
    const count = Math.min(this.#open.length - first, this.pageRows + 2 * SPARE_ROWS);
    // The selected row always exists, since a screen reader follows it.
    const places = new Set(Array.from({ length: count }, (_, nth) => first + nth)).add(this.#selectedAt);
    const drawn = new Map<SpanNode, HTMLElement>();
    for (const place of places) {
      const node = this.#open[place]!;
      const row = this.#drawn.get(node) ?? spanRow(node, this.#tree, this.#time, this.#collapsed.has(node));
      row.ariaSelected = String(node === this.selected);
      row.classList.toggle("match", this.#matches.has(node));
      drawn.set(node, styled(row, { top: `${place * ROW_PIXELS}px` }));
    }
    // Rows that stay are not touched, which keeps scrolling cheap.
    const rows = new Set<Element>(drawn.values());
    for (const row of Array.from(this.#sheet.children)) if (!rows.delete(row)) row.remove();
    this.#sheet.append(...rows);
    this.#drawn = drawn;
    this.#scroller.setAttribute("aria-activedescendant", drawn.get(this.selected)!.id);
  }
}
