import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, tempFolder } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { put } from "../support/shapes.js";
import {
  agent,
  call,
  documentOf,
  execute,
  loop,
  parallel,
  round,
  skill,
  strategy,
  tool,
} from "../support/standin/index.js";

const fileOf = (segments) => put(tempFolder(), "run.jsonl", ...segments.map(documentOf));
const runOf = (steps, seed = 1) => execute(strategy("Main", ...steps), { seed, startMs: 1.8e12 + seed * 1e7 });
const diff = (a, b, ...args) => runCli(["diff", fileOf(runOf(a)), fileOf(runOf(b, 2)), ...args]);
const model = (id) => ({ model: { provider: "openai", id, currency: "USD" } });
const approve = (more = {}) => ({ do: "approve", ...more });

test("ids, times, costs, source lines and the order of branches do not count", async () => {
  const program = (scale, order) => [
    ...(scale > 1 ? [{ do: "bind" }] : []),
    agent(
      "Ask",
      [
        { round: round(9 * scale, { costMicros: scale }), use: tool("Look", scale, { secret: "KEY" }) },
        { round: round(5) },
      ],
      model("m"),
    ),
    call(tool("Flaky", 5 * scale, { error: "ToolHandlerTimeout", timeoutMs: 5 * scale }), tool("Cached")),
    parallel(
      ...order([
        skill("Nest", parallel(...order([tool("A", 10 * scale), tool("B", 30)]))),
        tool("C", 25, { approval: { groupPauseMs: 1000 * scale } }),
        tool("D", 100 / scale, { memory: "Notes" }),
      ]),
    ),
    loop(70, approve()),
    tool("Pay", 5, { approval: { pauseMs: 5000 * scale } }),
  ];
  const [a, b] = [program(1, (each) => each), program(4, (each) => each.toReversed())];
  expect(await diff(a, b)).toMatchObject({ code: 0, stdout: "The runs are alike.\n", stderr: "" });
  expect((await diff(a, b, "--level", "full")).code).toBe(0);
});

const [A, B] = [tool("A"), tool("B")];
const asks = (id) => agent("Ask", [{ round: round(5) }], model(id));

test.each([
  ["another call", [A, B], [A, tool("Wire")], /- execute_tool B.*\+ execute_tool Wire.*2 differences/s],
  ["one more of many", [loop(50, A)], [loop(51, A)], /\+ execute_tool A.*\n\n1 difference/],
  ["the order of calls", [A, B], [B, A], /2 differences/],
  ["nesting", [skill("S", A), B], [skill("S", A, B)], /› skill S\n\+ execute_tool B.*- execute_tool B/s],
  ["a call inside a new one", [A], [A, skill("S", B)], /\+ skill S.*\n\+ {3}execute_tool B/],
  ["calls that became parallel", [A, B], [parallel(A, B)], /\+ parallel/],
  ["a branch's call", [parallel(A, B, A)], [parallel(B, B, A)], /branch\n- execute_tool A\n\+ execute_tool B\n\n2 d/],
  ["a model", [asks("small")], [asks("large")], /- chat small\n\+ chat large/],
  ["an outcome", [A], [tool("A", 5, { error: "ToolHandlerFailed" })], /\+ execute_tool A {2}error=ToolHandlerFailed/],
  ["a decision", [approve()], [approve({ rejected: true })], /decided {2}decision=approved\n.*decision=rejected/],
  ["an approval that comes too late", [approve(), A], [A, approve()], /differences/],
  ["a secret", [tool("A", 5, { secret: "X" })], [tool("A", 5, { secret: "Y" })], /\+ ◆ secret.*secret_handle=Y/],
  ["a grant", [tool("A", 5, { unbound: true })], [A], /\+ ◆ tool_binding_authorized.*network/],
  ["a later segment", [approve({ pauseMs: 9 }), A], [approve({ pauseMs: 9 }), B], /in segment 2 › invoke_workflow/],
])("%s counts", async (_, a, b, shown) => {
  expect(await diff(a, b)).toMatchObject({ code: 1, stdout: expect.stringMatching(shown) });
});

test("--json gives each place, at any depth", async () => {
  const nested = (inner) => Array.from({ length: 300 }).reduce((step) => skill("S", step), inner);
  const { alike, differences } = JSON.parse((await diff([nested(A)], [nested(B)], "--json")).stdout);
  expect([alike, differences]).toMatchObject([
    false,
    [
      { path: ["…", ...Array(8).fill("skill S")], a: { kind: "call", name: "execute_tool A" }, b: null },
      { a: null, b: { name: "execute_tool B" } },
    ],
  ]);
});

test("a run is chosen among several by a part of its id", async () => {
  const runs = [A, A, B].map((step, nth) => execute(strategy("Main", step), { runId: `order-${nth}x`, seed: nth }));
  const [golden, journal] = [fileOf(runOf([A])), writeJournal(join(tempFolder(), "j.sqlite"), runs.flat())];
  const codeOf = async (...args) => (await runCli(["diff", ...args])).code;
  expect(await codeOf(golden, journal, "--run", "1x")).toBe(0);
  expect(await codeOf(journal, "--run", "0x", "--run", "2x")).toBe(1);
  expect((await runCli(["diff", golden, journal])).stderr).toMatch(/holds 3 runs. Choose one with --run.*order-2x/s);
  expect(await codeOf(golden, journal, "--run", "order")).toBe(2);
  expect(await codeOf(golden, golden, "--run", "none")).toBe(2);
});

test("what cannot be compared is neither alike nor different", async () => {
  const segments = runOf([approve({ pauseMs: 9 }), A]).map(documentOf);
  const first = put(tempFolder(), "first.json", segments[0]);
  segments[1].events.pop();
  const [broken, empty] = [put(tempFolder(), "broken.jsonl", ...segments), tempFolder()];
  for (const inputs of [[first, broken], [empty, empty], [first, join(empty, "missing.json")], [first]])
    expect(await runCli(["diff", ...inputs])).toMatchObject({ code: 2, stdout: "" });
});

test("Pilotage and WebCodex runs are compared too", async () => {
  const [response, request] = [
    "fixtures/pilotage/irrigation.json",
    "fixtures/webcodex/1b6f3a52-8c0d-4e79-a1f4-92d5c7e03b68",
  ];
  const stdin = readFileSync(response, "utf8");
  expect((await runCli(["diff", response, "-"], { stdin })).code).toBe(0);
  const changed = stdin.replace(/"calls": ?"\w+/, '"calls":"other');
  expect((await runCli(["diff", response, "-"], { stdin: changed })).stdout).toContain("+ execute_tool other");
  expect((await runCli(["diff", request, request])).code).toBe(0);
});
