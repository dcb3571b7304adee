import { shortVersion } from "../../analysis/comparison.js";
import type { Comparison, Figures, Pair, Shift } from "../../analysis/stats-types.js";
import { changesOf } from "../../analysis/verdict.js";
import { withSeparators } from "../../text.js";
import type { Cell, Screen } from "../inspect/screen.js";
import { costText, millisText, shareText, tableText } from "./figure-text.js";

const marked = (text: string, shift: Shift): Cell =>
  shift ? [`${shift === "higher" ? "▲" : "▼"} ${text}`, shift === "higher" ? "red" : "green"] : text;

function cellsOf(name: string, side: Figures, shifts?: Pair["shifts"]): Cell[] {
  return [
    name,
    withSeparators(side.count),
    marked(shareText(side), shifts?.errors ?? null),
    marked(millisText(side.p50_ms), shifts?.duration ?? null),
    millisText(side.p95_ms),
    marked(side.count ? costText(side, side.count) : "-", shifts?.cost ?? null),
  ];
}

export function comparisonText({ by, versions, rows, total }: Comparison, screen: Screen): string[] {
  const [a, b] = [shortVersion(versions.a), shortVersion(versions.b)];
  const linesOf = (name: string, pair: Pair): Cell[][] => [
    cellsOf(name, pair.a).toSpliced(1, 0, "A"),
    cellsOf("", pair.b, pair.shifts).toSpliced(1, 0, "B"),
  ];
  const heading = [by.toUpperCase(), "", "COUNT", "ERRORS", "P50", "P95", "COST OF ONE"];
  const parts = by === "entry" && rows.length === 1 ? [] : rows;
  const table = [heading, ...linesOf("all runs", total), ...parts.flatMap((row) => linesOf(row.name, row))];
  // A new mix of workflows moves the total, so each workflow is judged by itself where the rows allow it.
  const judged =
    by === "entry" && parts.length
      ? rows.map((row) => ({ ...row, name: `In B, ${row.name}` }))
      : [{ ...total, name: "B" }];
  const found = [...changesOf(judged, "higher"), ...changesOf(judged, "lower")];
  const verdict = found.length ? found : ["These runs show no clear difference between A and B."];
  return [
    screen.line(`A is ${a}, and B is ${b}.`),
    ...tableText(table, screen, [5]),
    ...verdict.map((sentence) => screen.line([sentence, "bold"])),
    screen.line(["▲ and ▼ mark what is more than chance.", "dim"]),
  ];
}
