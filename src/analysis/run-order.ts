// The first few runs of a selection, in some order. Runs that are equal in it come newest first.
import { ROW_SHIFT, type RunTable } from "./run-table.js";
import { costsOf, type Selection } from "./selection.js";

export const SORTS = ["time", "cost", "duration", "model", "version", "entry"] as const;

export interface Order {
  sort: (typeof SORTS)[number];
  isAscending: boolean;
  currency?: string | undefined;
}

/** A run's place in an order. It stays good while runs come and go. */
export type Place = [value: number | string, start: number, key: number];

/** A table whose rows each have a number that is theirs alone. */
export interface KeyedTable extends RunTable {
  keys(): Float64Array;
}

/** A run with several models goes by the first in the alphabet, and one with none by the empty name. */
function valuesOf(table: RunTable, { sort, currency }: Order): ArrayLike<number | string> {
  if (sort === "cost") return costsOf(table, currency);
  if (sort === "time" || sort === "duration") return table.column(sort === "time" ? "start" : sort);
  const names: string[] = Array(table.size).fill("");
  const lists = table.lists(sort).filter(({ measure }) => measure === "calls" || measure === "used");
  const folded = lists.map(({ name, words }) => ({ name: name.toLowerCase(), words }));
  for (const { name, words } of folded.sort((a, b) => (a.name < b.name ? 1 : -1)))
    for (let at = 0; at < words.length; at++) names[words[at]! >>> ROW_SHIFT] = name;
  return names;
}

export function firstPlaces(selections: Selection<KeyedTable>[], order: Order, count: number, after?: Place): Place[] {
  const sign = order.isAscending ? 1 : -1;
  const against = (value: Place[0], start: number, key: number, other: Place): number => {
    if (value === other[0]) return other[1] - start || other[2] - key;
    // What has no such name comes last, whichever way the names go.
    return value === "" ? 1 : other[0] === "" ? -1 : value < other[0] ? -sign : sign;
  };
  let places: Place[] = [];
  let cutoff: Place | undefined;
  const trim = (): void => {
    places = places.sort((a, b) => against(...a, b)).slice(0, count);
    cutoff = places[count - 1];
  };
  // The likeliest rows are met first, so that most of the others fail one comparison.
  const isOldestFirst = order.sort === "time" && order.isAscending;
  const inTurn = selections.toSorted((a, b) => (isOldestFirst ? 1 : -1) * (a.table.last - b.table.last));
  for (const { table, mask } of inTurn) {
    const isPast = cutoff && (isOldestFirst ? table.first > cutoff[1] : table.last < cutoff[1]);
    if (order.sort === "time" && isPast) continue;
    const [values, starts, keys] = [valuesOf(table, order), table.column("start"), table.keys()];
    for (let nth = 0; nth < mask.length; nth++) {
      const row = isOldestFirst ? nth : mask.length - 1 - nth;
      if (!mask[row] || (cutoff && against(values[row]!, starts[row]!, keys[row]!, cutoff) > 0)) continue;
      if (after && against(values[row]!, starts[row]!, keys[row]!, after) <= 0) continue;
      if (places.push([values[row]!, starts[row]!, keys[row]!]) >= 4 * count) trim();
    }
  }
  trim();
  return places;
}
