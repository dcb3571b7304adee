import type { Get } from "./api.js";
import { button, fill, h } from "./dom.js";
import { instant } from "./format.js";
import { Loader } from "./loader.js";
import type { View } from "./view.js";

/** A page that is read, says when that was, and is read again on request and when it is shown again. */
export class RefreshableView implements View {
  readonly element: HTMLElement;
  readonly #title: string;
  readonly #refresh: () => void;
  readonly #loader = new Loader();

  constructor(title: string, read: (get: Get, loader: Loader) => Promise<HTMLElement>) {
    const [readAt, content] = [h("span", { class: "muted" }), h("div")];
    const refresh = (this.#refresh = (): void =>
      void this.#loader.start(async (get) => {
        // What was true before must not stand beside a daemon that no longer answers.
        fill(content);
        fill(readAt);
        fill(content, await read(get, this.#loader));
        fill(readAt, "As of ", instant(new Date().toISOString()));
      }));
    const heading = h("div", { class: "heading" }, h("h1", {}, title), readAt, button("Refresh", refresh));
    this.#title = title;
    this.element = h("section", { class: "page" }, heading, this.#loader.element, content);
  }

  shown(): void {
    document.title = `${this.#title} · touba-otel`;
    this.#refresh();
  }
}
