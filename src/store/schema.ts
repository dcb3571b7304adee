import type { Database } from "better-sqlite3";
import { entriesOf } from "../model/finished-segments.js";
import { pack } from "./packing.js";

/** "TOTL": marks a SQLite file as ours. */
export const APPLICATION_ID = 0x544f544c;

/**
 * Each entry takes the state from the version before it to its own, and the format version is their number.
 * A released entry never changes: a new format is a new entry.
 */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE meta (key TEXT PRIMARY KEY, value ANY) STRICT, WITHOUT ROWID;

  -- Progress. It outlives the spans, so that nothing is sent twice.
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    trace_id TEXT NOT NULL UNIQUE,
    family TEXT, -- only where it is not the trace id
    fingerprint INTEGER NOT NULL,
    segment_id TEXT UNIQUE,
    level TEXT NOT NULL,
    closed_before INTEGER NOT NULL,
    opened_before INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    has_outcome INTEGER NOT NULL,
    last_event_at REAL NOT NULL,
    open_spans BLOB
  ) STRICT;
  CREATE INDEX runs_twins ON runs (family, finished, fingerprint) WHERE family IS NOT NULL;
  CREATE INDEX runs_open ON runs (id) WHERE open_spans IS NOT NULL;
  CREATE TABLE pauses (key TEXT PRIMARY KEY, trace_id TEXT NOT NULL, ended_at REAL NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE passed_segments (segment_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
  CREATE TABLE files (path TEXT PRIMARY KEY, signature REAL NOT NULL, consumed INTEGER NOT NULL, seam TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE quarantine (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    run_id TEXT,
    code TEXT NOT NULL,
    path TEXT NOT NULL,
    message TEXT NOT NULL,
    diagnostic TEXT,
    refused_at REAL NOT NULL,
    state TEXT NOT NULL -- held, replaying or discarded
  ) STRICT;
  CREATE INDEX quarantine_sources ON quarantine (source);

  -- Encoded spans, compressed. They are numbered in the order stored, and a chunk's id is the number of its first.
  -- A chunk with a negative id is a copy kept only to be looked up, and is owed to no destination.
  CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    span_count INTEGER NOT NULL,
    bytes INTEGER NOT NULL, -- before compression, as are all offsets into a chunk
    stored_at REAL NOT NULL,
    expires_at REAL NOT NULL
  ) STRICT;
  CREATE INDEX chunks_expiry ON chunks (expires_at);
  CREATE TABLE chunk_spans (id INTEGER PRIMARY KEY, spans BLOB NOT NULL) STRICT;

  -- Delivery.
  CREATE TABLE destinations (
    name TEXT PRIMARY KEY,
    target TEXT NOT NULL,
    protocol TEXT NOT NULL,
    chunk INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    next_span INTEGER NOT NULL,
    removed_at_span INTEGER -- set while it is not configured: later spans are not owed to it
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE parked (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,
    span_count INTEGER NOT NULL,
    reason TEXT NOT NULL,
    due INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX parked_due ON parked (destination, due);
  CREATE TABLE parked_spans (id INTEGER PRIMARY KEY, spans BLOB NOT NULL) STRICT;

  -- Runs that can be looked up. The id is that of runs.
  CREATE TABLE retained (
    id INTEGER NOT NULL UNIQUE,
    run_id TEXT,
    format TEXT NOT NULL,
    entry TEXT,
    status TEXT NOT NULL,
    reason TEXT,
    error TEXT,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    span_count INTEGER NOT NULL,
    agents TEXT NOT NULL, -- names, each between spaces
    tools TEXT NOT NULL,
    expires_at REAL NOT NULL,
    PRIMARY KEY (started_at, id) -- a search reads a range of times
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE parts (
    run INTEGER NOT NULL,
    chunk INTEGER NOT NULL,
    byte_offset INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (run, chunk, byte_offset)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX parts_chunk ON parts (chunk);
  CREATE TABLE idempotency (key TEXT PRIMARY KEY, digest TEXT NOT NULL, answer TEXT NOT NULL, expires_at REAL NOT NULL) STRICT;
  CREATE INDEX idempotency_expiry ON idempotency (expires_at);
  `,
  `
  -- The parked table holds all that a destination has refused. A row that is due is deferred, and counts as queued.
  ALTER TABLE parked ADD COLUMN strikes INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE parked ADD COLUMN rank INTEGER DEFAULT 0; -- its turn among the others; null waits for an operator
  ALTER TABLE parked ADD COLUMN first_span INTEGER; -- its spans' place in the log, where that is known
  ALTER TABLE parked ADD COLUMN stored_at REAL; -- when its spans were first stored, where that is known
  CREATE INDEX parked_turns ON parked (destination, rank, id);

  -- Which spans went to which of a destination's earlier targets. Those from target_since on went to the present one.
  ALTER TABLE destinations ADD COLUMN target_since INTEGER NOT NULL DEFAULT 0;
  CREATE TABLE sent_ranges (destination TEXT NOT NULL, target TEXT NOT NULL, first_span INTEGER NOT NULL, end_span INTEGER NOT NULL) STRICT;

  -- Retained spans that an operator wants sent again. Their chunk is not evicted meanwhile.
  CREATE TABLE resends (
    chunk INTEGER NOT NULL,
    destination TEXT NOT NULL,
    span_count INTEGER NOT NULL,
    slices TEXT NOT NULL, -- JSON: [start, end] in bytes, for each stretch of the chunk
    PRIMARY KEY (chunk, destination)
  ) STRICT, WITHOUT ROWID;

  -- What went out as incomplete when a run was given up on, so that its late ends repeat none of it.
  ALTER TABLE runs ADD COLUMN incomplete_spans BLOB;

  -- JSON: a segment's place in its caller's trace. Null for a trace of its own, which all earlier segments stay.
  ALTER TABLE runs ADD COLUMN placement TEXT;
  ALTER TABLE pauses ADD COLUMN placement TEXT;

  -- The resources of projects, as JSON: see store/resources.ts. A run keeps the one that it began with.
  CREATE TABLE resources (id INTEGER PRIMARY KEY, attributes TEXT NOT NULL, configured_at REAL NOT NULL) STRICT;
  ALTER TABLE runs ADD COLUMN resource INTEGER;

  -- No span's number is given out twice: see nextSpanNumber.
  CREATE TRIGGER chunks_deleted AFTER DELETE ON chunks BEGIN
    INSERT INTO meta VALUES ('next_span', CAST(OLD.id + OLD.span_count AS TEXT))
      ON CONFLICT DO UPDATE SET value = excluded.value WHERE CAST(excluded.value AS INTEGER) > CAST(value AS INTEGER);
  END;

  -- Chunks that were sent ahead of a backlog, which a destination's cursor passes over.
  CREATE TABLE overtaken (chunk INTEGER NOT NULL, destination TEXT NOT NULL, PRIMARY KEY (chunk, destination)) STRICT, WITHOUT ROWID;

  -- Open spans are compressed like the others.
  UPDATE runs SET open_spans = pack(open_spans) WHERE open_spans IS NOT NULL;
  -- Where they are many, the column holds only their difference from these: see store/open-spans.ts.
  CREATE TABLE open_bases (run INTEGER PRIMARY KEY, spans BLOB NOT NULL) STRICT;
  CREATE TRIGGER open_bases_end AFTER UPDATE OF open_spans ON runs WHEN new.open_spans IS NULL
    BEGIN DELETE FROM open_bases WHERE run = new.id; END;

  -- A file whose signature is -1 is not finished, and these say why.
  ALTER TABLE files ADD COLUMN is_cut INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE files ADD COLUMN failure TEXT;
  CREATE INDEX files_unfinished ON files (path) WHERE signature = -1;

  -- Segments that are finished and not retained leave runs, and keep only these entries: see model/finished-segments.ts.
  CREATE TABLE finished (key INTEGER PRIMARY KEY, value ANY NOT NULL) STRICT;
  -- A table-valued function gives no row for an argument that is null.
  INSERT OR REPLACE INTO finished SELECT key, value
    FROM runs, finished_entries(trace_id, coalesce(segment_id, ''), coalesce(family, trace_id), fingerprint)
    WHERE finished AND id NOT IN (SELECT id FROM retained) ORDER BY key;
  DELETE FROM runs WHERE finished AND id NOT IN (SELECT id FROM retained);
  DELETE FROM parts WHERE run NOT IN (SELECT id FROM runs);
  INSERT INTO meta SELECT 'progress_bytes', CAST(CAST(total(pgsize) AS INTEGER) AS TEXT) FROM dbstat
    WHERE aggregate = TRUE AND name IN ('finished', 'pauses', 'passed_segments');

  -- What a refused run will be known by if it comes whole (see model/run-keys.ts), and what tells its refusal from a later one.
  ALTER TABLE quarantine ADD COLUMN run_key TEXT;
  ALTER TABLE quarantine ADD COLUMN segment_id TEXT;
  ALTER TABLE quarantine ADD COLUMN digest TEXT;
  CREATE INDEX quarantine_run_keys ON quarantine (run_key);
  CREATE INDEX quarantine_segments ON quarantine (segment_id);
  CREATE INDEX quarantine_standing ON quarantine (id) WHERE state <> 'discarded';

  -- Logs of Pilotage responses: see model/logs.ts. Files are read once more, so that the logs among them become known.
  CREATE TABLE log_files (
    reading INTEGER PRIMARY KEY,
    log INTEGER NOT NULL,
    path TEXT NOT NULL,
    real_path TEXT NOT NULL,
    first_content INTEGER NOT NULL,
    has_ended INTEGER NOT NULL,
    details TEXT NOT NULL -- JSON: the other fields of a LogFile
  ) STRICT;
  CREATE INDEX log_files_logs ON log_files (log);
  CREATE INDEX log_files_paths ON log_files (path);
  CREATE INDEX log_files_real_paths ON log_files (real_path);
  CREATE INDEX log_files_contents ON log_files (first_content);
  CREATE TABLE log_runs (
    content INTEGER NOT NULL,
    log INTEGER NOT NULL,
    reading INTEGER NOT NULL, -- the last that met it, and where
    byte_offset INTEGER NOT NULL,
    trace_id BLOB NOT NULL,
    PRIMARY KEY (content, log, reading, byte_offset)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE log_ids (key INTEGER PRIMARY KEY) STRICT; -- the beginning of each trace id in log_runs
  DELETE FROM files;

  -- Runs that wait for an approval or an answer: see waits.ts.
  CREATE TABLE waits (
    key TEXT NOT NULL,
    trace_id TEXT NOT NULL,
    is_pause INTEGER NOT NULL,
    at REAL NOT NULL,
    folder TEXT NOT NULL, -- of its source
    workflow TEXT,
    reason TEXT,
    PRIMARY KEY (key, is_pause, trace_id)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX waits_runs ON waits (trace_id);

  -- Whole runs and their figures: see run-links.ts and rollups.ts. old-figures.ts fills them in for format 1.
  -- The rows are now in the order of their ids, so that a backlog appends them, whatever its times.
  ALTER TABLE retained RENAME TO retained_by_time;
  CREATE TABLE retained (
    id INTEGER PRIMARY KEY,
    run_id TEXT,
    format TEXT NOT NULL,
    entry TEXT,
    status TEXT NOT NULL,
    reason TEXT,
    error TEXT,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    span_count INTEGER NOT NULL,
    agents TEXT NOT NULL,
    tools TEXT NOT NULL,
    expires_at REAL NOT NULL,
    run_key INTEGER,
    is_resumed INTEGER NOT NULL DEFAULT 0,
    figures TEXT -- see model/figures.ts
  ) STRICT;
  INSERT INTO retained SELECT *, NULL, 0, NULL FROM retained_by_time ORDER BY id;
  DROP TABLE retained_by_time;
  CREATE INDEX retained_times ON retained (started_at, id);
  CREATE INDEX retained_runs ON retained (run_key) WHERE run_key IS NOT NULL;
  CREATE INDEX retained_incomplete ON retained (run_id) WHERE status = 'incomplete';
  CREATE TABLE rollups (
    number INTEGER PRIMARY KEY,
    size INTEGER NOT NULL,
    first REAL NOT NULL,
    last REAL NOT NULL,
    first_expiry REAL NOT NULL,
    last_expiry REAL NOT NULL
  ) STRICT;
  CREATE TABLE rollup_parts (rollup INTEGER NOT NULL, name TEXT NOT NULL, layout TEXT, bytes BLOB NOT NULL, UNIQUE (rollup, name)) STRICT;
  CREATE TABLE rolled_up (below INTEGER NOT NULL) STRICT;
  INSERT INTO rolled_up VALUES (0);
  CREATE TABLE stale_runs (key INTEGER PRIMARY KEY) STRICT;
  -- An insert has no trigger, which would double its cost: span-log.ts notes the few that are stale.
  CREATE TRIGGER retained_updated AFTER UPDATE ON retained BEGIN
    INSERT OR IGNORE INTO stale_runs SELECT coalesce(OLD.run_key, OLD.id) AS key FROM rolled_up WHERE key < below;
    INSERT OR IGNORE INTO stale_runs SELECT NEW.run_key FROM rolled_up WHERE NEW.run_key < below;
  END;
  CREATE TRIGGER retained_deleted AFTER DELETE ON retained BEGIN
    INSERT OR IGNORE INTO stale_runs SELECT coalesce(OLD.run_key, OLD.id) AS key FROM rolled_up WHERE key < below;
  END;

  -- Processing for one destination: see store/processed-outbox.ts. A room is a destination's, or its resend's.
  CREATE TABLE segment_states (room TEXT NOT NULL, segment TEXT NOT NULL, state TEXT NOT NULL, PRIMARY KEY (room, segment)) STRICT, WITHOUT ROWID;
  CREATE TABLE cut_segments (room TEXT PRIMARY KEY, segment TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE undecided (
    id INTEGER PRIMARY KEY,
    room TEXT NOT NULL,
    segment TEXT NOT NULL,
    span_count INTEGER NOT NULL,
    spans BLOB NOT NULL
  ) STRICT;
  CREATE INDEX undecided_segments ON undecided (room, segment, span_count);
  -- Processed spans that were still owed when a resend was asked for, and which it passes over.
  CREATE TABLE resend_skips (destination TEXT NOT NULL, span TEXT NOT NULL, PRIMARY KEY (destination, span)) STRICT, WITHOUT ROWID;

  -- Known losses that no operator has acknowledged.
  CREATE TABLE losses (
    code TEXT NOT NULL,
    subject TEXT NOT NULL, -- a destination's name, or a journal's path
    segment_id TEXT NOT NULL, -- empty where the loss is only a count
    count INTEGER NOT NULL,
    reason TEXT NOT NULL,
    last_at REAL NOT NULL,
    PRIMARY KEY (code, subject, segment_id)
  ) STRICT, WITHOUT ROWID;
  -- Losses whose segments were never seen: the rowids between two rows of a journal.
  CREATE TABLE gaps (
    journal TEXT NOT NULL,
    below INTEGER NOT NULL,
    below_id TEXT NOT NULL,
    above INTEGER NOT NULL,
    above_id TEXT NOT NULL,
    found_at REAL NOT NULL,
    PRIMARY KEY (journal, below, below_id, above, above_id)
  ) STRICT, WITHOUT ROWID;
  `,
];

/** The functions that the migrations call. */
export function defineMigrationFunctions(db: Database): void {
  db.function("pack", (spans: Buffer) => pack(spans));
  db.table("finished_entries", {
    parameters: ["of_trace", "of_segment", "of_family", "of_fingerprint"],
    columns: ["key", "value"],
    *rows(...row: unknown[]) {
      const [traceId, segmentId, family, fingerprint] = row as [string, string, string, number];
      const entries = entriesOf({ traceId, segmentId: segmentId || undefined, family, fingerprint });
      for (const [key, value] of entries) yield [key, typeof value === "number" ? BigInt(value) : value];
    },
  });
}
