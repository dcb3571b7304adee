// Lists the rows of a journal's segments table that are new. It only spares work: what was read is in the ledger.
//
// While the last row listed is still there, every new row has a higher rowid. If an archive took it, rowids may have been
// used again, and the scan starts over. Rowids that are missing above the mark, which survives a restart, were there once.
//
// When many rows are new, they can be set aside as history, and the scan goes on from the last of them.
import type { JournalMark } from "../../../model/ledger.js";
import type { JournalQueries, StoredSegment } from "./journal-queries.js";

export interface Listing {
  rows: StoredSegment[];
  /** The last rowid of all that are to be listed. */
  lastRowid: number;
  /** Call it once the rows have been read. It says how many were missing among them, and the mark if that has moved. */
  advance(): { missing: number; mark: JournalMark | undefined };
}

export class RowScan {
  /** Rowids above `after` and up to `last`, which are set aside. */
  history: { after: number; last: number } | undefined;
  readonly #identity: string;
  #head: JournalMark | undefined;
  #mark: JournalMark | undefined;
  #isWrittenOver = false;

  constructor(identity: string, mark: JournalMark | undefined) {
    this.#identity = identity;
    this.#mark = mark;
  }

  /** Makes the next listing begin at the first row. */
  startOver(): void {
    this.#head = this.history = undefined;
  }

  /** An older copy was written over the file, and the gaps in its rowids say nothing of what we have read. */
  noteWrittenOver(): void {
    this.startOver();
    this.#isWrittenOver = true;
  }

  listNew(queries: JournalQueries): Listing {
    this.#check(queries);
    const lastRowid = queries.lastRowid();
    const head = this.#head;
    const rows = head?.rowid === lastRowid ? [] : queries.segmentsAfter(head?.rowid ?? 0);
    const advance: Listing["advance"] = () => {
      // The other listing may have made the scan start over meanwhile.
      if (!rows.length || head !== this.#head) return { missing: 0, mark: undefined };
      this.#head = this.#markOf(rows.at(-1)!);
      if (this.history) return { missing: missingAmong(rows, head!.rowid), mark: undefined };
      return this.#moveMark(rows, this.#head.rowid >= lastRowid ? this.#head : undefined);
    };
    return { rows, lastRowid, advance };
  }

  /** Sets aside all that is new. Returns the rowid that this comes after. */
  setAside(queries: JournalQueries): number {
    const after = this.#head?.rowid ?? 0;
    const last = queries.lastRowid();
    this.#head = last ? this.#markOf({ rowid: last, id: queries.idAt(last)! }) : undefined;
    this.history = Object.assign(this.history ?? { after }, { last });
    return after;
  }

  /** Undefined when no history is left. */
  listHistory(queries: JournalQueries): Listing | undefined {
    const { history } = this;
    if (!history) return undefined;
    const lastRowid = history.last;
    const rows = queries.segmentsAfter(history.after).filter(({ rowid }) => rowid <= lastRowid);
    const advance: Listing["advance"] = () => {
      if (history !== this.history) return { missing: 0, mark: undefined };
      history.after = rows.at(-1)?.rowid ?? lastRowid;
      if (history.after >= history.last) this.history = undefined;
      return this.#moveMark(rows, this.history ? undefined : this.#head, history.after);
    };
    return { rows, lastRowid, advance };
  }

  #check(queries: JournalQueries): void {
    const holds = ({ rowid, id }: JournalMark): boolean => queries.idAt(rowid) === id;
    if (this.#head && holds(this.#head)) return;
    const isAnotherFile = this.#isWrittenOver || this.#mark?.identity !== this.#identity;
    if (this.#mark && isAnotherFile && !holds(this.#mark)) this.#mark = undefined;
    this.startOver();
    this.#isWrittenOver = false;
  }

  #markOf({ rowid, id }: Pick<StoredSegment, "rowid" | "id">): JournalMark {
    return { rowid, id, identity: this.#identity };
  }

  /** `end` is given when the scan is through, and becomes the mark wherever that was. Without a mark, the past is not judged. */
  #moveMark(rows: StoredSegment[], end: JournalMark | undefined, upTo?: number): ReturnType<Listing["advance"]> {
    const from = this.#mark?.rowid ?? Infinity;
    const last = rows.at(-1);
    const mark = end ?? (last && last.rowid > from ? this.#markOf(last) : undefined);
    this.#mark = mark ?? this.#mark;
    return { missing: missingAmong(rows, from, upTo), mark };
  }
}

const missingAmong = (rows: StoredSegment[], after: number, upTo: number = rows.at(-1)!.rowid): number =>
  Math.max(0, upTo - after - rows.filter(({ rowid }) => rowid > after).length);
