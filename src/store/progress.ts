import type { Level } from "../model/mappings.js";
import type { Bookmark } from "../ingest/file-reading.js";
import type { Ledger, Pause, SegmentRecord } from "../model/ledger.js";
import type { StateDatabase } from "./database.js";

interface RunRow {
  id: number;
  trace_id: string;
  family: string | null;
  fingerprint: number;
  segment_id: string | null;
  level: Level;
  closed_before: number;
  opened_before: number;
  finished: number;
  has_outcome: number;
  last_event_at: number;
  open_spans: Buffer | null;
  incomplete_spans: Buffer | null;
}

interface FileProgress extends Bookmark {
  signature: number;
}

type SegmentState = "unmet" | "begun" | "done";

function recordOf(row: RunRow): SegmentRecord {
  return {
    id: row.id,
    traceId: row.trace_id,
    family: row.family ?? row.trace_id,
    fingerprint: row.fingerprint,
    segmentId: row.segment_id ?? undefined,
    level: row.level,
    closedBefore: row.closed_before,
    openedBefore: row.opened_before,
    finished: row.finished === 1,
    hasOutcome: row.has_outcome === 1,
    lastEventAt: row.last_event_at,
    openSpans: row.open_spans ?? undefined,
    incompleteSpans: row.incomplete_spans ?? undefined,
  };
}

/** How far each run and file has been read. */
export class Progress implements Ledger {
  readonly #db: StateDatabase;

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  #one(sql: string, ...parameters: unknown[]): SegmentRecord | undefined {
    const row = this.#db.get<RunRow>(sql, ...parameters);
    return row && recordOf(row);
  }

  byTraceId(traceId: string): SegmentRecord | undefined {
    return this.#one("SELECT * FROM runs WHERE trace_id = ?", traceId);
  }

  bySegmentId(segmentId: string): SegmentRecord | undefined {
    return this.#one("SELECT * FROM runs WHERE segment_id = ?", segmentId);
  }

  twin(family: string, fingerprint: number, fromJournal: boolean): SegmentRecord | undefined {
    const sql =
      "SELECT * FROM runs INDEXED BY runs_twins WHERE family = ? AND finished = 1 AND fingerprint = ? AND (segment_id IS NOT NULL) = ?";
    return this.#one(sql, family, fingerprint, Number(fromJournal));
  }

  openTwin(family: string): SegmentRecord | undefined {
    return this.#one(
      "SELECT * FROM runs INDEXED BY runs_twins WHERE family = ? AND finished = 0 AND segment_id IS NOT NULL",
      family,
    );
  }

  /** The runs that have spans open and have not been given up on. */
  openRuns(): { traceId: string; segmentId: string | null; lastEventAt: number }[] {
    return this.#db.all(
      "SELECT trace_id AS traceId, segment_id AS segmentId, last_event_at AS lastEventAt FROM runs WHERE open_spans IS NOT NULL",
    );
  }

  save(record: SegmentRecord): void {
    const { traceId, family, segmentId, fingerprint, closedBefore, openedBefore, lastEventAt, openSpans } = record;
    const values = [
      fingerprint,
      segmentId ?? null,
      closedBefore,
      openedBefore,
      Number(record.finished),
      Number(record.hasOutcome),
      lastEventAt,
      openSpans ?? null,
      record.incompleteSpans ?? null,
    ];
    if (record.id !== undefined) {
      const sql = `UPDATE runs SET (fingerprint, segment_id, closed_before, opened_before, finished, has_outcome, last_event_at, open_spans,
        incomplete_spans) = (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?`;
      return void this.#db.run(sql, ...values, record.id);
    }
    const sql = `INSERT INTO runs (fingerprint, segment_id, closed_before, opened_before, finished, has_outcome, last_event_at, open_spans,
      incomplete_spans, trace_id, family, level) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
    record.id = this.#db.insert(sql, ...values, traceId, family === traceId ? null : family, record.level);
  }

  pause(key: string): Pause | undefined {
    return this.#db.get("SELECT trace_id AS traceId, ended_at AS endedAt FROM pauses WHERE key = ?", key);
  }

  savePause(key: string, { traceId, endedAt }: Pause): void {
    this.#db.run("REPLACE INTO pauses VALUES (?, ?, ?)", key, traceId, endedAt);
  }

  /** Notes a segment that gives no spans, so that it is not read again. */
  pass(segmentId: string): void {
    this.#db.run("INSERT OR IGNORE INTO passed_segments VALUES (?)", segmentId);
  }

  /** `done`: nothing more is to be read of it in this source. A refused copy does not speak for another. */
  statesOf(segmentIds: string[], source: string): SegmentState[] {
    const sql = `SELECT json_group_array(CASE
        WHEN runs.finished OR EXISTS (SELECT 1 FROM passed_segments WHERE segment_id = ids.value)
          OR EXISTS (SELECT 1 FROM quarantine WHERE key = ids.value AND (state = 'discarded' OR (state = 'held' AND source = ?)))
          THEN 'done'
        WHEN runs.id IS NULL THEN 'unmet' ELSE 'begun' END ORDER BY ids.key)
      FROM json_each(?) AS ids LEFT JOIN runs ON runs.segment_id = ids.value`;
    return JSON.parse(this.#db.value<string>(sql, source, JSON.stringify(segmentIds))!) as SegmentState[];
  }

  isDone(segmentId: string, source: string): boolean {
    return this.statesOf([segmentId], source)[0] === "done";
  }

  file(path: string): FileProgress | undefined {
    return this.#db.get("SELECT signature, consumed, seam AS fingerprint FROM files WHERE path = ?", path);
  }

  saveFile(path: string, { signature, consumed, fingerprint }: FileProgress): void {
    this.#db.run("REPLACE INTO files VALUES (?, ?, ?, ?)", path, signature, consumed, fingerprint);
  }

  forgetFile(path: string): void {
    this.#db.run("DELETE FROM files WHERE path = ?", path);
  }

  forgetFiles(): void {
    this.#db.run("DELETE FROM files");
  }
}
