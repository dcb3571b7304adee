import type { Get } from "./api.js";
import { button, fill, h } from "./dom.js";
import { instant } from "./format.js";
import { Reading } from "./reading.js";
import type { View } from "./view.js";

/** A page that is read once, says when that was, and is read again on request. */
export class RefreshableView implements View {
  readonly element: HTMLElement;
  readonly #title: string;
  readonly #reading = new Reading();

  constructor(title: string, read: (get: Get, reading: Reading) => Promise<HTMLElement>) {
    const [readAt, content] = [h("span", { class: "muted" }), h("div")];
    const refresh = (): void =>
      void this.#reading.start(async (get) => {
        fill(content, await read(get, this.#reading));
        fill(readAt, "As of ", instant(new Date().toISOString()));
      });
    const heading = h("div", { class: "heading" }, h("h1", {}, title), readAt, button("Refresh", refresh));
    this.#title = title;
    this.element = h("section", { class: "page" }, heading, this.#reading.element, content);
    refresh();
  }

  shown(): void {
    document.title = `${this.#title} · touba-otel`;
    this.#reading.retryIfDenied();
  }
}
