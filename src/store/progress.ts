import { entriesOf, FinishedSegments } from "../model/finished-segments.js";
import type {
  FileProgress,
  Gap,
  JournalMark,
  Ledger,
  Pause,
  Placement,
  SegmentRecord,
  SegmentState,
} from "../model/ledger.js";
import type { Level } from "../model/mappings.js";
import type { StateDatabase } from "./database.js";
import { Logs } from "./logs.js";
import type { Losses } from "./losses.js";
import { packOpenSpans, unpackOpenSpans } from "./open-spans.js";
import { pack, unpack } from "./packing.js";

export const PROGRESS_BYTES_KEY = "progress_bytes";
/** In place of the signature of a file that is not finished. */
const UNFINISHED = -1;
const FILE_COLUMNS = "path, signature, consumed, seam, is_cut, failure";

export interface RunRow {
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
  placement: string | null;
  resource: number | null;
}

interface FileRow {
  path: string;
  signature: number;
  consumed: number;
  seam: string;
  is_cut: number;
  failure: string | null;
}

const placementIn = (text: string | null): Placement | undefined =>
  text ? (JSON.parse(text) as Placement) : undefined;
const textOf = (placement: Placement | undefined): string | null => (placement ? JSON.stringify(placement) : null);

function recordOf(db: StateDatabase, row: RunRow): SegmentRecord {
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
    openSpans: row.open_spans ? unpackOpenSpans(db, row.id, row.open_spans) : undefined,
    incompleteSpans: row.incomplete_spans ? unpack(row.incomplete_spans) : undefined,
    placement: placementIn(row.placement),
    resource: row.resource ?? undefined,
  };
}

const fileOf = ({ signature, consumed, seam, is_cut: isCut, failure }: FileRow): FileProgress => ({
  signature: signature === UNFINISHED ? undefined : signature,
  consumed,
  fingerprint: seam,
  isCut: isCut === 1,
  failure: failure ?? undefined,
});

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
    const {
      traceId,
      family,
      segmentId,
      fingerprint,
      closedBefore,
      openedBefore,
      lastEventAt,
      openSpans,
      incompleteSpans,
    } = record;
    const values = [
      fingerprint,
      closedBefore,
      openedBefore,
      Number(record.finished),
      Number(record.hasOutcome),
      lastEventAt,
      openSpans ? packOpenSpans(this.#db, record.id, openSpans) : null,
      incompleteSpans ? pack(incompleteSpans) : null,
      textOf(record.placement),
    ];
    if (record.id !== undefined) {
      const sql = `UPDATE runs SET (fingerprint, closed_before, opened_before, finished, has_outcome, last_event_at, open_spans,
        incomplete_spans, placement) = (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?`;
      this.#db.run(sql, ...values, record.id);
      // Apart, since setting the column rewrites a page of its index, even with the same value.
      if (segmentId)
        this.#db.run("UPDATE runs SET segment_id = ? WHERE id = ? AND segment_id IS NULL", segmentId, record.id);
      return;
    }
    const sql = `INSERT INTO runs (fingerprint, closed_before, opened_before, finished, has_outcome, last_event_at, open_spans,
      incomplete_spans, placement, segment_id, trace_id, family, level, resource) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
    record.id = this.#db.insert(
      sql,
      ...values,
      segmentId || null,
      traceId,
      family === traceId ? null : family,
      record.level,
      record.resource ?? null,
    );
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
