import type { Refusal, Segment } from "../model/items.js";
import { runKeysOf } from "../model/run-keys.js";
import type { JsonObject } from "../json.js";
import type { StateDatabase } from "./database.js";

export interface QuarantineEntry {
  id: number;
  source: string;
  run_id: string | null;
  code: string;
  path: string;
  message: string;
  refused_at: string;
  diagnostic: JsonObject | null;
}

type Row = Omit<QuarantineEntry, "refused_at" | "diagnostic"> & { refused_at: number; diagnostic: string | null };

type Known = Pick<Row, "run_id" | "code" | "path"> & { state: string; digest: string | null };

const CHOSEN = "state <> 'discarded' AND (@runId IS NULL OR run_id = @runId)";

/** Runs that were refused: where they are and why, but nothing that they hold. */
export class Quarantine {
  readonly #db: StateDatabase;

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  /** False when this refusal is on record already, or was discarded. */
  hold(key: string, source: string, refusal: Refusal, now: number): boolean {
    const { runId = null, code, path, message, diagnostic, runKey = null, digest = null } = refusal;
    const known = this.#db.get<Known>("SELECT state, run_id, code, path, digest FROM quarantine WHERE key = ?", key);
    // Format 1 kept no digest. A repeated refusal has the path of whichever value was read first.
    const isSameFault =
      known?.code === code && (known.digest ?? digest) === digest && (refusal.isRepeated || known.path === path);
    const isSame =
      known?.state === "discarded" ? isSameFault : known?.code === code && (known.run_id ?? runId) === runId;
    if (known && !isSame) this.release(key);
    this.#db.run(
      `INSERT INTO quarantine (key, source, run_id, code, path, message, diagnostic, run_key, segment_id, digest, refused_at, state)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'held')
       ON CONFLICT (key) DO UPDATE SET (source, run_id, path, message, diagnostic, run_key, segment_id, digest, state)
         = (excluded.source, excluded.run_id, excluded.path, excluded.message, excluded.diagnostic, excluded.run_key,
           excluded.segment_id, excluded.digest, iif(state = 'discarded', state, 'held'))`,
      key,
      source,
      runId,
      code,
      path,
      message,
      diagnostic ? JSON.stringify(diagnostic) : null,
      runKey,
      refusal.segmentId ?? refusal.referredSegmentId ?? null,
      digest,
      now,
    );
    return !isSame || known?.state === "replaying";
  }

  /** In any state. A journal's segment has its id for its key. */
  has(key: string): boolean {
    return this.#db.value("SELECT 1 FROM quarantine WHERE key = ?", key) === 1;
  }

  get isEmpty(): boolean {
    return !this.#db.value("SELECT 1 FROM quarantine LIMIT 1");
  }

  /** This run has come whole. Its broken copies are discarded, not forgotten, since they may be read again. */
  discardCopiesOf(segment: Segment): void {
    this.#db.run(
      `UPDATE quarantine SET state = 'discarded' WHERE segment_id = @segmentId
         OR (run_key IN (SELECT value FROM json_each(@keys)) AND (segment_id IS NULL OR @segmentId IS NULL))`,
      { segmentId: segment.segmentId ?? null, keys: JSON.stringify(runKeysOf(segment)) },
    );
  }

  /** Keeps only the newest entries of a source that can send any number of them. */
  trim(source: string, count: number): void {
    const older = "SELECT id FROM quarantine WHERE source = ? ORDER BY state = 'discarded', id DESC LIMIT -1 OFFSET ?";
    this.#db.run(`DELETE FROM quarantine WHERE id IN (${older})`, source, count);
  }

  /** What was refused in this place is no longer there. */
  release(key: string): void {
    this.#db.run("DELETE FROM quarantine WHERE key = ?", key);
  }

  /** Releases a run that is still open, if it was being replayed from this source and has now passed. */
  releaseReplayed(key: string, source: string): void {
    this.#db.run("DELETE FROM quarantine WHERE key = ? AND source = ? AND state = 'replaying'", key, source);
  }

  /** A file has been read again from its start, and only these refusals still stand. */
  keepOnly(source: string, keys: string[]): void {
    this.#db.run(
      "DELETE FROM quarantine WHERE source = ? AND key NOT IN (SELECT value FROM json_each(?))",
      source,
      JSON.stringify(keys),
    );
  }

  /** Marks the entries, or those of one run id, to be read again, or to be dropped. Returns how many. */
  mark(state: "replaying" | "discarded", runId?: string): number {
    return this.#db.transaction(() => {
      if (state === "replaying")
        this.#db.run(`DELETE FROM files WHERE path IN (SELECT source FROM quarantine WHERE ${CHOSEN})`, {
          runId: runId ?? null,
        });
      return this.#db.run(`UPDATE quarantine SET state = @state WHERE ${CHOSEN}`, { state, runId: runId ?? null });
    });
  }

  sourcesToReplay(): string[] {
    return this.#db
      .all<{ source: string }>("SELECT DISTINCT source FROM quarantine WHERE state = 'replaying'")
      .map(({ source }) => source);
  }

  /** After a replay: what was not found again stays held. */
  endReplay(sources: string[]): void {
    this.#db.run(
      "UPDATE quarantine SET state = 'held' WHERE state = 'replaying' AND source IN (SELECT value FROM json_each(?))",
      JSON.stringify(sources),
    );
  }

  runIds(): string[] {
    const sql = "SELECT DISTINCT run_id FROM quarantine WHERE state <> 'discarded' AND run_id IS NOT NULL";
    return this.#db.all<{ run_id: string }>(sql).map(({ run_id: id }) => id);
  }

  /** Of all runs, or of those with one id. */
  count(runId?: string): number {
    return this.#db.value(`SELECT count(*) FROM quarantine WHERE ${CHOSEN}`, { runId: runId ?? null })!;
  }

  /** Newest first, from below the id `before`. */
  list(limit: number, before: number = Number.MAX_SAFE_INTEGER): QuarantineEntry[] {
    const sql = `SELECT id, source, run_id, code, path, message, refused_at, diagnostic FROM quarantine
      WHERE state <> 'discarded' AND id < ? ORDER BY id DESC LIMIT ?`;
    return this.#db.all<Row>(sql, before, limit).map((row) => ({
      ...row,
      refused_at: new Date(row.refused_at).toISOString(),
      diagnostic: row.diagnostic === null ? null : (JSON.parse(row.diagnostic) as JsonObject),
    }));
  }
}
