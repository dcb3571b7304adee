import type { SearchPage } from "../../query/run-queries.js";
import type { Status } from "../../query/status.js";
import { counted } from "../../text.js";
import type { Get } from "./api.js";
import { button, fill, h, notice, percent, styled, table, tableRow } from "./dom.js";
import { causeOf, duration, instant, number, outcomeBadge } from "./format.js";
import { Loader } from "./loader.js";
import { argumentsOf, type Query, searchForm } from "./search-form.js";
import { hashOf, runHash, type View } from "./view.js";

type Found = SearchPage["runs"][number];

const PAGE_ROWS = "50";
const MAX_NAMES = 3;
const HEADINGS = ["Run", "Status", "Agents and tools", "Spans", "Duration", "Started"];

/** The 24 hours that end with an instant, in the whole seconds that the form shows. */
function dayUpTo(iso: string): Query {
  const until = 1000 * Math.ceil(Date.parse(iso) / 1000);
  return { since: new Date(until - 86_400_000).toISOString(), until: new Date(until).toISOString() };
}

export class SearchView implements View {
  readonly element: HTMLElement;
  readonly keys = {
    "/": (): void => this.#form.querySelector("input")!.focus(),
    j: (): void => this.#step(1),
    k: (): void => this.#step(-1),
    ArrowDown: (): void => this.#step(1),
    ArrowUp: (): void => this.#step(-1),
  };
  readonly #loader = new Loader();
  readonly #note = h("div");
  readonly #results = h("div", { class: "stack" });
  readonly #search: (hash: string) => void;
  #query: Query;
  #form: HTMLFormElement;
  #runs: Found[] = [];
  #opened: HTMLElement | undefined;

  /** `search` shows a link afresh. */
  constructor(query: Query, search: (hash: string) => void) {
    this.#query = query;
    this.#search = search;
    this.#form = this.#newForm();
    const heading = h("h1", { class: "unseen" }, "Runs");
    this.element = h(
      "section",
      { class: "page" },
      heading,
      this.#form,
      this.#note,
      this.#results,
      this.#loader.element,
    );
    void this.#loader.start((get) => this.#readFirst(get));
  }

  shown(): void {
    document.title = "Runs · touba-otel";
    this.#loader.retryIfDenied();
    this.#opened?.focus();
  }

  #newForm(): HTMLFormElement {
    return searchForm(this.#query, (query) => {
      // No run id that Touba makes has this shape.
      if (/^[0-9a-f]{32}$/i.test(query.run_id!)) location.hash = runHash(query.run_id!.toLowerCase());
      else this.#search(hashOf("runs", query));
    });
  }

  async #readFirst(get: Get): Promise<void> {
    const read = (): Promise<SearchPage> => get("runs", { ...argumentsOf(this.#query), limit: PAGE_ROWS });
    let page = await read();
    const { last, since, until } = this.#query;
    if (!page.runs.length && !page.next_cursor && !last && !since && !until) {
      const newest = (await get<Status>("status")).store.newest_run_at;
      if (newest && Date.parse(newest) < page.range.since_ms) {
        this.#query = { ...this.#query, ...dayUpTo(newest) };
        this.#form.replaceWith((this.#form = this.#newForm()));
        const words = "No run started in the last 24 hours, so these are the 24 hours up to the newest one, of ";
        fill(this.#note, notice("info", h("span", {}, words, instant(newest), ".")));
        page = await read();
      }
    }
    this.#add(page);
  }

  #add({ runs, range, next_cursor: cursor }: SearchPage): void {
    const before = this.#runs.length;
    this.#runs = [...this.#runs, ...runs];
    const longest = this.#runs.reduce((most, run) => Math.max(most, run.duration_ms), 1);
    const next = { ...argumentsOf(this.#query), since: range.since, until: range.until, limit: PAGE_ROWS };
    const readMore = (): void =>
      void this.#loader.start(async (get) => this.#add(await get("runs", { ...next, cursor: cursor! })));
    const count = h("strong", {}, counted(this.#runs.length, "run"), cursor && " so far");
    fill(
      this.#results,
      h("p", { class: "muted", role: "status" }, count, " from ", instant(range.since), " to ", instant(range.until)),
      this.#runs.length > 0 &&
        table("Runs", HEADINGS, h("tbody", {}, ...this.#runs.map((run) => this.#row(run, longest)))),
      !this.#runs.length && !cursor && nothingFound(),
      cursor && button("Load more", readMore),
    );
    if (before) this.#links()[before]?.focus();
  }

  #row(run: Found, longest: number): HTMLElement {
    const link = h("a", { class: "run-link", href: runHash(run.trace_id) }, run.entry ?? "(no entry)");
    link.addEventListener("click", () => (this.#opened = link));
    const chips = (type: string, names: string[]): HTMLElement[] => [
      ...names.slice(0, MAX_NAMES).map((name) => h("span", { class: `chip ${type}`, title: type }, name)),
      ...(names.length > MAX_NAMES ? [h("span", { class: `chip ${type}` }, `+${names.length - MAX_NAMES}`)] : []),
    ];
    return tableRow(
      h("div", {}, link, h("div", { class: "aside mono" }, run.run_id ?? run.trace_id)),
      h("div", {}, outcomeBadge(run), h("div", { class: "aside" }, causeOf(run))),
      h("div", { class: "chips" }, ...chips("agent", run.agents), ...chips("tool", run.tools)),
      number(run.span_count),
      styled(h("div", { class: "meter" }, duration(run.duration_ms)), {
        "--share": percent(run.duration_ms / longest),
      }),
      instant(run.started_at),
    );
  }

  #links(): HTMLElement[] {
    return [...this.#results.querySelectorAll<HTMLElement>(".run-link")];
  }

  #step(by: number): void {
    const links = this.#links();
    links[Math.max(0, links.indexOf(document.activeElement as HTMLElement) + by)]?.focus();
  }
}

function nothingFound(): HTMLElement {
  return h(
    "div",
    { class: "card empty" },
    h("h2", {}, "No retained run matches"),
    h(
      "p",
      {},
      "Names must match exactly. A run that was refused is in the ",
      h("a", { href: "#/quarantine" }, "quarantine"),
      ", and ",
      h("a", { href: "#/status" }, "Delivery"),
      " shows what is watched and how long runs are kept.",
    ),
  );
}
