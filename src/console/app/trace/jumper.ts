import { h, symbolButton } from "../dom.js";
import { number } from "../format.js";
import type { SpanNode } from "./span-tree.js";
import type { Waterfall } from "./waterfall.js";

/** Steps through some of a run's spans, such as its errors, from wherever the selection is. */
export class Jumper {
  readonly element: HTMLElement;
  readonly #waterfall: Waterfall;
  readonly #tally = h("span", { class: "tally" });
  #nodes: SpanNode[] = [];

  constructor(noun: string, label: Node, waterfall: Waterfall) {
    this.#waterfall = waterfall;
    const steps = [
      symbolButton("↑", `Previous ${noun}`, () => this.back()),
      symbolButton("↓", `Next ${noun}`, () => this.forward()),
    ];
    this.element = h("div", { class: "group", role: "group", "aria-label": noun }, label, this.#tally, ...steps);
  }

  /** In the order of the tree. */
  offer(nodes: SpanNode[]): this {
    this.#nodes = nodes;
    for (const step of this.element.querySelectorAll("button")) step.disabled = !nodes.length;
    this.update();
    return this;
  }

  update(): void {
    const place = this.#nodes.indexOf(this.#waterfall.selected) + 1;
    this.#tally.textContent = `${place ? `${number(place)} of ` : ""}${number(this.#nodes.length)}`;
  }

  forward(): void {
    this.#go(this.#nodes.find(({ index }) => index > this.#waterfall.selected.index) ?? this.#nodes[0]);
  }

  back(): void {
    this.#go(this.#nodes.findLast(({ index }) => index < this.#waterfall.selected.index) ?? this.#nodes.at(-1));
  }

  #go(node: SpanNode | undefined): void {
    if (node) this.#waterfall.select(node);
  }
}
