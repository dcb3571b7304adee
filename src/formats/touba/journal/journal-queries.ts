import type { Database, Statement } from "better-sqlite3";
import type { RowPlace } from "../../../model/ledger.js";
import type { SegmentRow } from "./journal-segment.js";
import { NO_ROWS, type Page, ROW_SEPARATOR } from "./page-rows.js";
import { KIB, LIMITS } from "../../../limits.js";
import { JournalTrouble } from "./journal-trouble.js";

/** About a millisecond of reading. */
const PAGE_BYTES = 512 * KIB;
const PAGE_ROWS = 1024;
/** A page of rows up to this size needs no measuring first: it is a few milliseconds at worst. */
const SMALL_ROW_BYTES = 4 * KIB;
export const SEGMENTS_PER_READ = 1000;

const SEGMENT_COLUMNS = `rowid, CAST(id AS TEXT), CAST(run_id AS TEXT), iif(octet_length(header) <= ${LIMITS.eventBytes}, CAST(header AS TEXT), ''),
  header_hash, CAST(start_index AS INTEGER), CAST(event_count AS INTEGER), CAST(bytes AS INTEGER), closed`;
const EVENT_RANGE = "FROM touba_trace_events WHERE segment_id = ? AND sequence_index >= ? AND sequence_index < ?";
/** The separator is a literal, since SQLite would call `char` again for each row. */
const joined = (column: string): string => `group_concat(${column}, '${ROW_SEPARATOR}')`;

type SegmentTuple = [number, string, string, string, string, number, number, number, number];
type PageTuple = [number, Buffer | null, string | null, string | null, string | null];

export interface StoredSegment extends SegmentRow {
  /** Reused after an archive, so it only says where a scan stands. */
  rowid: number;
}

interface SegmentCounts {
  /** Of the last that was counted. */
  rowid: number;
  segments: number;
  events: number;
}

function segmentOf([
  rowid,
  id,
  runId,
  header,
  headerHash,
  startIndex,
  eventCount,
  bytes,
  closed,
]: SegmentTuple): StoredSegment {
  return { rowid, id, runId, header, headerHash, startIndex, eventCount, bytes, closed: closed === 1 };
}

/** The statements run on a journal. Each is bounded in rows and bytes. Use them only inside `Journal.read`. */
export class JournalQueries {
  readonly begin: Statement;
  readonly end: Statement;
  readonly #after: Statement<[number], SegmentTuple>;
  readonly #counts: Statement<[number], SegmentCounts>;
  readonly #byId: Statement<[string], SegmentTuple>;
  readonly #changed: Statement<[string], string>;
  readonly #open: Statement<[number, number], SegmentTuple>;
  readonly #closed: Statement<[number, number], RowPlace>;
  readonly #idAt: Statement<[number], string>;
  readonly #lastRowid: Statement<[], number | null>;
  readonly #page: Statement<[string, number, number, number], PageTuple>;
  readonly #sizes: Statement<[string, number, number], number>;
  readonly #time: Statement<[string, number], unknown>;
  readonly #body: Statement<[string, number], string>;
  readonly #storage: Statement<[], { format: string; bytes: number }>;

