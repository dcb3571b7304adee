import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Screen, widthOf } from "../../src/cli/inspect/screen.js";
import { runCli, tempFolder } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { put } from "../support/shapes.js";
import { agent, documentOf, execute, loop, PRIVATE, round, skill, strategy, tool } from "../support/standin/index.js";

const SAMPLE = "fixtures/sample/traces.sqlite";
const inspect = async (args: string[], width = 200) =>
  (await runCli(["inspect", ...args], { env: { COLUMNS: String(width) } })).stdout;
const fileOf = (...segments) => put(tempFolder(), "runs.jsonl", ...segments.map(documentOf));

test("the manual shows the real waterfall", async () => {
  expect(await inspect(["fixtures/ticket.trace.json"])).toMatch(/^ {4}chat gpt-4.1-mini +█+ +820 ms 0.000412 USD$/m);
  const shown = await inspect([SAMPLE, "--run", "abea"], 80);
  expect(shown).toMatch(/^Cause +execute_tool ChargeCard/m);
  expect(readFileSync("docs/inspect.md", "utf8")).toContain(shown);
});

test("a file's name cannot add a line to a refusal", async () => {
  const { stderr } = await runCli(["inspect", put(tempFolder(), "a\nb.json", "{}")]);
  expect(stderr).toMatch(/^.*a\\u000ab\.json: FormatUnknown.*\n$/);
});

test("a run's segments show its approval, its wait and its error", async () => {
  const entry = strategy("Main", { do: "approve", pauseMs: 5000 }, tool("Pay", 20, { error: "ToolHandlerFailed" }));
  const shown = await inspect([fileOf(...execute(entry, { runId: "run-a" })), "--run", "run-a"]);
  expect(shown).toMatch(/approval requested.*waited 5.0 s.*execute_tool Pay.*✗ ToolHandlerFailed/s);
  expect(shown).not.toContain(PRIVATE);
});

test("a journal is a list, which can be narrowed", async () => {
  expect(await inspect([SAMPLE])).toContain("11 runs · 3 failed");
  expect(await inspect([SAMPLE, "--since", "2025-06-02T09:08:00Z"])).toContain("3 runs · 2 failed");
  const [, first, ...rest] = (await inspect([SAMPLE, "--failed"])).trim().split("\n");
  expect(rest).toHaveLength(3);
  expect(await inspect([SAMPLE, "--run", first.slice(0, 8)])).toContain("invoke_workflow PlaceOrder");
  expect(await runCli(["inspect", SAMPLE, "--run", "none"])).toMatchObject({ code: 1, stdout: "" });
});

test("cost is summed by agent and currency, and an unknown one is not zero", async () => {
  const asks = (name, currency, costMicros) =>
    agent(name, [{ round: round(5, { costMicros }) }], { model: { provider: "openai", id: "m", currency } });
  const entry = strategy("Main", asks("A", "USD", 1500), asks("B", "EUR", 250_000), asks("C", "USD", undefined));
  const shown = await inspect([fileOf(execute(entry)[0], execute(entry, { seed: 2 })[0]), "--cost"]);
  expect(shown).toMatch(/^B +2 +0.50 EUR\nA +2 +0.003 USD\nC +2 +unknown$/m);
});

test.each([20, 50, 80])("nothing is wider than %i columns", async (width) => {
  const wide = fileOf(...execute(strategy("Main", tool("注文".repeat(30), 5, { error: "ToolHandlerFailed" }))));
  const lines = (await Promise.all([inspect([wide], width), inspect([SAMPLE, "--cost"], width)])).join("").split("\n");
  expect(lines.length).toBeGreaterThan(20);
  expect(lines.filter((line) => line.replace(/[注文]/g, "..").length > width)).toEqual([]);
});

test("a long run keeps its late failure, with its ancestors", async () => {
  const late = skill("Late", tool("Fails", 5, { error: "ToolHandlerFailed" }));
  const shown = await inspect([
    fileOf(...execute(strategy("Main", loop(1000, tool("Step")), late))),
    "--max-spans",
    "5",
  ]);
  expect(shown).toMatch(/^ {2}skill Late.*^ {4}execute_tool Fails.*995 spans not shown/ms);
});

test("a run that is still going is shown as it stands, and has not failed", async () => {
  const [segment] = execute(strategy("Main", tool("Slow")), { runId: "run-a", startMs: Date.now() - 600_000 });
  const journal = writeJournal(join(tempFolder(), "j.sqlite"), [{ ...segment, events: segment.events.slice(0, 4) }]);
  expect(await inspect([journal, "--run", "run-a"])).toMatch(/^running.*^Now in +execute_tool Slow.*still open/ms);
  expect(await inspect([journal, "--failed"])).toBe("");
  expect(await inspect([journal, "--failed", "--abandon-after", "1s"])).toContain("Incomplete in execute_tool Slow");
});

test("control characters stay text, in colour too", () => {
  expect(new Screen(40, true).line(["a\u001b[2J\u202e", "red"])).toBe("\u001b[31ma\\u001b[2J\\u202e\u001b[0m");
  expect(widthOf(new Screen(5, false).line("\u0007\u0007"))).toBe(5);
});
