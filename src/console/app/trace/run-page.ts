import type { Mapping, Mappings } from "../../../model/mappings.js";
import type { Span } from "../../../otlp/decode.js";
import { joinLateEnds } from "../../../otlp/late-ends.js";
import type { FetchedRun } from "../../../query/run-queries.js";
import { counted } from "../../../text.js";
import { ApiError, type Get } from "../api.js";
import { button, facts, fill, h, notice } from "../dom.js";
import { causeOf, duration, instant, number, outcomeBadge } from "../format.js";
import { Loader } from "../loader.js";
import { hashOf, runHash, type View } from "../view.js";
import { costText } from "./cost.js";
import { Explorer } from "./explorer.js";
import { isResume, pausedIdOf } from "./span-detail.js";
import { SpanTree } from "./span-tree.js";

/** One request of the user's reads this many spans, give or take a page. */
const SPANS_AT_ONCE = 100_000;
/** Browsers limit how often a page may rewrite its address. */
const ADDRESS_DELAY_MILLIS = 200;
/** How far before and after a run its other segments are sought, within the 31 days that a search may span. */
const SEGMENT_REACH_MILLIS = 15 * 86_400_000;

/** What has been read of a run. */
interface Loaded {
  spans: Span[];
  /** The last page. */
  run?: FetchedRun;
  mapping?: Mapping | undefined;
}

/** A resume is a trace of its own, with the same run id. */
function segmentsHash({ run_id: runId, started_at: startedAt }: FetchedRun): string {
  const bound = (sign: number): string =>
    new Date(Math.max(0, Date.parse(startedAt) + sign * SEGMENT_REACH_MILLIS)).toISOString();
  return hashOf("runs", { run_id: runId!, since: bound(-1), until: bound(1) });
}

function summary(run: FetchedRun, tree: SpanTree, spanCount: number): HTMLElement {
  const root = tree.roots.find(({ span }) => span)?.span;
  const resumed = root?.links.find(isResume);
  const waited = root?.attributes["touba.resume.waited_ms"];
  const wait = waited === undefined ? "" : `, paused for ${duration(Number(waited))}`;
  return facts("figures", [
    ["Started", instant(run.started_at)],
    ["Duration", duration(run.duration_ms)],
    ["Spans", number(spanCount)],
    ["Cost", costText(tree.nodes)],
    ["Level", run.trace.level],
    ["Resumes", resumed && h("a", { href: runHash(pausedIdOf(resumed)) }, `The segment before${wait}`)],
    [
      "Run id",
      run.run_id && h("a", { class: "mono", href: segmentsHash(run), title: "All segments of this run" }, run.run_id),
    ],
    ["Trace id", h("code", {}, run.trace_id)],
  ]);
}

export class RunPage implements View {
  readonly element: HTMLElement;
  readonly #traceId: string;
  readonly #loader = new Loader();
  readonly #header = h("header", { class: "stack" });
  readonly #body = h("div", { class: "body" });
  #title = "Run";
  #shown: { tree: SpanTree; explorer: Explorer } | undefined;
  #spanId: string | undefined;
  #addressTimer: number | undefined;

  constructor(traceId: string) {
    this.#traceId = traceId;
    this.element = h("section", { class: "run" }, this.#header, this.#loader.element, this.#body);
    this.#read({ spans: [] });
  }

  get keys(): View["keys"] {
    return this.#shown?.explorer.keys;
  }

  shown(parameters: URLSearchParams): void {
    this.#spanId = parameters.get("span") ?? this.#spanId;
    this.#loader.retryIfDenied();
    this.#settle();
  }

  /** Goes on from where `loaded` ends. If a page fails, the earlier ones are shown, marked as a part. */
  #read(loaded: Loaded): void {
    void this.#loader.start(async (get) => {
      const goal = loaded.spans.length + SPANS_AT_ONCE;
      let isStopped = false;
      const tally = h("span", { "aria-hidden": true });
      this.#loader.progress(
        "Loading…",
        tally,
        button("Stop", () => (isStopped = true)),
      );
      try {
        do {
          await this.#readPage(get, loaded);
          tally.textContent = counted(loaded.spans.length, "span");
        } while (loaded.run!.trace.next_cursor && loaded.spans.length < goal && !isStopped);
      } catch (error) {
        // Anything else means that a newer read has taken over.
        if (error instanceof ApiError && loaded.run) this.#show(loaded.run, loaded);
        throw error;
      }
      this.#show(loaded.run!, loaded);
    });
  }

  async #readPage(get: Get, loaded: Loaded): Promise<void> {
    const run = await get<FetchedRun>(`runs/${this.#traceId}`, { cursor: loaded.run?.trace.next_cursor ?? undefined });
    if (run.trace.level === "full")
      loaded.mapping ??= (await get<{ mappings: Mappings }>("mappings")).mappings[run.format];
    loaded.spans.push(...run.trace.spans);
    loaded.run = run;
  }

  #show(run: FetchedRun, loaded: Loaded): void {
    const { mapping } = loaded;
    // A late end may have come on a later page than its span.
    const spans = joinLateEnds(loaded.spans);
    const tree = new SpanTree(spans, mapping);
    this.#title = run.entry ?? "(no entry)";
    const refresh = button("Refresh", () => this.#read({ spans: [] }));
    const partial = `Only the first ${counted(spans.length, "span")} to end are loaded. Their parents, and the totals, may be incomplete.`;
    fill(
      this.#header,
      h(
        "div",
        { class: "heading" },
        h("h1", {}, this.#title),
        outcomeBadge(run),
        h("span", { class: "muted" }, causeOf(run)),
        refresh,
      ),
      summary(run, tree, spans.length),
      run.trace.next_cursor &&
        notice(
          "warn",
          partial,
          button("Load more", () => this.#read(loaded)),
        ),
      run.outcome.status === "running" &&
        notice("info", "This run is still going. Its spans arrive as they end: refresh to see more."),
    );
    this.#shown = spans.length
      ? { tree, explorer: new Explorer(tree, ({ id }) => this.#noteSelection(id)) }
      : undefined;
    fill(
      this.#body,
      this.#shown?.explorer.element ?? h("div", { class: "card empty" }, h("h2", {}, "No span has ended yet")),
    );
    if (this.element.isConnected) this.#settle();
  }

  #settle(): void {
    document.title = `${this.#title} · touba-otel`;
    if (!this.#shown) return;
    const { tree, explorer } = this.#shown;
    explorer.waterfall.restoreScroll();
    explorer.waterfall.select(tree.byId.get(this.#spanId ?? "") ?? tree.nodes[0]!);
    explorer.waterfall.focus();
  }

  #noteSelection(spanId: string): void {
    this.#spanId = spanId;
    const address = location.hash;
    clearTimeout(this.#addressTimer);
    this.#addressTimer = window.setTimeout(() => {
      if (location.hash === address) history.replaceState(null, "", runHash(this.#traceId, spanId));
    }, ADDRESS_DELAY_MILLIS);
  }
}
