// Whole runs, from the rows of their retained segments.
import { figuresIn, type Run, runOf, type SegmentFacts } from "../analysis/run.js";
import type { SegmentRow } from "../store/rollups.js";

export interface StoredRun extends Run {
  key: number;
  /** When its last segment does. */
  expiresAt: number;
}

const namesIn = (list: string): string[] => list.split(" ").filter(Boolean);

function factsOf(row: SegmentRow): SegmentFacts {
  const described = { figures: row.figures ?? undefined, agents: namesIn(row.agents), tools: namesIn(row.tools) };
  const { version, firstIndex, isTimed, calls } = figuresIn(described);
  return {
    traceId: row.trace_id,
    format: row.format,
    runId: row.run_id ?? undefined,
    entry: row.entry ?? undefined,
    version,
    status: row.status,
    reason: row.reason ?? undefined,
    error: row.error ?? undefined,
    start: row.started_at,
    end: row.ended_at,
    firstIndex,
    isTimed,
    calls,
    spanCount: row.span_count,
    isResumed: row.is_resumed === 1,
  };
}

/** In the order of their keys. */
export function storedRunsOf(rows: SegmentRow[]): StoredRun[] {
  const runs: StoredRun[] = [];
  rows.sort((a, b) => a.key - b.key);
  for (let at = 0; at < rows.length;) {
    const { key } = rows[at]!;
    const segments: SegmentFacts[] = [];
    let expiresAt = 0;
    for (let row; (row = rows[at]) && row.key === key; at++) {
      segments.push(factsOf(row));
      expiresAt = Math.max(expiresAt, row.expires_at);
    }
    runs.push(Object.assign(runOf(segments), { key, expiresAt }));
  }
  return runs;
}
