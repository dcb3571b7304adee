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

/** Rows that were missed without ever being seen. */
const GAPS = "code = 'SegmentsVanished' AND segment_id = ''";

/** What is known to be lost. It is a problem, across restarts, until an operator acknowledges it. */
export class Losses {
  readonly #db: StateDatabase;

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  rejected(destination: string, count: number, reason: string): void {
    this.#add("SpansRejected", destination, "", count, reason);
  }

  /** `which` is a segment's id, or how many rows are missing whose ids were never seen. */
  vanished(journal: string, which: string | number): void {
    if (typeof which === "number") this.#add("SegmentsVanished", journal, "", which, "");
    else if (!this.#db.value("SELECT 1 FROM losses WHERE segment_id = ?", which))
      this.#add("SegmentsVanished", journal, which, 1, "");
  }

  /** Whether any loss names its segment. */
  hasSegments(): boolean {
    return this.#db.value("SELECT 1 FROM losses WHERE segment_id <> '' LIMIT 1") === 1;
  }

  found(segmentId: string): void {
    this.#db.run("DELETE FROM losses WHERE segment_id = ?", segmentId);
  }

  movedUnread(journal: string): void {
    this.#add("JournalMovedUnread", journal, "", 1, "");
  }

  /** When rows were last found to be missing, if any still are. They had ended by then. */
  lastGapAt(): number | undefined {
    return this.#db.value(`SELECT max(last_at) FROM losses WHERE ${GAPS} AND count`);
  }

  /** An archive has supplied this many segments that were never seen, so as many fewer of the missing rows are lost. */
  recovered(count: number): void {
    type Row = Pick<Loss, "subject" | "count">;
    this.#db.transaction(() => {
      for (const row of this.#db.all<Row>(`SELECT subject, count FROM losses WHERE ${GAPS} ORDER BY last_at DESC`)) {
        const left = Math.max(0, row.count - count);
        this.#db.run(`UPDATE losses SET count = ? WHERE ${GAPS} AND subject = ?`, left, row.subject);
        count -= row.count - left;
      }
    });
  }

  list(): Loss[] {
    const sql = `SELECT code, subject, sum(count) AS count, max(reason) AS reason, max(last_at) AS last_at
      FROM losses WHERE count GROUP BY code, subject`;
    return this.#db
      .all<Omit<Loss, "last_at"> & { last_at: number }>(sql)
      .map((loss) => ({ ...loss, last_at: new Date(loss.last_at).toISOString() }));
  }

  /** Returns what it has acknowledged. */
  acknowledge(): Loss[] {
    return this.#db.transaction(() => {
      const losses = this.list();
      this.#db.run("DELETE FROM losses");
      return losses;
    });
  }

  #add(code: Loss["code"], subject: string, segmentId: string, count: number, reason: string): void {
    const sql = `INSERT INTO losses VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
      SET count = count + excluded.count, reason = iif(excluded.reason = '', reason, excluded.reason), last_at = excluded.last_at`;
    this.#db.run(sql, code, subject, segmentId, count, reason, Date.now());
  }
}
