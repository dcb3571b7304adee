// Runs over time, in periods that begin at round times.
import { isCurrency, ROW_SHIFT } from "./run-table.js";
import type { Selection } from "./selection.js";
import type { Period } from "./stats-types.js";
import { Sums } from "./sums.js";

const MINUTE = 60_000;
const WEEK = 7 * 1440 * MINUTE;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880].map((minutes) => minutes * MINUTE);
const MAX_PERIODS = 60;

/** `offset` is how far the viewer's clock is ahead of UTC. */
export function seriesOf(
  selections: Selection[],
  since: number,
  until: number,
  offset: number,
): { step_ms: number; series: Period[] } {
  const least = (until - since) / MAX_PERIODS;
  const step = STEPS.find((each) => each >= least) ?? WEEK * Math.ceil(least / WEEK);
  const origin = Math.floor((since + offset) / step) * step - offset;
  const periodAt = (time: number): number => Math.floor((time - origin) / step);
  const sums = Array.from({ length: periodAt(until) + 1 }, () => new Sums());
  for (const { table, mask } of selections) {
    const starts = periodAt(table.first) === periodAt(table.last) ? undefined : table.column("start");
    for (const list of table.lists("entry")) {
      const { words, measure } = list;
      if (!starts) sums[periodAt(table.first)]?.add(list, mask);
      else
        for (let at = 0, width = isCurrency(measure) ? 2 : 1; at < words.length; at += width)
          sums[periodAt(starts[words[at]! >>> ROW_SHIFT]!)]?.add(list, mask, at, at + width);
    }
  }
  const series = sums.map((each, nth) => ({
    since_ms: Math.max(since, origin + nth * step),
    until_ms: Math.min(until, origin + (nth + 1) * step - 1),
    ...each.figures(),
  }));
  return { step_ms: step, series };
}
