import { statfsSync } from "node:fs";
import { MIB } from "../limits.js";
import type { StateDatabase } from "./database.js";
import { NOT_RETAINED, UNTIL_STOP } from "./span-log.js";
import type { Store } from "./store.js";

const CHUNKS_PER_STEP = 32;
/** Touba may share the disk, and a full one stops its runs. */
const MAX_DISK_RESERVE = 128 * MIB;

/** Chunks that are owed to no destination. */
const DELIVERED = `id < (SELECT coalesce(min(chunk), 1e18) FROM destinations WHERE removed_at_span IS NULL)
  AND NOT EXISTS (SELECT 1 FROM destinations WHERE chunks.id >= chunk AND chunks.id < removed_at_span)
  AND NOT EXISTS (SELECT 1 FROM resends WHERE chunk = chunks.id)`;

type Room = "enough" | "storeFull" | "diskFull";

export interface DiskSpace {
  free: number;
  total: number;
}

export function diskSpace(folder: string): DiskSpace {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return { free: bavail * bsize, total: blocks * bsize };
}

export const isNearlyFull = ({ free, total }: DiskSpace): boolean =>
  total > 0 && free < Math.min(MAX_DISK_RESERVE, total / 10);

/** Removes delivered spans, when their time is up or room is short. Undelivered ones are never removed. */
export class Eviction {
  readonly #store: Store;
  readonly #db: StateDatabase;
  readonly #maxBytes: number;
  readonly #disk: () => DiskSpace;

  constructor(store: Store, maxBytes: number, disk: () => DiskSpace) {
    this.#store = store;
    this.#db = store.db;
    this.#maxBytes = maxBytes;
    this.#disk = disk;
  }

  /** Does a bounded step, and returns whether there may be more. */
  expire(now: number): boolean {
    if (this.#db.value("SELECT 1 FROM idempotency WHERE expires_at <= ? LIMIT 1", now))
      this.#db.run("DELETE FROM idempotency WHERE expires_at <= ?", now);
    return this.#remove(
      `SELECT id FROM chunks INDEXED BY chunks_expiry WHERE expires_at <= ? AND ${DELIVERED} LIMIT ${CHUNKS_PER_STEP}`,
      now,
    );
  }

  /** Ends the retention of what was kept only until the daemon stops. */
  endSession(): void {
    if (!this.#db.value("SELECT 1 FROM chunks WHERE expires_at = ? LIMIT 1", UNTIL_STOP)) return;
    this.#db.transaction(() => {
      this.#db.run("UPDATE chunks SET expires_at = ? WHERE expires_at = ?", NOT_RETAINED, UNTIL_STOP);
      this.#db.run("DELETE FROM idempotency WHERE expires_at = ?", UNTIL_STOP);
      this.#stopRetaining("expires_at = ?", UNTIL_STOP);
    });
  }

  /** Evicts the oldest delivered runs until there is room to read more, or none is left. */
  makeRoom(): Room {
    for (;;) {
      const isDiskShort = isNearlyFull(this.#disk()) && (!this.#giveBackToDisk() || isNearlyFull(this.#disk()));
      if (!isDiskShort && (this.#db.fileBytes < this.#maxBytes || this.#store.cappedBytes < this.#maxBytes))
        return "enough";
      if (this.#remove(`SELECT id FROM chunks WHERE ${DELIVERED} ORDER BY id LIMIT 4`)) continue;
      if (isDiskShort) return "diskFull";
      // Open runs and the quarantine alone can outgrow a small cap. Waiting would then never end, so reading goes on a step at a time.
      return this.#db.value("SELECT EXISTS (SELECT 1 FROM chunks) OR EXISTS (SELECT 1 FROM parked)")
        ? "storeFull"
        : "enough";
    }
  }

  #stopRetaining(condition: string, parameter: number): void {
    const runs = this.#db.all<{ id: number }>(`DELETE FROM retained WHERE ${condition} RETURNING id`, parameter);
    this.#store.progress.retire(runs.map(({ id }) => id));
  }

  /** False when the file has no free pages. */
  #giveBackToDisk(): boolean {
    if (!this.#db.value("PRAGMA freelist_count")) return false;
    this.#db.connection.exec("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)");
    return true;
  }

  /** A run goes as a whole with its first chunk, so that a fetch never returns part of one. */
  #remove(select: string, ...parameters: unknown[]): boolean {
    const db = this.#db;
    const chunks = db.all<{ id: number }>(select, ...parameters);
    if (!chunks.length) return false;
    db.transaction(() => {
      for (const { id } of chunks) {
        this.#stopRetaining("id IN (SELECT run FROM parts WHERE chunk = ?)", id);
        db.run("DELETE FROM parts WHERE chunk = ?", id);
        db.run("DELETE FROM overtaken WHERE chunk = ?", id);
        db.run("DELETE FROM chunks WHERE id = ?", id);
        db.run("DELETE FROM chunk_spans WHERE id = ?", id);
      }
    });
    return true;
  }
}
