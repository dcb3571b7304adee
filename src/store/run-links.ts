// Joins retained segments into runs. A segment's `run_key` is the lowest id in its run, and is null in
// the one that has that id. So no new segment can be given a key that is still in use.
import type { Segment } from "../model/items.js";
import { canFollow, isRetry, uniqueIdOf } from "../model/resumes.js";
import type { StateDatabase } from "./database.js";
import { keyOfTrace } from "./rollups.js";

interface Attempt {
  traceId: string;
  start: number;
  status: string;
}

const ATTEMPTS = "SELECT trace_id AS traceId, started_at AS start, status FROM";

/** It does nothing unless both are retained. */
export function joinRuns(db: StateDatabase, traceId: string, otherTraceId: string): void {
  const [a, b] = [keyOfTrace(db, traceId), keyOfTrace(db, otherTraceId)];
  if (a === undefined || b === undefined || a === b) return;
  const [key, old] = [Math.min(a, b), Math.max(a, b)];
  db.run("UPDATE retained SET run_key = ? WHERE id = ? OR run_key = ?", key, old, old);
}

/** A pause remembers this itself, because its resume may be evicted first, or never be retained. */
export function markResumed(db: StateDatabase, traceId: string): void {
  db.run("UPDATE retained SET is_resumed = 1 WHERE id = (SELECT id FROM runs WHERE trace_id = ?)", traceId);
}

/** For a resume that finds no waiting pause: another attempt at the same pause, or the segment whose crash it recovers from. */
export function otherAttempt(db: StateDatabase, { resumes, summary }: Segment, traceId: string): string | undefined {
  const runId = uniqueIdOf(summary.runId);
  const own = { start: summary.start, status: summary.status, isTimed: summary.timed };
  const pause = db.get<{ traceId: string; end: number }>(
    "SELECT trace_id AS traceId, ended_at AS end FROM pauses WHERE key = ? AND trace_id <> ?",
    resumes,
    traceId,
  );
  if (pause && runId !== undefined) return pause.traceId;
  const tried = db.get<Attempt>(
    `${ATTEMPTS} runs JOIN retained USING (id) WHERE trace_id <> @traceId AND id IN (
       SELECT id FROM waits JOIN runs USING (trace_id) WHERE key = @resumes AND NOT is_pause
       UNION ALL SELECT id FROM retained WHERE run_key = @key UNION ALL SELECT @key)
     AND trace_id IS NOT @pause ORDER BY abs(started_at - @start) LIMIT 1`,
    {
      traceId,
      resumes,
      start: own.start,
      pause: pause?.traceId ?? null,
      key: (pause && canFollow(pause.end, own) ? keyOfTrace(db, pause.traceId) : undefined) ?? null,
    },
  );
  if (tried && (runId !== undefined || isRetry(own, tried))) return tried.traceId;
  if (runId === undefined) return undefined;
  return db.get<Attempt>(
    `${ATTEMPTS} runs INDEXED BY runs_open CROSS JOIN retained USING (id)
       WHERE open_spans IS NOT NULL AND run_id = @runId AND trace_id <> @traceId
     UNION ALL ${ATTEMPTS} retained INDEXED BY retained_incomplete CROSS JOIN runs USING (id)
       WHERE status = 'incomplete' AND run_id = @runId AND trace_id <> @traceId`,
    { runId, traceId },
  )?.traceId;
}

/** For a segment that was sent earlier and is retained only now. Its pause and its resume were matched back then. */
export function joinCopy(db: StateDatabase, { resumes }: Segment, traceId: string): void {
  if (!db.value("SELECT 1 FROM waits WHERE trace_id = ? AND is_pause", traceId)) markResumed(db, traceId);
  const pause = db.value<string>("SELECT trace_id FROM pauses WHERE key = ?", resumes ?? null);
  if (pause !== undefined) joinRuns(db, pause, traceId);
}
