// The figures that runs must have, worked out from the stand-in's trees alone.
import { expect } from "vitest";
import { generateRuns, type GenerateOptions, type Segment } from "../support/standin/index.js";

export const GROUPINGS = ["entry", "agent", "tool", "model", "version"];
export const SEED = Number(process.env.SEED ?? 1);

interface Counted {
  name: string;
  millis: number;
  hasFailed: boolean;
  /** The `chat` spans whose cost is its own. */
  requests: Segment["tree"][];
}

/** Each run as its segments. They begin a minute apart. */
export const wholeRuns = (count: number, options: GenerateOptions = {}, seed = SEED): Segment[][] =>
  Array.from({ length: count }, (_, nth) => [
    ...generateRuns(100_000 * seed + nth, 1, { startMs: Date.UTC(2025, 5, 2) + nth * 60_000, ...options }),
  ]);

const spansIn = (tree) => [tree, ...tree.children.flatMap(spansIn)];
const ownRequests = ({ children }) =>
  children.flatMap((child) => (child.type === "chat" ? [child] : child.type === "agent" ? [] : ownRequests(child)));

function countedIn(run: Segment[], by: string): Counted[] {
  const spans = run.flatMap(({ tree }) => spansIn(tree));
  if (by === "entry" || by === "version") {
    const { entry_ref: entry, air_digest: version } = run[0]!.header.run;
    return [
      {
        name: by === "entry" ? entry.split(/[:/]/).at(-1) : version,
        millis: run.reduce((sum, { tree }) => sum + tree.end! - tree.start!, 0),
        hasFailed: run.at(-1)!.tree.error !== undefined,
        requests: spans.filter(({ type }) => type === "chat"),
      },
    ];
  }
  return spans
    .filter(({ type }) => type === (by === "model" ? "chat" : by))
    .map((span) => ({
      name: span.name.split(" ")[1] ?? "(unnamed)",
      millis: span.end - span.start,
      hasFailed: span.error !== undefined,
      requests: by === "model" ? [span] : by === "agent" ? ownRequests(span) : [],
    }));
}

function expectFigures(figures, counted: Counted[]): void {
  const costs = {};
  for (const { attributes } of counted.flatMap(({ requests }) => requests)) {
    const [currency, micros] = [attributes!["touba.cost.currency"] as string, attributes!["touba.cost.micros"]];
    if (micros) costs[currency] = (costs[currency] ?? 0) + micros;
  }
  const { name, count, errors, cost_micros: micros } = figures;
  expect([name, count, errors, Object.fromEntries(Object.entries(micros).filter(([, amount]) => amount))]).toEqual([
    name,
    counted.length,
    counted.filter(({ hasFailed }) => hasFailed).length,
    costs,
  ]);
  const millis = counted.map((each) => each.millis).sort((a, b) => a - b);
  for (const percent of counted.length ? [50, 95] : []) {
    const exact = millis[Math.ceil((percent * millis.length) / 100) - 1]!;
    expect(Math.abs(figures[`p${percent}_ms`] - exact), `p${percent} of ${name}`).toBeLessThanOrEqual(0.02 * exact);
  }
}

export function expectStats({ by, rows, total }, runs: Segment[][]): void {
  const all = (grouping: string) => runs.flatMap((run) => countedIn(run, grouping));
  const counted = all(by);
  expect(rows.map(({ name }) => name).sort()).toEqual([...new Set(counted.map(({ name }) => name))].sort());
  for (const row of rows)
    expectFigures(
      row,
      counted.filter(({ name }) => name === row.name),
    );
  expectFigures(total, all("entry"));
}
