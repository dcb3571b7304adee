import { z } from "zod";
import { checked, fetchParameters, type FetchParameters, limit, quarantineParameters } from "../query/parameters.js";
import type { FetchedRun, RunQueries } from "../query/run-queries.js";
import { statsParameters } from "../query/run-parameters.js";
import type { StoredStories } from "../query/stored-story.js";
import { explanationOf } from "./explanation.js";
import { search, searchSchema } from "./search.js";

/** Small enough for a model to read. */
const DEFAULT_SPANS = 50;
const DEFAULT_STATS_ROWS = 20;

const ID = z.string("must be text").describe("A trace id or a run id, or any part of one that fits no other run");

export interface Tool {
  description: string;
  schema: z.ZodObject;
  call(given: unknown, queries: RunQueries, stories: StoredStories): object | Promise<object>;
}

function tool<Schema extends z.ZodObject>(
  description: string,
  schema: Schema,
  answer: (parameters: z.output<Schema>, queries: RunQueries, stories: StoredStories) => object | Promise<object>,
): Tool {
  return { description, schema, call: (given, ...sources) => answer(checked(schema, given), ...sources) };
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
    "Find runs, newest first. A run that paused and was resumed is one run. The range defaults to the 24 hours before `until`, except for an id and for runs that are waiting or running. When nothing is found, newest_run_at says where to look.",
    searchSchema,
    search,
  ),
  explain_run: tool(
    "Start here for any one run. In a few KB: the call that made it fail, with its code, source line and timeout; failures that it recovered from; what it waits for or is in now; its slowest and costliest calls; and a line for each span of each segment.",
    z.strictObject({ id: ID, limit: limit(DEFAULT_SPANS).describe("How many ordinary spans get a line") }),
    ({ id, limit: maxSpans }, queries, stories) => explanationOf(stories, queries.resolve(id).run, maxSpans),
  ),
  trace_run: tool(
    "Every attribute and event of one segment's spans, in pages, at about 1 KB a span. Use it only when explain_run is not enough. Children come before their parents, and a run id gives the run's last segment.",
    fetchParameters.extend({
      trace_id: ID,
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
