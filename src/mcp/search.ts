// `search_runs`: the search for whole runs, with a default range that keeps an answer to the point.
import { z } from "zod";
import { filter } from "../query/parameters.js";
import { runsParameters } from "../query/run-parameters.js";
import type { RunQueries } from "../query/run-queries.js";

const DAY_MILLIS = 86_400_000;
/** A run in one of these states matters however long ago it began. */
const UNFINISHED = /^(?:waiting|running|\w+_pending)$/i;

export const searchSchema = runsParameters.extend({ run_id: filter("The exact run id") });

const millisOf = (instant: string | null): number | null => (instant === null ? null : Date.parse(instant));

export function search({ run_id: runId, ...given }: z.output<typeof searchSchema>, queries: RunQueries): object {
  const isRanged = (given.since ?? given.last) !== undefined || UNFINISHED.test(given.status ?? "");
  const until = given.until ?? (given.since! > Date.now() ? undefined : Date.now());
  const page = queries.runs({ ...given, until, id: runId || given.id, ...(!isRanged && { last: DAY_MILLIS }) });
  const runs = page.runs.filter((run) => !runId || run.run_id === runId);
  return {
    ...page,
    // `trace_run` reads one segment, and a run's outcome and errors are in its last.
    runs: runs.map((run) => ({ ...run, trace_id: run.segments.at(-1)!.trace_id })),
    ...(runId && !runs.length && { total: 0, next_cursor: null }),
    range: { ...page.range, since_ms: millisOf(page.range.since), until_ms: millisOf(page.range.until) },
  };
}
