// The rows of `runs` and `files`, and the ledger's records that they hold.
import type { FileProgress, Placement, SegmentRecord } from "../model/ledger.js";
import type { Level } from "../model/mappings.js";
import type { StateDatabase } from "./database.js";
import { packOpenSpans, unpackOpenSpans } from "./open-spans.js";
import { pack, unpack } from "./packing.js";

/** In place of the signature of a file that is not finished. */
export const UNFINISHED = -1;
export const FILE_COLUMNS = "path, signature, consumed, seam, is_cut, failure";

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

export interface FileRow {
  path: string;
  signature: number;
  consumed: number;
  seam: string;
  is_cut: number;
  failure: string | null;
}

export const placementIn = (text: string | null): Placement | undefined =>
  text ? (JSON.parse(text) as Placement) : undefined;
export const textOf = (placement: Placement | undefined): string | null =>
  placement ? JSON.stringify(placement) : null;

export function recordOf(db: StateDatabase, row: RunRow): SegmentRecord {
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

export const fileOf = ({ signature, consumed, seam, is_cut: isCut, failure }: FileRow): FileProgress => ({
  signature: signature === UNFINISHED ? undefined : signature,
  consumed,
  fingerprint: seam,
  isCut: isCut === 1,
  failure: failure ?? undefined,
});

/** Gives a new record its id. */
export function saveRecord(db: StateDatabase, record: SegmentRecord): void {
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
    openSpans ? packOpenSpans(db, record.id, openSpans) : null,
    incompleteSpans ? pack(incompleteSpans) : null,
    textOf(record.placement),
  ];
  if (record.id !== undefined) {
    const sql = `UPDATE runs SET (fingerprint, closed_before, opened_before, finished, has_outcome, last_event_at, open_spans,
        incomplete_spans, placement) = (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?`;
    db.run(sql, ...values, record.id);
    // Apart, since setting the column rewrites a page of its index, even with the same value.
    if (segmentId) db.run("UPDATE runs SET segment_id = ? WHERE id = ? AND segment_id IS NULL", segmentId, record.id);
    return;
  }
  const sql = `INSERT INTO runs (fingerprint, closed_before, opened_before, finished, has_outcome, last_event_at, open_spans,
      incomplete_spans, placement, segment_id, trace_id, family, level, resource) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
  record.id = db.insert(
    sql,
    ...values,
    segmentId || null,
    traceId,
    family === traceId ? null : family,
    record.level,
    record.resource ?? null,
  );
}
