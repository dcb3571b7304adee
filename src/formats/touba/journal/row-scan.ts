// Lists the rows of a journal's segments table that are new. It only spares work: what was read is in the ledger.
//
// The head is the last row listed. While it is still there, every new row has a higher rowid. If an archive took it,
// rowids may have been used again, and the scan starts over. The mark is a row like the head, but is stored and so survives
// a restart. Rowids that are missing above it were there once, and are reported as gaps.
//
// When many rows are new, they can be set aside as history, and the scan goes on from the last of them.
import type { Gap, JournalMark, RowPlace } from "../../../model/ledger.js";
import { gapsAmong } from "./gaps.js";
import type { JournalQueries, StoredSegment } from "./journal-queries.js";

export interface Listing {
  rows: StoredSegment[];
  /** The last rowid of all that are to be listed. */
  lastRowid: number;
  /** The id of the last row of the history, if that has gone. No row above it would show its gap. */
  goneId?: string | undefined;
  /** Call it once the rows have been read. It gives the gaps among them, and the mark if that has moved. */
  advance(): { gaps: Gap[]; mark: JournalMark | undefined };
}

export class RowScan {
  /** Rowids above `after` and up to `last`, which are set aside. */
  history: { after: number; last: number; lastId: string | undefined } | undefined;
  readonly #path: string;
  readonly #identity: string;
  #head: JournalMark | undefined;
  #mark: JournalMark | undefined;
  #isWrittenOver = false;

  constructor(path: string, identity: string, mark: JournalMark | undefined) {
    this.#path = path;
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
      if (!rows.length || head !== this.#head) return { gaps: [], mark: undefined };
      this.#head = this.#markOf(rows.at(-1)!);
      if (this.history) return { gaps: gapsAmong(this.#path, head!, rows), mark: undefined };
      return this.#moveMark(rows, this.#head.rowid >= lastRowid ? this.#head : undefined);
    };
    return { rows, lastRowid, advance };
  }

  /** Makes history of all the new rows. Returns the rowid after which they begin. */
  setAside(queries: JournalQueries): number {
    const after = this.#head?.rowid ?? 0;
    const last = queries.lastRowid();
    this.#head = last ? this.#markOf({ rowid: last, id: queries.idAt(last)! }) : undefined;
    this.history = Object.assign(this.history ?? { after }, { last, lastId: this.#head?.id });
    return after;
  }

  /** Undefined when no history is left. */
  listHistory(queries: JournalQueries): Listing | undefined {
    const { history } = this;
    if (!history) return undefined;
    const { last: lastRowid, lastId } = history;
    const rows = queries.segmentsAfter(history.after).filter(({ rowid }) => rowid <= lastRowid);
    const advance: Listing["advance"] = () => {
      if (history !== this.history) return { gaps: [], mark: undefined };
      history.after = rows.at(-1)?.rowid ?? lastRowid;
      if (history.after >= history.last) this.history = undefined;
      const upTo = rows.length ? rows : [{ rowid: lastRowid, id: lastId ?? "" }];
      return this.#moveMark(upTo, this.history ? undefined : this.#head);
    };
    return { rows, lastRowid, advance, goneId: rows.length ? undefined : lastId };
  }

  #check(queries: JournalQueries): void {
    const holds = ({ rowid, id }: JournalMark): boolean => queries.idAt(rowid) === id;
    if (this.#head && holds(this.#head)) return;
    const isAnotherFile = this.#isWrittenOver || this.#mark?.identity !== this.#identity;
    if (this.#mark && isAnotherFile && !holds(this.#mark)) this.#mark = undefined;
    this.startOver();
    this.#isWrittenOver = false;
  }

  #markOf({ rowid, id }: RowPlace): JournalMark {
    return { rowid, id, identity: this.#identity };
  }

  /** `end` is given when the scan is through, and becomes the mark even if it is lower. Without a mark there are no gaps. */
  #moveMark(rows: RowPlace[], end: JournalMark | undefined): ReturnType<Listing["advance"]> {
    const [from, last] = [this.#mark, rows.at(-1)!];
    const mark = end ?? (from && last.id && last.rowid > from.rowid ? this.#markOf(last) : undefined);
    this.#mark = mark ?? from;
    return { gaps: from ? gapsAmong(this.#path, from, rows) : [], mark };
  }
}
