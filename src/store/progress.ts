import { entriesOf, FinishedSegments } from "../model/finished-segments.js";
import type { FileProgress, Gap, JournalMark, Ledger, Pause, SegmentRecord, SegmentState } from "../model/ledger.js";
import type { StateDatabase } from "./database.js";
import { Logs } from "./logs.js";
import type { Losses } from "./losses.js";
import {
  FILE_COLUMNS,
  fileOf,
  type FileRow,
  placementIn,
  recordOf,
  type RunRow,
  saveRecord,
  textOf,
  UNFINISHED,
} from "./progress-rows.js";

export const PROGRESS_BYTES_KEY = "progress_bytes";

/**
 * The store's ledger. A segment has a row in `runs` while it is unfinished or retained. Then it retires to `finished`,
 * which grows for ever, and so does not count against the store's cap.
 */
export class Progress implements Ledger {
  readonly logs: Logs;
  readonly #db: StateDatabase;
  readonly #losses: Losses;
  readonly #finished: FinishedSegments;
  /** Until a segment has retired, looking for one is wasted work. */
  #hasRetired: boolean;

  constructor(db: StateDatabase, losses: Losses) {
    this.#db = db;
    this.#losses = losses;
    this.logs = new Logs(db, (write) => this.#permanently(write));
    this.#finished = new FinishedSegments((key) => db.value("SELECT value FROM finished WHERE key = ?", key));
    this.#hasRetired = db.value("SELECT 1 FROM finished LIMIT 1") === 1;
  }

  /** The room that progress takes for good. */
  get permanentBytes(): number {
    return this.#db.meta<number>(PROGRESS_BYTES_KEY) ?? 0;
  }

  byTraceId(traceId: string): SegmentRecord | undefined {
    return this.#one("SELECT * FROM runs WHERE trace_id = ?", traceId) ?? this.#retired?.byTraceId(traceId);
  }

  bySegmentId(segmentId: string): SegmentRecord | undefined {
    return this.#one("SELECT * FROM runs WHERE segment_id = ?", segmentId) ?? this.#retired?.bySegmentId(segmentId);
  }

  twin(family: string, fingerprint: number, fromJournal: boolean): SegmentRecord | undefined {
    const sql =
      "SELECT * FROM runs INDEXED BY runs_twins WHERE family = ? AND finished = 1 AND fingerprint = ? AND (segment_id IS NOT NULL) = ?";
    const row = this.#one(sql, family, fingerprint, Number(fromJournal));
    const traceId = row ? undefined : this.#retired?.twin(family, fingerprint, fromJournal);
    const record = traceId === undefined ? row : this.byTraceId(traceId);
    return (record?.segmentId !== undefined) === fromJournal ? record : undefined;
  }

  openTwin(family: string): SegmentRecord | undefined {
    return this.#one(
      "SELECT * FROM runs INDEXED BY runs_twins WHERE family = ? AND finished = 0 AND segment_id IS NOT NULL",
      family,
    );
  }

