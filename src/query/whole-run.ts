import { namesIn, type Run } from "../analysis/run.js";
import { instantOf } from "../text.js";
import type { WholeRun } from "./answers.js";

export function wholeRunOf(run: Run): WholeRun {
  const { traceId, runId, format, entry, version } = run.segments[0]!;
  const segments = run.segments.map(({ start, end, isTimed, ...segment }, nth) => ({
    trace_id: segment.traceId,
    started_at: instantOf(start),
    duration_ms: end - start,
    waited_ms: nth && isTimed ? Math.max(0, start - run.segments[nth - 1]!.end) : 0,
    status: segment.status,
    reason: segment.reason ?? null,
    error: segment.error ?? null,
  }));
  return {
    trace_id: traceId,
    run_id: runId ?? null,
    format,
    entry: entry ?? null,
    version: version ?? null,
    outcome: { ok: run.error === undefined, status: run.status, error: run.error ?? null },
    reason: run.reason ?? null,
    waiting_since: run.isWaiting ? instantOf(run.end) : null,
    started_at: instantOf(run.start),
    ended_at: instantOf(run.end),
    duration_ms: run.duration,
    timed: run.segments.every(({ isTimed }) => isTimed),
    waited_ms: segments.reduce((sum, { waited_ms: waited }) => sum + waited, 0),
    cost_micros: run.micros,
    cost_is_lower_bound: run.isLowerBound,
    agents: namesIn(run, "agent"),
    tools: namesIn(run, "tool"),
    models: namesIn(run, "model"),
    span_count: run.segments.reduce((sum, { spanCount }) => sum + spanCount, 0),
    segments,
  };
}
