// The figures of `stats`, for the terminal, the API, MCP and the console alike.
import { instantOf } from "../text.js";
import { ROW_SHIFT } from "./run-table.js";
import type { Selection } from "./selection.js";
import type { Grouping, Row, Stats } from "./stats-types.js";
import { Sums } from "./sums.js";

export function sumsBy(selections: Selection[], by: Grouping): Map<string, Sums> {
  const sums = new Map<string, Sums>();
  for (const { table, mask } of selections)
    for (const list of table.lists(by))
      (sums.get(list.name) ?? sums.set(list.name, new Sums()).get(list.name)!).add(list, mask);
  return sums;
}

export function totalOf(selections: Selection[]): Sums {
  const total = new Sums();
  for (const { table, mask } of selections) for (const list of table.lists("entry")) total.add(list, mask);
  return total;
}

/** When the first and the last run of each version began. */
function lifetimes(selections: Selection[]): Map<string, [first: number, last: number]> {
  const found = new Map<string, [number, number]>();
  for (const { table, mask } of selections) {
    const starts = table.column("start");
    for (const { name, measure, words } of table.lists("version")) {
      if (measure !== "calls") continue;
      let [first, last] = found.get(name) ?? [Infinity, -Infinity];
      for (let at = 0; at < words.length; at++) {
        const row = words[at]! >>> ROW_SHIFT;
        if (!mask[row]) continue;
        first = Math.min(first, starts[row]!);
        last = Math.max(last, starts[row]!);
      }
      found.set(name, [first, last]);
    }
  }
  return found;
}

export const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);

export function rowsOf(selections: Selection[], by: Grouping): Row[] {
  const rows = [...sumsBy(selections, by)]
    .map(([name, sums]): Row => ({ name, ...sums.figures() }))
    .filter((row) => row.count || Object.keys(row.cost_micros).length);
  if (by !== "version") return rows.sort((a, b) => b.count - a.count || byName(a, b));
  const times = lifetimes(selections);
  for (const row of rows) [row.first_run_at, row.last_run_at] = times.get(row.name)!.map(instantOf) as [string, string];
  return rows.sort((a, b) => times.get(b.name)![0] - times.get(a.name)![0] || byName(a, b));
}

export function statsOf(selections: Selection[], by: Grouping, limit: number): Stats {
  const [rows, total] = [rowsOf(selections, by), totalOf(selections).figures()];
  // A row gets a zero for each currency that it lacks, unless some of its cost is unknown.
  const free = Object.fromEntries(Object.keys(total.cost_micros).map((currency) => [currency, 0]));
  for (const row of rows) if (!row.cost_is_lower_bound) row.cost_micros = { ...free, ...row.cost_micros };
  return { by, rows: rows.slice(0, limit), more_rows: Math.max(0, rows.length - limit), total };
}
