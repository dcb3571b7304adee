import type { Gap } from "../model/ledger.js";
import { UNKNOWN_JOURNAL } from "../model/verdicts.js";
import type { StateDatabase } from "./database.js";

/** Spans or segments that are known to be lost. `subject` is a destination's name, or a journal's path. */
export interface Loss {
  code: "SpansRejected" | "SegmentsVanished" | "JournalMovedUnread";
  subject: string;
  count: number;
  /** The backend's latest reason, if it gave one. */
  reason: string;
  last_at: string;
}

const GAP_COLUMNS = "journal, below, below_id, above, above_id";
const valuesOf = ({ journal, below, above }: Gap): unknown[] => [journal, below.rowid, below.id, above.rowid, above.id];
const sizeOf = ({ below, above }: Gap): number => above.rowid - below.rowid - 1;

/** What is known to be lost. It is a problem, across restarts, until an operator acknowledges it. */
export class Losses {
  readonly #db: StateDatabase;

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  rejected(destination: string, count: number, reason: string): void {
    this.#add("SpansRejected", destination, "", count, reason);
  }

  vanished(journal: string, segmentId: string): void {
    if (!this.#db.value("SELECT 1 FROM losses WHERE segment_id = ?", segmentId))
      this.#add("SegmentsVanished", journal, segmentId, 1, "");
  }

  /** Whether any loss names its segment. */
  hasSegments(): boolean {
    return this.#db.value("SELECT 1 FROM losses WHERE segment_id <> '' LIMIT 1") === 1;
  }

  found(segmentId: string): void {
    this.#db.run("DELETE FROM losses WHERE segment_id = ?", segmentId);
  }

  /** The open segments that were in no journal when a daemon started. */
  missedAtStart(): string[] {
    const sql = "SELECT segment_id AS id FROM losses WHERE code = 'SegmentsVanished' AND subject = ?";
    return this.#db.all<{ id: string }>(sql, UNKNOWN_JOURNAL).map(({ id }) => id);
  }

  movedUnread(journal: string): void {
    this.#add("JournalMovedUnread", journal, "", 1, "");
  }

  gaps(): Gap[] {
    type Row = { journal: string; below: number; below_id: string; above: number; above_id: string };
    return this.#db.all<Row>(`SELECT ${GAP_COLUMNS} FROM gaps`).map((row) => ({
      journal: row.journal,
      below: { rowid: row.below, id: row.below_id },
      above: { rowid: row.above, id: row.above_id },
    }));
  }

  /** Returns how many rows were not known to be missing yet. */
  addGaps(gaps: Gap[], foundAt: number = Date.now()): number {
    const sql = "INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, ?, ?, ?)";
    return gaps.reduce((sum, gap) => sum + sizeOf(gap) * this.#db.run(sql, ...valuesOf(gap), foundAt), 0);
  }

  /** Returns how many rows are no longer missing. */
  fillGap(gap: Gap, left: Gap[]): number {
    const sql = `DELETE FROM gaps WHERE (${GAP_COLUMNS}) = (?, ?, ?, ?, ?) RETURNING found_at`;
    const foundAt = this.#db.value<number>(sql, ...valuesOf(gap));
    return foundAt === undefined ? 0 : sizeOf(gap) - this.addGaps(left, foundAt);
  }

  list(): Loss[] {
    const sql = `SELECT code, subject, sum(count) AS count, max(reason) AS reason, max(last_at) AS last_at
      FROM (SELECT code, subject, count, reason, last_at FROM losses
        UNION ALL SELECT 'SegmentsVanished', journal, above - below - 1, '', found_at FROM gaps)
      GROUP BY code, subject`;
    return this.#db
      .all<Omit<Loss, "last_at"> & { last_at: number }>(sql)
      .map((loss) => ({ ...loss, last_at: new Date(loss.last_at).toISOString() }));
  }

  /** Returns what it has acknowledged. */
  acknowledge(): Loss[] {
    return this.#db.transaction(() => {
      const losses = this.list();
      for (const table of ["losses", "gaps"]) this.#db.run(`DELETE FROM ${table}`);
      return losses;
    });
  }

  #add(code: Loss["code"], subject: string, segmentId: string, count: number, reason: string): void {
    const sql = `INSERT INTO losses VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
      SET count = count + excluded.count, reason = iif(excluded.reason = '', reason, excluded.reason), last_at = excluded.last_at`;
    this.#db.run(sql, code, subject, segmentId, count, reason, Date.now());
  }
}
