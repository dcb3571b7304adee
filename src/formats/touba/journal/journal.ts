import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "better-sqlite3";
import { openDatabase } from "../../../sqlite.js";
import { JournalQueries } from "./journal-queries.js";
import { requireJournal, troubleOf } from "./journal-trouble.js";
import { sniff } from "./sniff.js";

/** How long a command that keeps no state waits for a journal's lock. */
export const JOURNAL_PATIENCE_MILLIS = 60_000;
const MAX_RETRY_MILLIS = 20;

/**
 * A read-only connection to a Touba journal. A read blocks Touba's commits, so each is synchronous and short.
 * Only the main thread opens journals: connections in one process share a lock, and overlapping reads would never let go.
 */
export class Journal {
  /** The longest that any read in this process has kept a writer waiting. */
  static longestHoldMillis = 0;
  readonly path: string;
  readonly modifiedAt: number;
  /** How long a read waits for a writer. */
  patienceMillis: number;
  readonly #db: Database;
  #queries: JournalQueries | undefined;

  constructor(path: string, patienceMillis: number) {
    this.path = path;
    this.patienceMillis = patienceMillis;
    try {
      requireJournal(path, sniff(path));
      this.modifiedAt = statSync(path).mtimeMs;
      this.#db = openDatabase(path, { readonly: true, fileMustExist: true, timeout: 0 });
    } catch (error) {
      throw troubleOf(error);
    }
  }

  /** Runs `query` in one read transaction, as soon as no writer is committing. Rejects with a `JournalTrouble`. */
  async read<T>(query: (queries: JournalQueries) => T, signal?: AbortSignal): Promise<T> {
    const began = performance.now();
    for (let wait = 1; ; wait = Math.min(wait + 0.25, MAX_RETRY_MILLIS)) {
      try {
        return this.#readNow(query);
      } catch (error) {
        const trouble = troubleOf(error);
        if (trouble.code !== "JournalBusy" || signal?.aborted || performance.now() - began >= this.patienceMillis)
          throw trouble;
      }
      await sleep(wait);
    }
  }

  /** SQLite trusts its cached pages while the header's counters stay, as they can when a file is written over. */
  forgetPages(): void {
    this.#db.exec("PRAGMA shrink_memory");
  }

  close(): void {
    this.#db.close();
  }

  #readNow<T>(query: (queries: JournalQueries) => T): T {
    const db = this.#db;
    if (!this.#queries) {
      db.exec("PRAGMA trusted_schema = OFF; PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY");
      this.#queries = new JournalQueries(db);
    }
    const began = performance.now();
    this.#queries.begin.run();
    try {
      return query(this.#queries);
    } finally {
      if (db.inTransaction) this.#queries.end.run();
      Journal.longestHoldMillis = Math.max(Journal.longestHoldMillis, performance.now() - began);
    }
  }
}
