import { shortVersion } from "../../analysis/comparison.js";
import type { Row, Stats } from "../../analysis/stats-types.js";
import { counted, withSeparators } from "../../text.js";
import type { Cell, Screen } from "../inspect/screen.js";
import { costText, millisText, shareText, tableText } from "./figure-text.js";

const minuteOf = (instant: string): string => instant.slice(0, 16).replace("T", " ");

export function statsText({ by, rows, total }: Stats, screen: Screen): string[] {
  const isOfRuns = by === "entry" || by === "version";
  const heading = [by.toUpperCase(), isOfRuns ? "RUNS" : "CALLS", "ERRORS", "RATE", "P50", "P95", "TOTAL TIME", "COST"];
  const cellsOf = (row: Row): Cell[] => [
    by === "version" ? shortVersion(row.name) : row.name,
    withSeparators(row.count),
    withSeparators(row.errors),
    [shareText(row), row.errors ? "red" : undefined],
    millisText(row.p50_ms),
    millisText(row.p95_ms),
    millisText(row.p50_ms === null ? null : row.total_ms),
    costText(row),
    ...(row.first_run_at ? [minuteOf(row.first_run_at), minuteOf(row.last_run_at!)] : []),
  ];
  if (by === "version") heading.push("FIRST (UTC)", "LAST (UTC)");
  const table = tableText([heading, ...rows.map(cellsOf)], screen, [6, 9, 2, 8, 4]);
  const cost = costText(total);
  const facts = [counted(total.count, "run"), `${withSeparators(total.errors)} failed (${shareText(total)})`];
  if (cost !== "-") facts.push(`cost ${cost}`);
  if (by === "version" && rows.length > 1)
    facts.push(`--compare ${shortVersion(rows[1]!.name)} ${shortVersion(rows[0]!.name)} sets two side by side`);
  return [...(rows.length ? table : [screen.line(`These runs called no ${by}.`)]), ...screen.wrapped(facts, "", "dim")];
}