  constructor(db: Database) {
    // The tables that the file's bytes showed are gone if their commit was rolled back.
    if (!db.prepare("SELECT 1 FROM sqlite_schema").get()) throw new JournalTrouble("JournalEmpty");
    [this.begin, this.end] = [db.prepare("BEGIN"), db.prepare("ROLLBACK")];
    this.#after = db
      .prepare<[number], SegmentTuple>(
        `SELECT ${SEGMENT_COLUMNS} FROM touba_trace_segments WHERE rowid > ? ORDER BY rowid LIMIT ${SEGMENTS_PER_READ}`,
      )
      .raw();
    this.#counts = db.prepare(
      `SELECT max(rowid) AS rowid, count(*) AS segments, total(event_count) AS events
       FROM (SELECT rowid, event_count FROM touba_trace_segments WHERE rowid > ? ORDER BY rowid LIMIT ${SEGMENTS_PER_READ})`,
    );
    this.#byId = db
      .prepare<[string], SegmentTuple>(`SELECT ${SEGMENT_COLUMNS} FROM touba_trace_segments WHERE id = ?`)
      .raw();
    this.#changed = db
      .prepare<[string], string>(
        `SELECT known.key FROM json_each(?) AS known LEFT JOIN touba_trace_segments ON touba_trace_segments.id = known.key
         WHERE closed IS NOT 0 OR event_count IS NOT known.value`,
      )
      .pluck();
    this.#open = db
      .prepare<[number, number], SegmentTuple>(
        `SELECT ${SEGMENT_COLUMNS} FROM touba_trace_segments WHERE rowid > ? AND rowid <= ? AND closed = 0`,
      )
      .raw();
    this.#closed = db.prepare(
      `SELECT rowid, CAST(id AS TEXT) AS id FROM touba_trace_segments WHERE rowid > ? AND rowid < ? AND closed = 1
       ORDER BY rowid LIMIT ${SEGMENTS_PER_READ}`,
    );
    this.#idAt = db.prepare<[number], string>("SELECT id FROM touba_trace_segments WHERE rowid = ?").pluck();
    this.#lastRowid = db.prepare<[], number | null>("SELECT max(rowid) FROM touba_trace_segments").pluck();
    // Rows come in the key's order; were it otherwise, the check of each row's index would refuse them.
    this.#page = db
      .prepare<[string, number, number, number], PageTuple>(
        `SELECT count(*), CAST(${joined("body")} AS BLOB), ${joined("digest")}, ${joined("kind")}, ${joined("event_id")}
           ${EVENT_RANGE} AND octet_length(body) <= ?`,
      )
      .raw();
    this.#sizes = db
      .prepare<[string, number, number], number>(`SELECT octet_length(body) ${EVENT_RANGE} ORDER BY sequence_index`)
      .pluck();
    this.#time = db
      .prepare<[string, number]>(
        "SELECT iif(json_valid(body), body ->> '$.observed_at', NULL) FROM touba_trace_events WHERE segment_id = ? AND sequence_index = ?",
      )
      .pluck();
    this.#body = db
      .prepare<[string, number], string>(
        `SELECT CAST(body AS TEXT) FROM touba_trace_events WHERE segment_id = ? AND sequence_index = ? AND octet_length(body) <= ${PAGE_BYTES}`,
      )
      .pluck();
    this.#storage = db.prepare("SELECT format, bytes FROM touba_trace_storage");
    const storage = this.#storage.get();
    if (storage?.format !== "touba-trace-storage-v1")
      throw new JournalTrouble(storage ? "TraceStorageFormatInvalid" : "TraceStorageCorrupt");
  }

  segmentsAfter(rowid: number): StoredSegment[] {
    return this.#after.all(rowid).map(segmentOf);
  }

  /** What `segmentsAfter` would give, without making its rows. */
  countAfter(rowid: number): SegmentCounts {
    return this.#counts.get(rowid)!;
  }

  segment(id: string): StoredSegment | undefined {
    const tuple = this.#byId.get(id);
    return tuple && segmentOf(tuple);
  }

  /** Given open segments' ids with their numbers of events, those that have since grown, closed or gone. */
  changedAmong(eventCounts: [string, number][]): string[] {
    return this.#changed.all(JSON.stringify(Object.fromEntries(eventCounts)));
  }

  /** The open segments among the `SEGMENTS_PER_READ` rowids up to this one. */
  openUpTo(rowid: number, after: number): StoredSegment[] {
    return this.#open.all(Math.max(after, rowid - SEGMENTS_PER_READ), rowid).map(segmentOf);
  }

  /** The first `SEGMENTS_PER_READ` of them. */
  closedBetween(below: number, above: number): RowPlace[] {
    return this.#closed.all(below, above);
  }

  idAt(rowid: number): string | undefined {
    return this.#idAt.get(rowid);
  }

  lastRowid(): number {
    return this.#lastRowid.get() ?? 0;
  }

  /** What counts against Touba's limit on the journal's size. */
  storedBytes(): number {
    return this.#storage.get()?.bytes ?? 0;
  }

  /** NaN when the last event has no time. */
  lastEventTime(row: SegmentRow): number {
    return Date.parse(String(this.#time.get(row.id, row.startIndex + row.eventCount - 1)));
  }

  /** Its JSON, unchecked. Undefined if it is missing or large. */
  firstEvent(row: SegmentRow): string | undefined {
    return this.#body.get(row.id, row.startIndex);
  }

  /** The next events from `position`, or undefined if an archive has taken the segment away. */
  page(row: SegmentRow, position: number): Page | undefined {
    const from = row.startIndex + position;
    const guess = Math.ceil((PAGE_BYTES * row.eventCount) / Math.max(row.bytes, 1));
    let expected = Math.min(row.eventCount - position, PAGE_ROWS, guess);
    const maxRowBytes = row.bytes <= PAGE_BYTES ? PAGE_BYTES : SMALL_ROW_BYTES;
    let tuple = this.#page.get(row.id, from, from + expected, maxRowBytes)!;
    if (tuple[0] < expected) {
      expected = this.#rowsThatFit(row.id, from, expected);
      if (expected < 0) return { ...NO_ROWS, expected: 1, found: 1, bodies: null };
      tuple = this.#page.get(row.id, from, from + expected, LIMITS.eventBytes)!;
    }
    const [found, bodies, digests, kinds, eventIds] = tuple;
    if (found < expected && !this.segment(row.id)) return undefined;
    return {
      expected,
      found,
      bodies: bodies ?? new Uint8Array(0),
      digests: digests ?? "",
      kinds: kinds ?? "",
      eventIds: eventIds ?? "",
    };
  }

  /** At least one, or -1 when the next event is past the size limit. */
  #rowsThatFit(segmentId: string, from: number, wanted: number): number {
    let bytes = 0;
    for (const [count, size] of this.#sizes.all(segmentId, from, from + wanted).entries()) {
      if (!count && size > LIMITS.eventBytes) return -1;
      if ((bytes += size) > 2 * PAGE_BYTES && count) return count;
    }
    return wanted;
  }
}