  /** The segments that have spans open and have not been given up on. */
  openSegments(): { traceId: string; segmentId: string | null; lastEventAt: number }[] {
    return this.#db.all(
      "SELECT trace_id AS traceId, segment_id AS segmentId, last_event_at AS lastEventAt FROM runs WHERE open_spans IS NOT NULL",
    );
  }

  save(record: SegmentRecord): void {
    saveRecord(this.#db, record);
  }

  /** Retires those of these rows that are finished and not retained. Their ids may then be given to other segments. */
  retire(ids: number[]): void {
    if (!ids.length) return;
    const db = this.#db;
    const sql = `DELETE FROM runs WHERE id IN (SELECT value FROM json_each(?)) AND finished
      AND NOT EXISTS (SELECT 1 FROM retained WHERE retained.id = runs.id) RETURNING *`;
    const rows = db.all<RunRow>(sql, JSON.stringify(ids));
    if (!rows.length) return;
    this.#hasRetired = true;
    for (const { id } of rows) db.run("DELETE FROM parts WHERE run = ?", id);
    this.#permanently(() => {
      for (const [key, value] of rows.flatMap((row) => entriesOf(recordOf(db, row))))
        db.run(
          "INSERT INTO finished VALUES (?, ?) ON CONFLICT DO UPDATE SET value = max(value, excluded.value)",
          key,
          typeof value === "number" ? BigInt(value) : value,
        );
    });
  }

  pause(key: string): Pause | undefined {
    const sql = "SELECT trace_id AS traceId, ended_at AS endedAt, placement FROM pauses WHERE key = ?";
    const row = this.#db.get<Omit<Pause, "placement"> & { placement: string | null }>(sql, key);
    return row && { ...row, placement: placementIn(row.placement) };
  }

  savePause(key: string, { traceId, endedAt, placement }: Pause): void {
    this.#permanently(() =>
      this.#db.run("REPLACE INTO pauses VALUES (?, ?, ?, ?)", key, traceId, endedAt, textOf(placement)),
    );
  }

  /** Notes a segment that gives no spans, so that it is not read again. */
  pass(segmentId: string): void {
    this.#permanently(() => this.#db.run("INSERT OR IGNORE INTO passed_segments VALUES (?)", segmentId));
  }

  statesOf(segmentIds: string[], source: string): SegmentState[] {
    const sql = `SELECT json_group_array(CASE
        WHEN runs.finished OR EXISTS (SELECT 1 FROM passed_segments WHERE segment_id = ids.value)
          OR EXISTS (SELECT 1 FROM quarantine WHERE key = ids.value AND state <> 'replaying' AND source = ?)
          THEN 'done'
        WHEN runs.id IS NULL THEN 'unmet' ELSE 'begun' END ORDER BY ids.key)
      FROM json_each(?) AS ids LEFT JOIN runs ON runs.segment_id = ids.value`;
    const states = JSON.parse(this.#db.value<string>(sql, source, JSON.stringify(segmentIds))!) as SegmentState[];
    return states.map((state, nth) =>
      state === "unmet" && this.#retired?.bySegmentId(segmentIds[nth]!) ? "done" : state,
    );
  }

  file(path: string): FileProgress | undefined {
    const row = this.#db.get<FileRow>(`SELECT ${FILE_COLUMNS} FROM files WHERE path = ?`, path);
    return row && fileOf(row);
  }

  unfinishedFiles(): Map<string, FileProgress> {
    const rows = this.#db.all<FileRow>(`SELECT ${FILE_COLUMNS} FROM files WHERE signature = ${UNFINISHED}`);
    return new Map(rows.map((row) => [row.path, fileOf(row)]));
  }

  /** Undefined forgets the file. */
  saveFile(path: string, progress: FileProgress | undefined): void {
    if (!progress) return void this.#db.run("DELETE FROM files WHERE path = ?", path);
    const { signature = UNFINISHED, consumed, fingerprint, isCut, failure } = progress;
    // A file that cannot be read is tried at every poll, which must not write each time.
    if (failure && this.file(path)?.failure === failure) return;
    this.#db.run(
      `REPLACE INTO files (${FILE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)`,
      path,
      signature,
      consumed,
      fingerprint,
      Number(isCut),
      failure ?? null,
    );
  }

  forgetFiles(): void {
    this.#db.run("DELETE FROM files");
  }

  mark(journal: string): JournalMark | undefined {
    return this.#db.meta(`anchor ${journal}`);
  }

  saveMark(journal: string, mark: JournalMark): void {
    this.#db.setMeta(`anchor ${journal}`, mark);
  }

  gaps(): Gap[] {
    return this.#losses.gaps();
  }

  get #retired(): FinishedSegments | undefined {
    return this.#hasRetired ? this.#finished : undefined;
  }

  #one(sql: string, ...parameters: unknown[]): SegmentRecord | undefined {
    const row = this.#db.get<RunRow>(sql, ...parameters);
    return row && recordOf(this.#db, row);
  }

  #permanently(write: () => void): void {
    const before = this.#db.usedBytes;
    write();
    const growth = this.#db.usedBytes - before;
    if (growth) this.#db.setMeta(PROGRESS_BYTES_KEY, this.permanentBytes + growth);
  }
}
