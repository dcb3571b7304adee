// Two versions side by side. A difference is marked only where chance is unlikely to have made it.
import { counted } from "../text.js";
import { isNamed } from "./run-filter.js";
import { select, type Selection } from "./selection.js";
import { byName, rowsOf, sumsBy, totalOf } from "./stats.js";
import type { Comparison, Figures, Grouping, Pair, Row, Shift } from "./stats-types.js";
import { Sums } from "./sums.js";

/** In standard errors. Chance goes so far 3 times in 1,000, which leaves room for a table of many rows. */
const MIN_SCORE = 3;
/** With fewer on a side, the normal approximations do not hold. */
const MIN_COUNT = 10;
/** Among very many runs, even a change that nobody would notice is beyond chance. */
const MIN_CHANGE = 0.05;
const MAX_LISTED = 8;

function shiftOf(score: number, counts: number[], a: number, b: number): Shift {
  if (Math.min(...counts) < MIN_COUNT || Math.abs(b - a) <= MIN_CHANGE * Math.min(a, b)) return null;
  return score >= MIN_SCORE && b > a ? "higher" : score <= -MIN_SCORE && b < a ? "lower" : null;
}

/** Two proportions, on the arcsine scale, which unlike the plain one holds for rare errors and unequal sides. */
function errorShift(a: Figures, b: Figures): Shift {
  const angle = (errors: number, count: number): number => 2 * Math.asin(Math.sqrt(Math.min(1, errors / count)));
  const [low, high] = [a, b].sort((x, y) => x.errors / x.count - y.errors / y.count) as [Figures, Figures];
  // Half an error is given up on each side, since counts are whole.
  const gap = angle(Math.max(0, high.errors - 0.5), high.count) - angle(low.errors + 0.5, low.count);
  const score = Math.max(0, gap) / Math.sqrt(1 / a.count + 1 / b.count);
  return shiftOf(high === b ? score : -score, [a.count, b.count], a.errors / a.count, b.errors / b.count);
}

/** Mann and Whitney's rank test, with each bin as a tie. */
function durationShift(a: Float64Array, b: Float64Array, medianA: number, medianB: number): Shift {
  let [countA, countB, wins, ties] = [0, 0, 0, 0];
  a.forEach((inA, bin) => {
    const inB = b[bin]!;
    wins += inB * (countA + inA / 2);
    ties += (inA + inB) ** 3 - (inA + inB);
    countA += inA;
    countB += inB;
  });
  const all = countA + countB;
  const variance = ((countA * countB) / 12) * (all + 1 - ties / (all * (all - 1)));
  return shiftOf((wins - (countA * countB) / 2) / Math.sqrt(variance), [countA, countB], medianA, medianB);
}

/** Welch's test of the mean cost of a run. All currencies must agree, and a side with no known cost says nothing. */
function costShift(sides: [Sums, Sums], counts: [number, number]): Shift {
  if (sides.some(({ costs, isLowerBound }) => isLowerBound && !Object.keys(costs).length)) return null;
  const shifts = [...new Set(sides.flatMap(({ costs }) => Object.keys(costs)))].map((currency) => {
    const [a, b] = sides.map(({ costs }, side) => {
      const [{ sum, squares }, count] = [costs[currency] ?? { sum: 0, squares: 0 }, counts[side]!];
      return { mean: sum / count, variance: Math.max(0, squares - (sum * sum) / count) / (count - 1) / count };
    });
    return shiftOf((b!.mean - a!.mean) / Math.sqrt(a!.variance + b!.variance), counts, a!.mean, b!.mean);
  });
  const found = new Set(shifts.filter(Boolean));
  return found.size === 1 ? [...found][0]! : null;
}

function pairOf(sumsA: Sums = new Sums(), sumsB: Sums = new Sums(), isOfRuns: boolean = true): Pair {
  const [a, b] = [sumsA.figures(), sumsB.figures()];
  const shifts = {
    errors: errorShift(a, b),
    duration: durationShift(sumsA.histogram(), sumsB.histogram(), a.p50_ms ?? 0, b.p50_ms ?? 0),
    cost: isOfRuns ? costShift([sumsA, sumsB], [a.count, b.count]) : null,
  };
  return { a, b, shifts };
}

export const shortVersion = (digest: string): string => digest.replace(/^sha256:/, "").slice(0, 12);

/** The two digests that begin as given, or else a sentence that says which is unknown or ambiguous. */
export function versionsNamed(selections: Selection[], given: [string, string]): [string, string] | string {
  const known = rowsOf(selections, "version");
  const listOf = (rows: Row[]): string => {
    const listed = rows
      .slice(0, MAX_LISTED)
      .map(({ name, count }) => `${shortVersion(name)} (${counted(count, "run")})`);
    return listed.join(", ") + (rows.length > MAX_LISTED ? " and more" : "");
  };
  const fits = given.map((start) => known.filter(({ name }) => isNamed("version", start, name)));
  for (const [nth, found] of fits.entries()) {
    const which = `The ${nth ? "second" : "first"} version`;
    if (found.length > 1) return `${which} could be any of ${listOf(found)}.`;
    if (!found.length) return known.length ? `${which} is none of those found: ${listOf(known)}.` : "No run matches.";
  }
  return [fits[0]![0]!.name, fits[1]![0]!.name];
}

export function comparisonOf(
  selections: Selection[],
  [a, b]: [string, string],
  by: Grouping,
  limit: number,
): Comparison {
  const [ofA, ofB] = [select(selections, { version: a }), select(selections, { version: b })];
  const [sumsA, sumsB] = by === "version" ? [new Map(), new Map()] : [sumsBy(ofA, by), sumsBy(ofB, by)];
  const rows = [...new Set<string>([...sumsA.keys(), ...sumsB.keys()])]
    .map((name) => ({ name, ...pairOf(sumsA.get(name), sumsB.get(name), by === "entry") }))
    .filter((row) => row.a.count + row.b.count)
    .sort((x, y) => y.a.count + y.b.count - x.a.count - x.b.count || byName(x, y));
  const total = pairOf(totalOf(ofA), totalOf(ofB));
  return { by, versions: { a, b }, rows: rows.slice(0, limit), more_rows: Math.max(0, rows.length - limit), total };
}
