// The runs that have paused and not been resumed. A resume can be read before its pause, since runs under way go ahead
// of history, so it leaves a row of its own for the pause to find. When the two meet, their rows go and their runs are joined.
import { dirname } from "node:path";
import { PAUSE_REASONS, type Segment } from "../model/items.js";
import { CLOCK_SKEW_MILLIS, uniqueIdOf } from "../model/resumes.js";
import type { StateDatabase } from "./database.js";
import { joinRuns, markResumed, otherAttempt } from "./run-links.js";

/** Touba writes nothing for a run that nobody ever resumes, so a wait is forgotten after this. */
const MAX_WAIT_MILLIS = 30 * 86_400_000;

export interface WaitingRuns {
  workflow: string | null;
  reason: string;
  count: number;
  /** When the first of them paused. */
  since: number;
}

interface End {
  key: string;
  trace_id: string;
}

const INSERT = "INSERT OR IGNORE INTO waits VALUES (?, ?, ?, ?, ?, ?, ?)";

/** Runs with a counter for their id can pause alike. The likeliest is in the same folder, and the nearest in time. */
const OTHER_END = `SELECT key, trace_id FROM waits WHERE key = @key AND is_pause = @isPause AND trace_id <> @traceId
  AND @sign * (@at - at) >= -@skew ORDER BY folder = @folder DESC, @sign * (@at - at) >= 0 DESC, abs(@at - at) LIMIT 1`;

/** One segment, at a commit. */
class Waits {
  readonly #db: StateDatabase;
  readonly #segment: Segment;
  readonly #traceId: string;
  readonly #folder: string;
  /** Stands in for a key when the segment between two others is missing. */
  readonly #runId: string | undefined;

  constructor(db: StateDatabase, segment: Segment, traceId: string, source: string) {
    this.#db = db;
    this.#segment = segment;
    this.#traceId = traceId;
    this.#folder = dirname(source);
    this.#runId = uniqueIdOf(segment.summary.runId);
  }

  noteResume(key: string): void {
    const [db, traceId, { start }] = [this.#db, this.#traceId, this.#segment.summary];
    const own = this.#find(key, true, start);
    const attempt = own ? undefined : otherAttempt(db, this.#segment, traceId);
    const pause = own ?? (attempt === undefined ? this.#find(this.#runId, true, start) : undefined);
    if (pause) {
      db.run("DELETE FROM waits WHERE trace_id = ? AND is_pause", pause.trace_id);
      markResumed(db, pause.trace_id);
    }
    const before = pause?.trace_id ?? attempt;
    if (before !== undefined) joinRuns(db, before, traceId);
    // Its own pause may yet come.
    if (before === undefined) this.#leave([key, this.#runId], false, start);
    else if (!own && this.#runId !== undefined) this.#leave([key], false, start);
  }

  /** A pause has several keys, and its resume names one. */
  notePause(keys: string[]): void {
    const [db, traceId, { end }] = [this.#db, this.#traceId, this.#segment.summary];
    let resume: End | undefined;
    for (const key of [...keys, this.#runId]) if ((resume = this.#find(key, false, end))) break;
    if (!resume) return this.#leave([...keys, this.#runId], true, end);
    const sql = "DELETE FROM waits WHERE trace_id = ? AND NOT is_pause AND key IN (?, ?)";
    db.run(sql, resume.trace_id, resume.key, this.#runId ?? null);
    joinRuns(db, traceId, resume.trace_id);
    markResumed(db, traceId);
  }

  /** An open segment may have crashed, and its recovery may have been read first. */
  noteOpen(): void {
    const recovery = this.#find(this.#runId, false, this.#segment.summary.start);
    if (recovery) joinRuns(this.#db, this.#traceId, recovery.trace_id);
  }

  #find(key: string | undefined, isPause: boolean, at: number): End | undefined {
    if (key === undefined) return undefined;
    // Every segment of the run has its id, so there only the order in time tells which follows which.
    const skew = key === this.#runId ? 0 : this.#segment.summary.timed ? CLOCK_SKEW_MILLIS : Infinity;
    const [traceId, folder, sign] = [this.#traceId, this.#folder, isPause ? 1 : -1];
    return this.#db.get(OTHER_END, { key, isPause: Number(isPause), traceId, folder, at, sign, skew });
  }

  #leave(keys: (string | undefined)[], isPause: boolean, at: number): void {
    const { entry, reason, timed } = this.#segment.summary;
    // A wait without a true time is not among the metrics.
    const labels = isPause && timed ? [entry ?? null, reason] : [null, null];
    for (const key of keys)
      if (key !== undefined) this.#db.run(INSERT, key, this.#traceId, Number(isPause), at, this.#folder, ...labels);
  }
}

/** Takes a segment at each publication. `before` is how far it had been read, and whether it had its outcome. */
export function noteWaits(
  db: StateDatabase,
  segment: Segment,
  traceId: string,
  source: string,
  before: { position: number; hadOutcome: boolean },
): void {
  const { resumes, resumesAt = 0, pauses, summary } = segment;
  const isNewResume = resumes !== undefined && before.position <= resumesAt;
  const isNewPause = pauses !== undefined && PAUSE_REASONS.has(summary.reason) && !before.hadOutcome;
  const isNewlyOpen = summary.status === "running" && !before.position;
  if (!isNewResume && !isNewPause && !isNewlyOpen) return;
  const waits = new Waits(db, segment, traceId, source);
  if (isNewResume) waits.noteResume(resumes);
  if (isNewPause) waits.notePause(pauses);
  if (isNewlyOpen) waits.noteOpen();
}

export function forgetOldWaits(db: StateDatabase): void {
  const sql = `DELETE FROM waits WHERE at < ?
    AND NOT EXISTS (SELECT 1 FROM runs JOIN retained USING (id) WHERE runs.trace_id = waits.trace_id)`;
  db.run(sql, Date.now() - MAX_WAIT_MILLIS);
}

export function waitingRuns(db: StateDatabase, limit: number): WaitingRuns[] {
  const sql = `SELECT workflow, reason, count(DISTINCT trace_id) AS count, min(at) AS since FROM waits
    WHERE reason IS NOT NULL AND at >= ? GROUP BY workflow, reason ORDER BY since LIMIT ?`;
  return db.all(sql, Date.now() - MAX_WAIT_MILLIS, limit);
}
