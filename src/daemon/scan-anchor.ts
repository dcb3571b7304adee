import type { JournalQueries, StoredSegment } from "../formats/touba/journal/journal-queries.js";
import type { StateDatabase } from "../store/database.js";

interface Place {
  rowid: number;
  id: string;
  /** The file that it was in. */
  identity: string;
}

/**
 * The last row that a journal's scan reached. While that row is still there, every new row has a higher rowid; if an
 * archive took it, rowids may have been used again, and the scan starts over. It spares work only: progress is in the store.
 */
export class ScanAnchor {
  readonly #db: StateDatabase;
  readonly #markKey: string;
  readonly #identity: string;
  #anchor: Place | undefined;
  /** The furthest that any scan has come, also before a restart. Rowids missing above it were there once, unread. */
  #mark: Place | undefined;
  #isWrittenOver = false;

  constructor(db: StateDatabase, path: string, identity: string) {
    this.#db = db;
    this.#markKey = `anchor ${path}`;
    this.#identity = identity;
    this.#mark = db.meta<Place>(this.#markKey);
  }

  get hasMark(): boolean {
    return this.#mark !== undefined;
  }

  drop(): void {
    this.#anchor = undefined;
  }

  /** An older copy was written over the file, and the gaps in its rowids say nothing of what we have read. */
  noteWrittenOver(): void {
    this.#anchor = undefined;
    this.#isWrittenOver = true;
  }

  /** The rowid to scan from. */
  check(queries: JournalQueries): number {
    const holds = ({ rowid, id }: Place): boolean => queries.idAt(rowid) === id;
    if (this.#anchor && holds(this.#anchor)) return this.#anchor.rowid;
    const isAnotherFile = this.#isWrittenOver || this.#mark?.identity !== this.#identity;
    if (this.#mark && isAnotherFile && !holds(this.#mark)) this.#mark = undefined;
    this.#anchor = undefined;
    this.#isWrittenOver = false;
    return 0;
  }

  /** Moves past these rows, and counts those that are missing since the mark. Without a mark, the past is not judged. */
  advance(rows: StoredSegment[], isLast: boolean): number {
    const { rowid, id } = rows.at(-1)!;
    this.#anchor = { rowid, id, identity: this.#identity };
    const from = this.#mark?.rowid ?? Infinity;
    if (rowid <= from && !isLast) return 0;
    this.#db.setMeta(this.#markKey, this.#anchor);
    this.#mark = this.#anchor;
    return Math.max(0, rowid - from - rows.filter((row) => row.rowid > from).length);
  }
}
