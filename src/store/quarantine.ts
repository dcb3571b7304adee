import type { Refusal } from "../model/items.js";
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

const CHOSEN = "state <> 'discarded' AND (@runId IS NULL OR run_id = @runId)";

/** Runs that were refused: where they are and why, but nothing that they hold. */
export class Quarantine {
  readonly #db: StateDatabase;

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  /** False when this refusal is on record already, or was discarded. */
  hold(key: string, source: string, { runId, code, path, message, diagnostic }: Refusal, now: number): boolean {
    const known = this.#db.get<{ state: string; code: string }>(
      "SELECT state, code FROM quarantine WHERE key = ?",
      key,
    );
    if (known?.state === "discarded") return false;
    this.#db.run(
      `INSERT INTO quarantine (key, source, run_id, code, path, message, diagnostic, refused_at, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'held')
       ON CONFLICT (key) DO UPDATE SET (source, code, path, message, diagnostic, state)
         = (excluded.source, excluded.code, excluded.path, excluded.message, excluded.diagnostic, 'held')`,
      key,
      source,
      runId ?? null,
      code,
      path,
      message,
      diagnostic ? JSON.stringify(diagnostic) : null,
      now,
    );
    return known?.state !== "held" || known.code !== code;
  }

  /** Keeps only the newest entries of a source that can send any number of them. */
  trim(source: string, count: number): void {
    const older = "SELECT id FROM quarantine WHERE source = ? ORDER BY id DESC LIMIT -1 OFFSET ?";
    this.#db.run(`DELETE FROM quarantine WHERE id IN (${older})`, source, count);
  }

  /** The run has now been read whole. */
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

  /** Marks the entries, or those of one run id, to be read again, or to be dropped for good. Returns how many. */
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
