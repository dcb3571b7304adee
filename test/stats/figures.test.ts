import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { startDaemon } from "../api/daemon.js";
import { COMMAND, runCli, tempFolder } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { agent, execute, Random, round, strategy, tool } from "../support/standin/index.js";
import { expectStats, GROUPINGS, SEED, wholeRuns } from "./truth.js";

const journalOf = (segments) => writeJournal(join(tempFolder(), "traces.sqlite"), segments);
const stats = async (...args: string[]) => JSON.parse((await runCli(["stats", ...args, "--json"])).stdout);

test("a journal, the store, the API and MCP give the true figures, in whatever order the segments lie", async () => {
  const [runs, random] = [wholeRuns(150, { hardCases: true }), new Random(SEED)];
  const shuffled = runs.flat().map((segment) => ({ segment, place: random.hex(8) }));
  expect(shuffled.length).toBeGreaterThan(runs.length);
  const { journal, stateDir, settled, ask } = await startDaemon();
  writeJournal(
    journal,
    shuffled.sort((a, b) => a.place.localeCompare(b.place)).map(({ segment }) => segment),
  );
  await settled();
  const mcp = new Client({ name: "test", version: "1" });
  await mcp.connect(
    new StdioClientTransport({ command: process.execPath, args: [COMMAND, "mcp", "--state-dir", stateDir] }),
  );
  onTestFinished(() => mcp.close());
  for (const by of GROUPINGS) {
    const answer = await stats(journal, "--by", by);
    expectStats(answer, runs);
    expect(await stats("--state-dir", stateDir, "--by", by)).toEqual(answer);
    expect((await ask(`stats?by=${by}&limit=1000`)).body).toEqual(answer);
    expect((await mcp.callTool({ name: "run_stats", arguments: { by, limit: 1000 } })).structuredContent).toEqual(
      answer,
    );
  }
  const [since, until] = [runs[30]!, runs[99]!].map(([first]) => new Date(first!.tree.start!).toISOString());
  const failed = runs.slice(30, 100).filter((run) => run.at(-1)!.tree.error);
  expectStats(await stats(journal, "--by", "tool", "--since", since!, "--until", until!, "--status", "error"), failed);
  expectStats((await ask(`stats?by=tool&since=${since}&until=${until}&status=error`)).body, failed);
});

test("currencies stay apart, and a cost that is not settled makes a lower bound", async () => {
  const asking = (name: string, currency: string, request) =>
    strategy(name, agent("Triage", [{ round: request }], { model: { provider: "openai", id: "gpt-5", currency } }));
  const programs = [
    asking("Settled", "USD", round(10, { costMicros: 1_500_000 })),
    asking("Settled", "EUR", round(10, { costMicros: 250_000 })),
    asking("Retried", "USD", { attemptsMs: [10, 10], costMicros: 700_070 }),
  ];
  const journal = journalOf(programs.flatMap((program, seed) => execute(program, { seed })));
  expect(await stats(journal)).toMatchObject({
    rows: [
      { name: "Settled", cost_micros: { EUR: 250_000, USD: 1_500_000 }, cost_is_lower_bound: false },
      { name: "Retried", cost_micros: { USD: 700_070 }, cost_is_lower_bound: true },
    ],
    total: { cost_micros: { EUR: 250_000, USD: 2_200_070 }, cost_is_lower_bound: true },
  });
  const { stdout } = await runCli(["stats", journal]);
  expect(stdout).toMatch(/Retried.*≥ 0\.7000 USD/);
  expect(stdout).toMatch(/Settled[^≥\n]*0\.25[^≥\n]*1\.5[^≥\n]*$/m);
});

test("when no run matches, stats says where to look", async () => {
  const journal = journalOf(execute(strategy("Order", tool("Ship")), { startMs: Date.UTC(2025, 5, 2) }));
  expect(await runCli(["stats", journal, "--since", "7d"])).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringMatching(/no run matches; the newest began at 2025-06-02/),
  });
});

test("--compare marks a difference only where the counts can bear it", async () => {
  const version = (digit: string, count: number, program: (nth: number) => any) =>
    Array.from({ length: count }, (_, nth) =>
      execute(program(nth), { seed: 1000 * Number(digit) + nth, airDigest: `sha256:${digit.repeat(64)}` }),
    ).flat();
  const good = (nth: number) => strategy("Order", tool("Reserve", 20 + (nth % 7)), tool("Charge", 100 + nth));
  const bad = (nth: number) =>
    strategy(
      "Order",
      tool("Reserve", 20 + (nth % 7)),
      tool("Charge", 300 + nth, nth % 2 ? { error: "ToolHandlerFailed" } : {}),
    );
  const journal = journalOf([...version("1", 40, good), ...version("2", 40, bad), ...version("3", 4, bad)]);
  const compare = (a: string, b: string) => stats(journal, "--by", "tool", "--compare", a, b);
  const [none, worse] = [
    { errors: null, duration: null, cost: null },
    { errors: "higher", duration: "higher", cost: null },
  ];
  expect(await compare("11", "22")).toMatchObject({
    total: { a: { count: 40, errors: 0 }, b: { count: 40, errors: 20 }, shifts: worse },
    rows: [
      { name: "Charge", shifts: worse },
      { name: "Reserve", shifts: none },
    ],
  });
  expect((await compare("22", "11")).total.shifts).toMatchObject({ errors: "lower", duration: "lower" });
  expect((await compare("11", "33")).total.shifts).toEqual(none);
  expect(await runCli(["stats", journal, "--compare", "11", "44"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("333333333333 (4 runs)"),
  });
});

test("a new mix of workflows is not called a change in them", async () => {
  const some = (digit: string, name: string, millis: number, count: number) =>
    Array.from({ length: count }, (_, nth) =>
      execute(strategy(name, tool("Ship", millis + (nth % 10))), {
        seed: 100_000 * Number(digit) + 100 * millis + nth,
        airDigest: `sha256:${digit.repeat(64)}`,
      }),
    ).flat();
  const mix = (digit: string, quick: number, slow: number, slowMillis = 500) => [
    ...some(digit, "Quick", 10, quick),
    ...some(digit, "Slow", slowMillis, slow),
  ];
  const journal = journalOf([...mix("1", 60, 20), ...mix("2", 20, 60), ...mix("3", 60, 20, 900)]);
  const text = async (b: string) => (await runCli(["stats", journal, "--compare", "11", b])).stdout;
  expect(await text("22")).toContain("no clear difference");
  expect(await text("33")).toContain("In B, Slow is slower.");
});
