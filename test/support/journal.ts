import { hash } from "node:crypto";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import type { Segment, TraceEvent } from "./standin/index.js";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS touba_trace_storage (
    singleton INTEGER PRIMARY KEY CHECK (singleton = 1), format TEXT NOT NULL, bytes INTEGER NOT NULL CHECK (bytes >= 0));
  CREATE TABLE IF NOT EXISTS touba_trace_segments (
    id TEXT PRIMARY KEY, run_id TEXT NOT NULL, header TEXT NOT NULL, header_hash TEXT NOT NULL,
    start_index INTEGER NOT NULL, event_count INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL,
    closed INTEGER NOT NULL DEFAULT 0 CHECK (closed IN (0, 1)));
  CREATE TABLE IF NOT EXISTS touba_trace_events (
    segment_id TEXT NOT NULL, sequence_index INTEGER NOT NULL, event_id TEXT NOT NULL, kind TEXT NOT NULL,
    body TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (segment_id, sequence_index), UNIQUE (segment_id, event_id));
  CREATE TABLE IF NOT EXISTS touba_trace_origins (
    run_id TEXT PRIMARY KEY, body TEXT NOT NULL, digest TEXT NOT NULL, bytes INTEGER NOT NULL);
  CREATE INDEX IF NOT EXISTS touba_trace_runs ON touba_trace_segments (run_id, id);
  CREATE INDEX IF NOT EXISTS touba_trace_handler_isolation
    ON touba_trace_events (json_extract(body, '$.payload.tool_ref'))
    WHERE kind = 'tool_execution_status' AND json_extract(body, '$.payload.handler_isolation') IS NOT NULL;
  INSERT OR IGNORE INTO touba_trace_storage VALUES (1, 'touba-trace-storage-v1', 0);`;

const ARCHIVABLE_RUNS = `
  SELECT s.run_id FROM touba_trace_segments s
  JOIN touba_trace_events e ON e.segment_id = s.id AND e.sequence_index = s.start_index + s.event_count - 1
  WHERE json_extract(e.body, '$.payload.status') = 'success' AND s.rowid IN (
    SELECT max(rowid) FROM touba_trace_segments GROUP BY run_id HAVING min(closed) = 1)`;

type Stored = Pick<Segment, "id" | "header" | "events">;

/** Writes a journal as Touba does: the same schema, file modes, counters and locks. Like Touba, it checks no event. */
export class Journal {
  readonly path: string;
  /** For tests that damage rows or hold locks. */
  readonly db: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  /** Touba syncs every commit to disk. That is slow and changes no lock, so it is off. */
  constructor(path: string) {
    this.path = path;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    createPrivate(path);
    this.db = new Database(path, { timeout: 5000 });
    for (const pragma of ["trusted_schema=OFF", "cache_size=-2048", "journal_mode=DELETE", "synchronous=OFF"]) {
      this.db.pragma(pragma);
    }
    this.#transaction(() => this.db.exec(SCHEMA));
  }

  /** Adds the segment's row, without events. */
  open({ id, header, events }: Stored): void {
    const text = JSON.stringify(header);
    const bytes = Buffer.byteLength(text);
    const row = [id, header.run.run_id, text, hash("sha256", text), events[0]?.sequence_index ?? 0, bytes];
    this.#transaction(() => {
      this.#run("INSERT INTO touba_trace_segments VALUES (?, ?, ?, ?, ?, 0, ?, 0)", ...row);
      this.#run("UPDATE touba_trace_storage SET bytes = bytes + ?", bytes);
    });
  }

  /** Commits the events in one transaction. `run_completed` closes the segment. */
  append(segmentId: string, events: readonly TraceEvent[]): void {
    this.#transaction(() => {
      let bytes = 0;
      for (const event of events) {
        const body = JSON.stringify(event);
        bytes += Buffer.byteLength(body);
        const row = [segmentId, event.sequence_index, event.event_id, event.kind, body, hash("sha256", body)];
        this.#run("INSERT INTO touba_trace_events VALUES (?, ?, ?, ?, ?, ?)", ...row);
      }
      const closed = Number(events.at(-1)?.kind === "run_completed");
      const update = "UPDATE touba_trace_segments SET event_count = event_count + ?, bytes = bytes + ?, closed = ?";
      this.#run(`${update} WHERE id = ?`, events.length, bytes, closed, segmentId);
      this.#run("UPDATE touba_trace_storage SET bytes = bytes + ?", bytes);
    });
  }

  /** Commits whole segments in one transaction. */
  write(segments: Iterable<Stored>): void {
    this.#transaction(() => {
      for (const segment of segments) {
        this.open(segment);
        this.append(segment.id, segment.events);
      }
    });
  }

  /** `touba trace archive --apply`: copies the whole journal, then deletes the runs that succeeded. Returns their ids. */
  archive(destination: string): string[] {
    const runIds = this.db.prepare(ARCHIVABLE_RUNS).pluck().all() as string[];
    if (runIds.length === 0) return runIds;
    createPrivate(destination);
    this.#run("VACUUM INTO ?", destination);
    const ofRun = "FROM touba_trace_segments WHERE run_id = ?";
    this.#transaction(() => {
      for (const runId of runIds) {
        this.#run(`UPDATE touba_trace_storage SET bytes = bytes - (SELECT sum(bytes) ${ofRun})`, runId);
        this.#run(`DELETE FROM touba_trace_events WHERE segment_id IN (SELECT id ${ofRun})`, runId);
        this.#run(`DELETE ${ofRun}`, runId);
      }
    });
    return runIds;
  }

  close(): void {
    this.db.close();
  }

  #transaction(body: () => void): void {
    if (this.db.inTransaction) body();
    else this.db.transaction(body).immediate();
  }

  #run(sql: string, ...values: unknown[]): void {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.db.prepare(sql));
    this.#statements.get(sql)!.run(...values);
  }
}

/** Never opens a file that exists: closing it would drop this process's locks on it. */
function createPrivate(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

/** Adds the segments to the journal at `path`, making it if need be, and returns the path. */
export function writeJournal(path: string, segments: Iterable<Stored>): string {
  const journal = new Journal(path);
  try {
    journal.write(segments);
  } finally {
    journal.close();
  }
  return path;
}
