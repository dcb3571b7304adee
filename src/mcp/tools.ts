import { z } from "zod";
import {
  checked,
  fetchParameters,
  type FetchParameters,
  limit,
  quarantineParameters,
  searchParameters,
} from "../query/parameters.js";
import type { FetchedRun, RunQueries } from "../query/run-queries.js";
import { statsParameters } from "../query/run-parameters.js";
import { newestRunAt } from "../query/status.js";
import type { Store } from "../store/store.js";

/** Small enough for a model to read. */
const DEFAULT_SPANS = 50;
const DEFAULT_STATS_ROWS = 20;

export interface Tool {
  description: string;
  schema: z.ZodObject;
  call(given: unknown, queries: RunQueries, store: Store): object;
}

function tool<Schema extends z.ZodObject>(
  description: string,
  schema: Schema,
  answer: (parameters: z.output<Schema>, queries: RunQueries, store: Store) => object,
): Tool {
  return { description, schema, call: (given, queries, store) => answer(checked(schema, given), queries, store) };
}

/** Reads on until a page holds a span in error. This is not the daemon's thread, so export does not wait for it. */
function nextErrors(queries: RunQueries, traceId: string, parameters: FetchParameters): FetchedRun {
  for (let { cursor } = parameters; ;) {
    const run = queries.fetch(traceId, { ...parameters, cursor });
    const spans = run.trace.spans.filter(({ error }) => error !== null);
    if (spans.length || !run.trace.next_cursor) return { ...run, trace: { ...run.trace, spans } };
    cursor = fetchParameters.shape.cursor.parse(run.trace.next_cursor);
  }
}

export const TOOLS: Record<string, Tool> = {
  search_runs: tool(
    "Find runs, newest first. The range defaults to the 24 hours before `until` and spans at most 31 days. When nothing is found, newest_run_at says where to look.",
    searchParameters.omit({ since_ms: true, until_ms: true }),
    (parameters, queries, store) => {
      const page = queries.search(parameters);
      return page.runs.length ? page : { ...page, newest_run_at: newestRunAt(store) };
    },
  ),
  trace_run: tool(
    "Fetch one run's outcome and spans, in pages. Children come before their parents.",
    fetchParameters.extend({
      trace_id: z.string("must be text").describe("32 hex digits, from search_runs; not the run id"),
      only_errors: z
        .boolean("must be true or false")
        .optional()
        .describe("Skip to the spans in error, and give only those"),
      limit: limit(DEFAULT_SPANS),
    }),
    ({ trace_id: traceId, only_errors: onlyErrors, ...parameters }, queries) =>
      onlyErrors ? nextErrors(queries, traceId, parameters) : queries.fetch(traceId, parameters),
  ),
  run_stats: tool(
    "Counts, errors, latency and cost of the retained runs, by entry, agent, tool, model or version. With compare, sets two versions side by side and marks what is more than chance.",
    statsParameters.extend({ limit: limit(DEFAULT_STATS_ROWS) }),
    (parameters, queries) => queries.stats(parameters),
  ),
  read_quarantine: tool(
    "List the runs that were refused, and so never reached the backend, with the rule that each broke.",
    quarantineParameters,
    (parameters, queries) => queries.quarantine(parameters),
  ),
};
