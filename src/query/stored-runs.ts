// Whole runs, from the rows of their retained segments.
import { figuresIn, type Run, runOf, type SegmentFacts } from "../analysis/run.js";
import { isUnexpired, type Moment, namesListed } from "../store/retained-runs.js";
import type { SegmentRow } from "../store/rollups.js";

export interface StoredRun extends Run {
  key: number;
  /** When the last of its segments expires. */
  expiresAt: number;
}

function factsOf(row: SegmentRow): SegmentFacts {
  const [
    ,
    ,
    traceId,
    format,
    runId,
    entry,
    status,
    reason,
    error,
    start,
    end,
    spanCount,
    isResumed,
    agents,
    tools,
    figures,
  ] = row;
  const described = { figures: figures ?? undefined, agents: namesListed(agents), tools: namesListed(tools) };
  const { version, firstIndex, isTimed, calls } = figuresIn(described);
  return {
    traceId,
    format,
    runId: runId ?? undefined,
    entry: entry ?? undefined,
    version,
    status,
    reason: reason ?? undefined,
    error: error ?? undefined,
    start,
    end,
    firstIndex,
    isTimed,
    calls,
    spanCount,
    isResumed: isResumed === 1,
  };
}

/** The rows must be in the order of their keys. Given a moment, it leaves out the segments that have expired by then. */
export function* storedRunsOf(rows: Iterable<SegmentRow>, moment?: Moment): Generator<StoredRun> {
  let [key, expiresAt, segments] = [0, 0, [] as SegmentFacts[]];
  const run = (): StoredRun => Object.assign(runOf(segments), { key, expiresAt });
  for (const row of rows) {
    if (moment && !isUnexpired(row[1], moment)) continue;
    if (segments.length && row[0] !== key) {
      yield run();
      segments = [];
    }
    key = row[0];
    expiresAt = segments.length ? Math.max(expiresAt, row[1]) : row[1];
    segments.push(factsOf(row));
  }
  if (segments.length) yield run();
}
