// Applies the filters of a search to tables of runs.
import { FAILED } from "../model/figures.js";
import { filtersCost, isNamed, isWithin, NAME_FILTERS, NO_COST, type RunFilter } from "./run-filter.js";
import { FIT } from "./run-ids.js";
import { isCurrency, microsAt, ROW_SHIFT, type RunList, type RunTable } from "./run-table.js";

/** Some runs of a table: those whose rows are 1 in the mask. */
export interface Selection<Table extends RunTable = RunTable> {
  table: Table;
  mask: Uint8Array;
}

/** Each row's amount in the currency, or else its largest. */
export function costsOf(table: RunTable, currency: string | undefined): Float64Array {
  const costs = new Float64Array(table.size).fill(NO_COST);
  for (const { measure, words } of table.lists("entry")) {
    if (currency ? measure !== currency : !isCurrency(measure)) continue;
    for (let at = 0; at < words.length; at += 2) {
      const row = words[at]! >>> ROW_SHIFT;
      costs[row] = Math.max(costs[row]!, microsAt(words, at));
    }
  }
  return costs;
}

function keepWithin(mask: Uint8Array, values: Float64Array, least = -Infinity, most = Infinity): void {
  for (let row = 0; row < mask.length; row++) if (values[row]! < least || values[row]! > most) mask[row] = 0;
}

/** Keeps the rows that are in one of the lists, by a word that has all of `bits`. */
function keepListed(mask: Uint8Array, lists: RunList[], bits: number): void {
  const listed = new Uint8Array(mask.length);
  for (const { measure, words } of lists) {
    if (isCurrency(measure)) continue;
    for (let at = 0; at < words.length; at++) if ((words[at]! & bits) === bits) listed[words[at]! >>> ROW_SHIFT] = 1;
  }
  for (let row = 0; row < mask.length; row++) mask[row]! &= listed[row]!;
}

/** Whether any row is left. */
function narrow({ table, mask }: Selection, filter: RunFilter): boolean {
  const { since, until, failedCall, minDuration, maxDuration } = filter;
  if (table.last < since! || table.first > until!) return false;
  if (!isWithin(table.first, since, until) || !isWithin(table.last, since, until))
    keepWithin(mask, table.column("start"), since, until);
  if ((minDuration ?? maxDuration) !== undefined) keepWithin(mask, table.column("duration"), minDuration, maxDuration);
  if (filtersCost(filter)) keepWithin(mask, costsOf(table, filter.currency), filter.minMicros ?? 0, filter.maxMicros);
  for (const kind of NAME_FILTERS) {
    const wanted = filter[kind];
    if (!wanted || !mask.includes(1)) continue;
    const named = table.lists(kind).filter(({ name }) => isNamed(kind, wanted, name));
    keepListed(mask, named, 0);
  }
  if (failedCall) {
    const named = (["agent", "tool", "model"] as const).flatMap((kind) =>
      table.lists(kind).filter(({ name }) => isNamed(kind, failedCall, name)),
    );
    keepListed(mask, named, FAILED);
  }
  return mask.includes(1);
}

export const allOf = <Table extends RunTable>(tables: Table[]): Selection<Table>[] =>
  tables.map((table) => ({ table, mask: table.rows() }));

export const select = <Table extends RunTable>(from: Selection<Table>[], filter: RunFilter): Selection<Table>[] =>
  from.map(({ table, mask }) => ({ table, mask: mask.slice() })).filter((each) => narrow(each, filter));

function fitsIn({ table, mask }: Selection, id: string): Uint8Array {
  const [fits, bytes] = [new Uint8Array(table.size), table.ids()];
  const text = bytes.includes(id) ? bytes.toString() : "";
  let [row, lineEnd] = [-1, -1];
  for (let at = text.indexOf(id); at >= 0; at = text.indexOf(id, at + 1)) {
    for (; lineEnd < at; row++) lineEnd = text.indexOf("\n", lineEnd + 1);
    const fit = text[at - 1] !== "\t" ? FIT.part : text[at + id.length] === "\t" ? FIT.whole : FIT.start;
    if (mask[row] && fit > fits[row]!) fits[row] = fit;
  }
  return fits;
}

/** The runs that an id, or a part of one, fits best. */
export function selectById<Table extends RunTable>(from: Selection<Table>[], id: string): Selection<Table>[] {
  if (!id || /[\t\n]/.test(id)) return [];
  const found = from.map((each) => ({ table: each.table, fits: fitsIn(each, id.toLowerCase()) }));
  const best = [FIT.whole, FIT.start].find((fit) => found.some(({ fits }) => fits.includes(fit))) ?? FIT.part;
  return found.flatMap(({ table, fits }) =>
    fits.includes(best) ? [{ table, mask: fits.map((fit) => Number(fit === best)) }] : [],
  );
}

export function countOf(selections: Selection[]): number {
  let count = 0;
  for (const { mask } of selections) for (let row = 0; row < mask.length; row++) count += mask[row]!;
  return count;
}

/** When the newest of the runs began. */
export function newestStart(selections: Selection[]): number | undefined {
  let newest = -Infinity;
  for (const { table, mask } of selections.toSorted((a, b) => b.table.last - a.table.last)) {
    if (table.last <= newest) break;
    if (!mask.includes(1)) continue;
    for (const [row, start] of table.column("start").entries()) if (mask[row] && start > newest) newest = start;
  }
  return newest > -Infinity ? newest : undefined;
}
