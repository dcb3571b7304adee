import { KIB } from "../limits.js";
import type { Mappings } from "../model/mappings.js";
import type { QuarantineEntry } from "../store/quarantine.js";
import {
  type Moment,
  namesListed,
  readRun,
  type RetainedRun,
  searchRuns,
  type SpanRange,
} from "../store/retained-runs.js";
import type { Store } from "../store/store.js";
import { invalidRequest, runNotFound } from "./errors.js";
import type { FetchParameters, QuarantineParameters, SearchParameters } from "./parameters.js";
import { RunFigures } from "./run-figures.js";
import { type Page, runView, type RunView, traceView, type TraceView } from "./run-view.js";

const PAGE_BYTES = 512 * KIB;
const DAY_MILLIS = 86_400_000;
const MAX_RANGE_DAYS = 31;

export type FetchedRun = RunView & { trace: TraceView };

export interface SearchPage {
  /** Newest first. */
  runs: (RunView & { span_count: number })[];
  range: { since: string; until: string; since_ms: number; until_ms: number };
  limit: number;
  next_cursor: string | null;
}

export interface QuarantinePage {
  entries: QuarantineEntry[];
  total: number;
  next_cursor: string | null;
}

interface Context {
  mappings(): Mappings;
  moment(): Moment;
}

function viewOf(row: RetainedRun): RunView {
  return runView(row.trace_id, row.format, {
    runId: row.run_id ?? undefined,
    entry: row.entry ?? undefined,
    status: row.status,
    reason: row.reason ?? undefined,
    error: row.error ?? undefined,
    start: row.started_at,
    end: row.ended_at,
    agents: namesListed(row.agents),
    tools: namesListed(row.tools),
  });
}

/** What the HTTP API, the console and MCP can ask about stored runs. `parameters.ts` checks the arguments. */
export class RunQueries extends RunFigures {
  readonly #store: Store;
  readonly #context: Context;

  constructor(store: Store, context: Context) {
    super(store, context.moment);
    this.#store = store;
    this.#context = context;
  }

  /** Lists segments, where `runs` lists whole runs. */
  search(parameters: SearchParameters): SearchPage {
    const { limit, cursor: before, run_id, entry, agent, tool, status } = parameters;
    const until = parameters.until ?? parameters.until_ms ?? Date.now();
    const since = parameters.since ?? parameters.since_ms ?? until - DAY_MILLIS;
    if (since > until) throw invalidRequest("The start of the range is later than its end.");
    if (until - since > MAX_RANGE_DAYS * DAY_MILLIS)
      throw invalidRequest(`This search covers at most ${MAX_RANGE_DAYS} days. /v1/search has no such bound.`);
    const filters = { run_id, entry, agent, tool, status };
    const { runs, next } = searchRuns(this.#store, this.#context.moment(), { since, until, filters, before, limit });
    return {
      runs: runs.map((run) => ({ ...viewOf(run), span_count: run.span_count })),
      range: {
        since: new Date(since).toISOString(),
        until: new Date(until).toISOString(),
        since_ms: since,
        until_ms: until,
      },
      limit,
      next_cursor: next?.join("_") ?? null,
    };
  }

  /** One segment, at the lower of the level asked for and the level recorded. */
  fetch(id: string, { trace_level: asked, cursor, limit }: FetchParameters): FetchedRun {
    const range = { from: cursor, maxSpans: limit, maxBytes: PAGE_BYTES };
    const found = this.#read(id.toLowerCase(), range) ?? this.#read(this.resolve(id).traceId, range);
    if (!found) throw runNotFound();
    const { view, page } = found;
    return { ...view, trace: traceView(page, asked, this.#context.mappings()[view.format]!, cursor?.slice(2)) };
  }

  /** A retained run, with as many of its first spans as fit. */
  beginning(traceId: string, maxBytes: number): { view: RunView; page: Page } | undefined {
    return this.#read(traceId, { from: undefined, maxSpans: Infinity, maxBytes });
  }

  quarantine({ limit, cursor }: QuarantineParameters): QuarantinePage {
    const { quarantine } = this.#store;
    const entries = quarantine.list(limit + 1, cursor?.[0]);
    return {
      entries: entries.slice(0, limit),
      total: quarantine.count(),
      next_cursor: entries.length > limit ? String(entries[limit - 1]!.id) : null,
    };
  }

  #read(traceId: string, range: SpanRange): { view: RunView; page: Page } | undefined {
    const found = readRun(this.#store, this.#context.moment(), traceId, range);
    return found && { view: viewOf(found.run), page: { block: found.block, level: found.run.level, next: found.next } };
  }
}
