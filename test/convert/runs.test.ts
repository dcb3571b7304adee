import { join } from "node:path";
import { expect, test } from "vitest";
import { convert, folderWith, lineOf, runsOf, treesIn } from "../support/conversions.js";
import { writeJournal } from "../support/journal.js";
import { execute, strategy, tool, type Segment } from "../support/standin/index.js";
import { assertTrees, assertWellFormed } from "../support/trees.js";

const rootsOf = (spans) => spans.filter((span) => !span.parentSpanId);
const opened = (segment: Segment) => ({ ...segment, events: segment.events.slice(0, -3) });
const main = strategy("Main", tool("A"), tool("B"));
const pause = (pauseMs: number) => ({ do: "approve", pauseMs }) as const;

test.each([
  ["unique ids", {}],
  ["counters for ids", { runId: (index) => `run-${index + 1}` }],
  ["no times", { generation: "A" }],
] as const)("runs with %s that are in several inputs come out once", async (_, options) => {
  const runs = runsOf(2, 4, options);
  const cwd = folderWith({ "a.jsonl": runs.slice(0, 3).map(lineOf).join(""), "b.json": lineOf(runs[0]) });
  writeJournal(join(cwd, "journal"), runs.slice(1));
  writeJournal(join(cwd, "archive"), runs.slice(2));
  for (const inputs of [
    ["a.jsonl", "b.json", "journal", "archive", "."],
    ["archive", "journal", "b.json", "a.jsonl"],
  ])
    assertTrees((await convert(inputs, { cwd })).spans, treesIn(runs));
});

test.each(["run-1", "order-77"])(
  "different runs named %s that start together get traces of their own",
  async (runId) => {
    const runs = [10, 20].flatMap((ms) =>
      execute(strategy("Main", tool("A", ms)), { runId, seed: ms, generation: "C" }),
    );
    const cwd = folderWith({ a: lineOf(runs[0]), b: lineOf(runs[1]) });
    writeJournal(join(cwd, "journal"), runs);
    for (const inputs of [["a", "b", "a", "b"], ["journal"], ["b", "journal", "a"]])
      assertTrees((await convert(inputs, { cwd })).spans, treesIn(runs));
  },
);

test("a resume links to the segment before it, in any order of inputs", async () => {
  const segments = execute(strategy("Main", pause(5000), tool("A"), pause(7000), tool("B")));
  const cwd = folderWith(Object.fromEntries(segments.map((segment, index) => [index, lineOf(segment)])));
  writeJournal(join(cwd, "j"), segments);
  writeJournal(join(cwd, "k"), segments.slice(1));
  for (const order of ["012", "210", "120", "j", "0k"]) {
    const roots = rootsOf((await convert([...order], { cwd })).spans).sort((a, b) => a.start - b.start);
    expect(
      roots.map(({ links }) => links.map(({ traceId, spanId }) => traceId + spanId)),
      order,
    ).toEqual([[], ...roots.slice(0, 2).map(({ traceId, spanId }) => [traceId + spanId])]);
    expect(roots.map(({ attributes }) => attributes["touba.resume.waited_ms"])).toEqual([undefined, 5000, 7000]);
  }
});

test("an open segment is skipped until it has been silent for --abandon-after", async () => {
  const cwd = folderWith({});
  writeJournal(join(cwd, "journal"), execute(main, { startMs: Date.now() - 600_000 }).map(opened));
  expect(await convert(["journal"], { cwd })).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringContaining("skipped 1: still open"),
  });
  const { code, spans } = await convert(["journal", "--abandon-after", "5m"], { cwd });
  assertWellFormed(spans);
  expect([code, rootsOf(spans)]).toMatchObject([
    0,
    [{ status: { code: "ERROR" }, attributes: { "touba.span.incomplete": true } }],
  ]);
});

test("an archive's frozen copy of a run gives way to the finished one", async () => {
  const runs = execute(main);
  const cwd = folderWith({ file: lineOf(runs[0]) });
  writeJournal(join(cwd, "archive"), runs.map(opened));
  writeJournal(join(cwd, "journal"), runs);
  for (const inputs of [
    ["archive", "journal"],
    ["journal", "archive"],
    ["archive", "file"],
  ])
    assertTrees((await convert(inputs, { cwd })).spans, treesIn(runs));
});

test("--since leaves out the runs that ended before it", async () => {
  const runs = [72, 48, 1].flatMap((hours) => execute(main, { seed: hours, startMs: Date.now() - hours * 3_600_000 }));
  const cwd = folderWith({ file: runs.map(lineOf).join("") });
  writeJournal(join(cwd, "journal"), runs);
  for (const input of ["file", "journal"]) {
    const { spans, stderr } = await convert([input, "--since", "24h"], { cwd });
    assertTrees(spans, [runs[2].tree]);
    expect(stderr).toContain("skipped 2: ended before --since");
  }
});

test("--parent puts every run under the caller's span", async () => {
  const [traceId, spanId] = ["ab".repeat(16), "cd".repeat(8)];
  const { spans } = await convert(["-", "--parent", `00-${traceId}-${spanId}-01`], {
    stdin: runsOf(3, 3).map(lineOf).join(""),
  });
  expect(spans.filter((span) => span.parentSpanId === spanId)).toHaveLength(3);
  assertWellFormed([...spans, { ...spans[0], traceId, spanId, parentSpanId: undefined, start: 0, end: Infinity }]);
});
