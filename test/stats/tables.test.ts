import { expect, test } from "vitest";
import { matches, type RunFilter } from "../../src/analysis/run-filter.js";
import { TableBuilder } from "../../src/analysis/run-table.js";
import { figuresIn, type Run, runOf } from "../../src/analysis/run.js";
import { allOf, select } from "../../src/analysis/selection.js";
import { statsOf } from "../../src/analysis/stats.js";
import { binOf, millisOf } from "../../src/model/duration-bins.js";
import { CallTally } from "../../src/model/figures.js";
import { Random } from "../support/standin/index.js";
import { SEED } from "./truth.js";

function runWith(tally: CallTally, facts = {}): Run {
  const figures = figuresIn({ figures: tally.encode("sha256:ab", 0, true), agents: [], tools: [] });
  return runOf([{ traceId: "1", entry: "Order", status: "success", start: 0, end: 1, ...figures, ...facts } as any]);
}

function allIn(runs: Run[]) {
  const builder = new TableBuilder();
  for (const run of runs) builder.add(run);
  return allOf([builder.finish()]);
}

test("a bin stands for each of its durations within 2%", () => {
  for (let millis = 0; millis < 2 ** 32; millis += 1 + Math.floor(millis / 997))
    if (Math.abs(millisOf(binOf(millis)) - millis) > 0.02 * millis) expect.fail(`${millis} ms`);
});

test("very many like calls, very large amounts and the names of built-ins are counted exactly", () => {
  const tally = new CallTally();
  for (let nth = 0; nth < 50_000; nth++) tally.addCall("model", "__proto__", 7, nth % 10 === 0);
  tally.addCost("__proto__", "constructor", { micros: 2 ** 45 + 2 ** 31 + 1, currency: "IDR", isUnpriced: false });
  expect(statsOf(allIn([runWith(tally), runWith(tally)]), "model", 10).rows).toMatchObject([
    { name: "__proto__", count: 100_000, errors: 10_000, p95_ms: 7, cost_micros: { IDR: 2 ** 46 + 2 ** 32 + 2 } },
  ]);
});

test("any filter picks from a table the runs that it picks one by one", () => {
  const random = new Random(SEED);
  const any = <T>(...values: T[]): T => values[parseInt(random.hex(4), 16) % values.length]!;
  const runs = Array.from({ length: 300 }, (_, start) => {
    const tally = new CallTally();
    for (const kind of ["agent", "tool", "tool", "model"] as const)
      tally.addCall(kind, any("A", "B", "C"), 5, any(true, false, false));
    for (const micros of [any(undefined, 0, 10, 20), any(undefined, 30)])
      tally.addCost("A", "B", { micros, currency: any("USD", "EUR"), isUnpriced: micros === undefined });
    const outcome = any(
      {},
      { status: "failure", error: "Boom" },
      { status: "stopped", reason: "human_approval_pending" },
    );
    return runWith(tally, { start, end: start + any(1, 50, 900), entry: any("Order", "Refund"), ...outcome });
  });
  const choices = Object.entries({
    since: [0, 100],
    until: [200, 299],
    entry: ["order", "REFUND"],
    agent: ["a", "B"],
    tool: ["c", "none"],
    model: ["b"],
    version: ["A", "sha256:ab"],
    status: ["error", "waiting", "boom", "success"],
    failedCall: ["a", "c"],
    currency: ["USD", "EUR"],
    minMicros: [0, 20],
    maxMicros: [0, 30],
    minDuration: [50],
    maxDuration: [50],
  });
  const all = allIn(runs);
  for (let round = 0; round < 300; round++) {
    const picked = [any(...choices), any(...choices), any(...choices)];
    const filter: RunFilter = Object.fromEntries(picked.map(([name, values]) => [name, any<unknown>(...values)]));
    const mask = select(all, filter)[0]?.mask ?? new Uint8Array(runs.length);
    expect([...mask], JSON.stringify(filter)).toEqual(runs.map((run) => Number(matches(run, filter))));
  }
});
