import { button, fill, h, symbolButton } from "../dom.js";
import type { View } from "../view.js";
import { Jumper } from "./jumper.js";
import { overview } from "./overview.js";
import { spanDetail } from "./span-detail.js";
import { SPAN_TYPES, type SpanNode, type SpanTree } from "./span-tree.js";
import { TimeWindow } from "./time-window.js";
import { Waterfall } from "./waterfall.js";

const PAN_SHARE = 0.2;

function searchText({ span }: SpanNode): string {
  if (!span) return "";
  return [span.name, span.span_id, ...Object.values(span.attributes), ...span.events.map(({ name }) => name)]
    .join("\n")
    .toLowerCase();
}

/** A waterfall with its tools and its detail panel. */
export class Explorer {
  readonly element: HTMLElement;
  readonly waterfall: Waterfall;
  readonly keys: NonNullable<View["keys"]>;
  readonly #tree: SpanTree;
  readonly #time: TimeWindow;
  readonly #detail = h("aside", { class: "detail", "aria-label": "Span details", tabindex: 0 });
  readonly #field = h("input", {
    type: "search",
    placeholder: "Find in run",
    "aria-label": "Find in run",
    spellcheck: false,
  });
  readonly #matches: Jumper;
  /** Made at the first find. */
  #texts: string[] | undefined;

  constructor(tree: SpanTree, onSelect: (node: SpanNode) => void) {
    this.#tree = tree;
    const time = (this.#time = new TimeWindow(tree.length));
    const waterfall = (this.waterfall = new Waterfall(tree, time, (node) => {
      fill(this.#detail, ...spanDetail(node, tree));
      for (const jumper of [matches, errors, governed]) jumper.update();
      onSelect(node);
    }));
    const matches = (this.#matches = new Jumper("match", this.#field, waterfall).offer([]));
    const errors = new Jumper(
      "error",
      h("span", { class: "key" }, h("span", { class: "flag", "aria-hidden": true }, "!"), "Errors"),
      waterfall,
    );
    const governed = new Jumper(
      "governed span",
      h("span", { class: "key" }, h("i", { class: "marker" }), "Governed"),
      waterfall,
    );
    errors.offer(tree.nodes.filter(({ span }) => span?.error));
    governed.offer(tree.nodes.filter(({ governance }) => governance.length));
    const toolbar = h(
      "div",
      { class: "toolbar" },
      matches.element,
      errors.element,
      governed.element,
      h(
        "div",
        { class: "group far" },
        button("Collapse all", () => waterfall.collapseAll()),
        button("Expand all", () => waterfall.expandAll()),
      ),
      h(
        "div",
        { class: "group" },
        symbolButton("−", "Zoom out", () => this.#zoom(0.5)),
        symbolButton("+", "Zoom in", () => this.#zoom(2)),
        button("Fit", () => time.reset()),
      ),
    );
    const types = SPAN_TYPES.filter((type) => tree.nodes.some((node) => node.type === type));
    const legend = h(
      "div",
      { class: "legend" },
      ...types.map((type) => h("span", { class: `key ${type}` }, h("span", { class: "swatch" }), type)),
    );
    const chart = h(
      "div",
      { class: "chart" },
      h("div", { class: "head" }, legend, overview(tree, time)),
      waterfall.element,
    );
    this.element = h("div", { class: "explorer" }, toolbar, chart, this.#detail);
    this.keys = {
      "/": () => (this.#field.focus(), this.#field.select()),
      j: () => waterfall.move(1),
      k: () => waterfall.move(-1),
      n: () => matches.forward(),
      N: () => matches.back(),
      e: () => errors.forward(),
      E: () => errors.back(),
      g: () => governed.forward(),
      G: () => governed.back(),
      "[": () => waterfall.collapseAll(),
      "]": () => waterfall.expandAll(),
      "+": () => this.#zoom(2),
      "=": () => this.#zoom(2),
      "-": () => this.#zoom(0.5),
      z: () => waterfall.zoomTo(waterfall.selected),
      0: () => time.reset(),
      Escape: () => waterfall.focus(),
    };
    waterfall.element.addEventListener("keydown", (event) => this.#onTreeKey(event));
    this.#field.addEventListener("input", () => this.#find());
    this.#field.addEventListener("keydown", (event) => this.#onFieldKey(event));
  }

  /** Keeps the selected span in view, if it is there. */
  #zoom(factor: number): void {
    const { start, end } = this.waterfall.selected;
    const anchor = this.#time.share((start + end) / 2 - this.#tree.start);
    this.#time.zoom(factor, anchor >= 0 && anchor <= 1 ? anchor : 0.5);
  }

  #find(): void {
    const words = this.#field.value.toLowerCase().split(" ").filter(Boolean);
    const texts = (this.#texts ??= this.#tree.nodes.map(searchText));
    const found = words.length
      ? this.#tree.nodes.filter(({ index }) => words.every((word) => texts[index]!.includes(word)))
      : [];
    this.waterfall.mark(found);
    this.#matches.offer(found);
    if (!found.includes(this.waterfall.selected)) this.#matches.forward();
  }

  #onFieldKey(event: KeyboardEvent): void {
    if (event.key === "Escape") this.waterfall.focus();
    else if (event.key !== "Enter") return;
    else if (event.shiftKey) this.#matches.back();
    else this.#matches.forward();
    event.preventDefault();
  }

  /** These keys mean something else outside the tree, such as scrolling the details. */
  #onTreeKey(event: KeyboardEvent): void {
    const { waterfall } = this;
    const actions: Record<string, () => void> = {
      ArrowDown: () => waterfall.move(1),
      ArrowUp: () => waterfall.move(-1),
      PageDown: () => waterfall.move(waterfall.pageRows),
      PageUp: () => waterfall.move(-waterfall.pageRows),
      End: () => waterfall.move(Infinity),
      Home: () => waterfall.move(-Infinity),
      ArrowLeft: () => (event.shiftKey ? this.#time.pan(-PAN_SHARE) : waterfall.outwards()),
      ArrowRight: () => (event.shiftKey ? this.#time.pan(PAN_SHARE) : waterfall.inwards()),
      Enter: () => this.#detail.focus(),
    };
    const action = event.altKey || event.metaKey || event.ctrlKey ? undefined : actions[event.key];
    if (action) event.preventDefault();
    action?.();
  }
}
