// Rowids that are missing between two rows were there once. An archive is a copy of the whole journal, rowids and all, so
// one that holds a row next to a gap shows which of its own rows were in it.
import type { ArchiveCheckpoint, Gap, RowPlace } from "../../../model/ledger.js";
import type { JournalQueries } from "./journal-queries.js";

/** `rows` are in order. Those up to `below` are passed over. */
export function gapsAmong(journal: string, below: RowPlace, rows: RowPlace[]): Gap[] {
  const gaps: Gap[] = [];
  for (const { rowid, id } of rows) {
    if (rowid <= below.rowid) continue;
    if (rowid > below.rowid + 1)
      gaps.push({ journal, below: { rowid: below.rowid, id: below.id }, above: { rowid, id } });
    below = { rowid, id };
  }
  return gaps;
}

/**
 * The parts of these gaps that an archive, which has been read, fills. SQLite reuses no rowid below a row that exists, so
 * if the archive holds the row above a gap, its rows in the gap are the missing ones. If it holds only the row below, it
 * may be an older archive with other segments there, so only `firstMet` counts: the rows whose segments were new to us.
 */
export function filledBy(archive: JournalQueries, gaps: Gap[], firstMet: Set<number>): ArchiveCheckpoint["filled"] {
  const holds = ({ rowid, id }: RowPlace): boolean => archive.idAt(rowid) === id;
  return gaps.flatMap((gap) => {
    const { journal, below, above } = gap;
    const isProven = holds(above);
    const rows = isProven || (firstMet.size && holds(below)) ? archive.closedBetween(below.rowid, above.rowid) : [];
    const supplied = rows.filter(({ rowid }) => isProven || firstMet.has(rowid));
    return supplied.length ? [{ gap, left: gapsAmong(journal, below, [...supplied, above]) }] : [];
  });
}
