// The runs that have paused and not been resumed. A resume can be read before its pause, since runs under way go ahead
// of history, so it leaves a row without a trace id for the pause to find.
import { PAUSE_REASONS, type Segment } from "../model/items.js";
import type { StateDatabase } from "./database.js";

/** Touba writes nothing for a run that nobody ever resumes, so a wait is forgotten after this. */
const MAX_WAIT_MILLIS = 30 * 86_400_000;
/** A resume may be dated by another machine's clock. One that is older still is another run's, with the same counter. */
const CLOCK_SKEW_MILLIS = 60_000;

export interface WaitingRuns {
  workflow: string | null;
  reason: string;
  count: number;
  /** When the first of them paused. */
  since: number;
}

function noteResume(db: StateDatabase, key: string, at: number): void {
  const sql = "DELETE FROM waits WHERE trace_id = (SELECT trace_id FROM waits WHERE key = ? AND at <= ?)";
  if (!db.run(sql, key, at + CLOCK_SKEW_MILLIS))
    db.run(
      "INSERT INTO waits (key, at) VALUES (?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at) WHERE trace_id IS NULL",
      key,
      at,
    );
}

/** A pause has several keys, and its resume names one. */
function notePause(
  db: StateDatabase,
  keys: string[],
  traceId: string,
  { entry, reason, end }: Segment["summary"],
): void {
  const sql = "DELETE FROM waits WHERE key = ? AND trace_id IS NULL AND at >= ?";
  if (keys.some((key) => db.run(sql, key, end - CLOCK_SKEW_MILLIS))) return;
  for (const key of keys) db.run("REPLACE INTO waits VALUES (?, ?, ?, ?, ?)", key, end, traceId, entry ?? null, reason);
}

/** Takes a segment at its first and its last publication. */
export function noteWaits(db: StateDatabase, { summary, resumes, pauses }: Segment, traceId: string): void {
  const isPause = pauses !== undefined && PAUSE_REASONS.has(summary.reason);
  if (resumes === undefined && !isPause) return;
  const oldest = Date.now() - MAX_WAIT_MILLIS;
  if (!summary.timed || summary.end < oldest) return;
  db.run("DELETE FROM waits WHERE at < ?", oldest);
  if (resumes !== undefined) noteResume(db, resumes, summary.start);
  if (isPause) notePause(db, pauses, traceId, summary);
}

export function waitingRuns(db: StateDatabase, limit: number): WaitingRuns[] {
  const sql = `SELECT workflow, reason, count(DISTINCT trace_id) AS count, min(at) AS since FROM waits
    WHERE trace_id IS NOT NULL AND at >= ? GROUP BY workflow, reason ORDER BY since LIMIT ?`;
  return db.all(sql, Date.now() - MAX_WAIT_MILLIS, limit);
}
