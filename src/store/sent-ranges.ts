// A destination keeps its place in the log when its URL changes. These ranges say which spans went to which URL.
import type { StateDatabase } from "./database.js";

/** Numbers of spans in the log, or bytes in a chunk: from the first, up to but not including the second. */
export type Range = [first: number, end: number];

/** Retained runs that went to a destination's earlier target, and not to its present one. */
export interface Elsewhere {
  runs: number;
  target: string;
  /** When the first of them ended. */
  since: number;
}

const PRESENT_TARGET = "(SELECT target FROM destinations WHERE name = @name)";
const WENT_ELSEWHERE = `destination = @name AND target <> ${PRESENT_TARGET}`;

const rangesOf = (db: StateDatabase, sql: string, name: string): Range[] =>
  db.all<{ first: number; end: number }>(sql, { name }).map(({ first, end }) => [first, end]);

/** The spans behind a destination's cursor that it has refused, and so has not been sent. */
export function heldRanges(db: StateDatabase, name: string): Range[] {
  const sql = `SELECT first_span AS first, first_span + span_count AS "end" FROM parked
    WHERE destination = @name AND first_span IS NOT NULL ORDER BY first_span`;
  return rangesOf(db, sql, name);
}

export const rangesElsewhere = (db: StateDatabase, name: string): Range[] =>
  rangesOf(db, `SELECT first_span AS first, end_span AS "end" FROM sent_ranges WHERE ${WENT_ELSEWHERE}`, name);

/** Call before a destination's target changes. What it holds has not been sent, and will go to the new one. */
export function noteMove(db: StateDatabase, name: string, target: string): void {
  const sql = "SELECT target, target_since AS since, next_span AS next FROM destinations WHERE name = ?";
  const old = db.get<{ target: string; since: number; next: number }>(sql, name)!;
  if (old.target === target) return;
  const note = (to: string, first: number, end: number): void =>
    void (first < end && db.run("INSERT INTO sent_ranges VALUES (?, ?, ?, ?)", name, to, first, end));
  let from = old.since;
  for (const [first, end] of heldRanges(db, name).filter(([first]) => first >= old.since)) {
    note(old.target, from, first);
    note(target, first, end);
    from = end;
  }
  note(old.target, from, old.next);
  db.run("UPDATE destinations SET target_since = next_span WHERE name = ?", name);
}

/** A resend has made the log, from this span on, owed to the present target. */
export function noteResend(db: StateDatabase, name: string, from: number): void {
  const later = `${WENT_ELSEWHERE} AND end_span > @from`;
  db.transaction(() => {
    db.run(
      `INSERT INTO sent_ranges SELECT @name, ${PRESENT_TARGET}, max(first_span, @from), end_span FROM sent_ranges WHERE ${later}`,
      { name, from },
    );
    db.run(`UPDATE sent_ranges SET end_span = @from WHERE ${later}`, { name, from });
    db.run("DELETE FROM sent_ranges WHERE end_span <= first_span");
  });
}

/** Undefined if there are none. */
export function runsElsewhere(db: StateDatabase, name: string, now: number): Elsewhere | undefined {
  const sql = `SELECT count(DISTINCT run) AS runs, max(sent.target) AS target, min(ended_at) AS since
    FROM destinations JOIN sent_ranges AS sent ON destination = name AND sent.target <> destinations.target
    JOIN chunks ON chunks.id < end_span AND chunks.id + chunks.span_count > first_span
    JOIN parts ON parts.chunk = chunks.id JOIN retained ON retained.id = run
    WHERE name = ? AND retained.expires_at > ?`;
  const found = db.get<Elsewhere>(sql, name, now)!;
  return found.runs ? found : undefined;
}
