// `search_runs`: the search for whole runs, with a default range that keeps an answer to the point.
import { z } from "zod";
import { shortVersion } from "../analysis/comparison.js";
import type { WholeRun } from "../query/answers.js";
import { filter } from "../query/parameters.js";
import { runsParameters } from "../query/run-parameters.js";
import type { RunQueries } from "../query/run-queries.js";

const DAY_MILLIS = 86_400_000;
/** A run in one of these states matters however long ago it began. */
const UNFINISHED = /^(?:waiting|running|\w+_pending)$/i;

export const searchSchema = runsParameters.extend({ run_id: filter("The exact run id. For a part of one, use id") });

const millisOf = (instant: string | null): number | null => (instant === null ? null : Date.parse(instant));

/** Leaves out what would say nothing, since a model pays for each word. */
function rowOf({ segments, waiting_since: waitingSince, waited_ms: waited, version, timed, ...run }: WholeRun): object {
  return {
    ...run,
    // `trace_run` reads one segment, and a run's outcome and errors are in its last.
    trace_id: segments.at(-1)!.trace_id,
    version: version && shortVersion(version),
    ...(!timed && { timed }),
    ...(waitingSince && { waiting_since: waitingSince }),
    ...(segments.length > 1 && { waited_ms: waited, segments: segments.map(({ trace_id: traceId }) => traceId) }),
  };
}

export function search({ run_id: runId, ...given }: z.output<typeof searchSchema>, queries: RunQueries): object {
  const isUnfinished = UNFINISHED.test(given.status ?? "");
  const isRanged = (given.since ?? given.last) !== undefined || isUnfinished;
  const until = given.until ?? (isUnfinished || given.since! > Date.now() ? undefined : Date.now());
  const page = queries.runs({ ...given, until, id: runId || given.id, ...(!isRanged && { last: DAY_MILLIS }) });
  const runs = page.runs.filter((run) => !runId || run.run_id === runId);
  return {
    ...page,
    runs: runs.map(rowOf),
    ...(runId && !runs.length && { total: 0, next_cursor: null }),
    range: { ...page.range, since_ms: millisOf(page.range.since), until_ms: millisOf(page.range.until) },
  };
}
