import type { Figures } from "../../analysis/stats-types.js";
import { type Cell, fitted, type Screen, widthOf } from "../inspect/screen.js";
import { formatDuration, printable } from "../../text.js";

const MIN_NAME_WIDTH = 12;

export const shareText = ({ errors, count }: Figures): string => {
  const percent = (100 * errors) / count;
  return !count ? "-" : errors && percent < 0.1 ? "<0.1%" : `${percent.toFixed(errors ? 1 : 0)}%`;
};

export const millisText = (millis: number | null): string => (millis === null ? "-" : formatDuration(millis));

/** Such as `≥ 0.02 USD + 1.10 EUR`, for one of `count`. */
export function costText({ cost_micros: micros, cost_is_lower_bound: isLowerBound }: Figures, count = 1): string {
  const amounts = Object.entries(micros).flatMap(([currency, sum]) => {
    const each = sum / count;
    const digits = each >= 1e6 ? 2 : each >= 1e4 ? 4 : 6;
    // Rounded up, a lower bound would not be one.
    const shown = isLowerBound ? each - (each % 10 ** (6 - digits)) : each;
    return sum ? `${(shown / 1e6).toFixed(digits)} ${currency}` : [];
  });
  if (!amounts.length) return isLowerBound ? "unknown" : "-";
  return `${isLowerBound ? "≥ " : ""}${amounts.join(" + ")}`;
}

const textOf = (cell: Cell): string => printable(typeof cell === "string" ? cell : cell[0]);

/**
 * The first row is the heading, and the first column holds names. On a narrow screen the `spare` columns go first, in
 * their order, and then the names are cut.
 */
export function tableText(rows: Cell[][], screen: Screen, spare: number[] = []): string[] {
  const widths = rows[0]!.map((_, at) => rows.reduce((most, row) => Math.max(most, widthOf(textOf(row[at]!))), 0));
  const dropped = new Set<number>();
  const rest = (): number => widths.reduce((sum, width, at) => (at && !dropped.has(at) ? sum + width + 2 : sum), 0);
  for (const at of spare) if (Math.min(widths[0]!, 2 * MIN_NAME_WIDTH) + rest() > screen.width) dropped.add(at);
  const nameWidth = Math.min(widths[0]!, Math.max(MIN_NAME_WIDTH, screen.width - rest()));
  return rows.map((row, nth) =>
    screen.line(
      ...row.flatMap((cell, at): Cell[] => {
        const text = textOf(cell);
        const padded = at ? " ".repeat(widths[at]! + 2 - widthOf(text)) + text : fitted(text, nameWidth);
        return dropped.has(at) ? [] : [[padded, !nth ? "dim" : typeof cell === "string" ? undefined : cell[1]]];
      }),
    ),
  );
}
