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
  generateRuns,
  loop,
  parallel,
  PRIVATE,
  round,
  skill,
  strategy,
  tool,
} from "../support/standin/index.js";

const SEED = Number(process.env.SEED ?? 1);
const USD = { model: { provider: "openai", id: "m", currency: "USD" } };
const fileOf = (segments) => put(tempFolder(), "runs.jsonl", ...segments.map(documentOf));
const storiesIn = async (...args: string[]) => JSON.parse((await runCli(["inspect", "--json", ...args])).stdout).runs;
const storyOf = async (...steps) => (await storiesIn(fileOf(execute(strategy("Main", ...steps)))))[0];
const fails = (name: string, more = {}) => tool(name, 20, { error: "ToolHandlerFailed", ...more });

test("the cause is the innermost call, with its code, line and timeout, apart from what was recovered", async () => {
  const slow = tool("Charge", 5000, { error: "ToolHandlerTimeout", timeoutMs: 5000 });
  const story = await storyOf(loop(3, call(skill("Rates", fails("Fetch")), tool("Cached"))), skill("Pay", slow));
  expect(story.cause).toMatchObject({
    name: "execute_tool Charge",
    code: "ToolHandlerTimeout",
    timeout_ms: 5000,
    inside: ["skill Pay"],
    source: { owner_ref: expect.stringMatching(/^skill:.*Pay$/), line: expect.any(Number) },
  });
  expect(story.recovered).toMatchObject([{ name: "execute_tool Fetch", count: 3, inside: ["skill Rates"] }]);
  expect(story.recovered_count).toBe(3);
  expect(story.slowest[0]).toMatchObject({ span_id: story.cause.span_id, duration_ms: 5000 });
});

test("a request that fails in a branch has its provider's answer, and its siblings are no failures", async () => {
  const refused = round(50, { attemptsMs: [10, 50], error: "AgentDecisionProviderUnavailable", httpStatus: 503 });
  const story = await storyOf(parallel(tool("Slow", 900), agent("Ask", [{ round: refused }], USD)));
  expect(story).toMatchObject({ recovered: [], cause: { name: "chat m", source: { line: expect.any(Number) } } });
  expect(story.cause.details).toMatchObject({ attempts: 2, provider_http_status: 503 });
});

test("a fallback that fails is the cause, and a cancelled run names the call that was cut short", async () => {
  expect(await storyOf(call(fails("First"), fails("Second")))).toMatchObject({
    cause: { name: "execute_tool Second" },
    recovered: [{ name: "execute_tool First" }],
  });
  expect(await storyOf(skill("Outer", tool("Hangs", 99, { cancel: true })))).toMatchObject({
    cause: { name: "execute_tool Hangs", code: "cancelled", details: { authority_source: "host" } },
    recovered: [],
  });
});

test("the step that stopped a Pilotage run is its cause, though its loop is not in error", async () => {
  expect(await storiesIn("fixtures/pilotage/irrigation.json")).toMatchObject([
    { cause: { name: "execute_tool valve.north", inside: ["loop beds"] }, recovered: [], recovered_count: 0 },
  ]);
});

test("a resumed run is one story in any order, and a restored call has the line of its first segment", async () => {
  const asks = (costMicros) => agent("Ask", [{ round: round(100, { costMicros }) }], USD);
  const pay = fails("Pay", { approval: { pauseMs: 60_000 } });
  const segments = execute(strategy("Main", asks(700), { do: "approve", pauseMs: 5000 }, asks(300), pay));
  const [story, ...others] = await storiesIn(fileOf(segments.toReversed()));
  expect(others).toEqual([]);
  expect(story).toMatchObject({ cost_micros: { USD: 1000 }, waited_ms: 65_000, duration_ms: 220 });
  expect(story.segments.map(({ wait }) => wait)).toMatchObject([
    { reason: "human_approval_pending", duration_ms: 5000, decision: "approved" },
    { for: expect.stringContaining("Pay"), duration_ms: 60_000 },
    null,
  ]);
  expect(story.costliest.map(({ trace_id }) => trace_id)).toEqual(story.segments.slice(0, 2).map((s) => s.trace_id));
  const site = segments[1].events.findLast(({ kind }) => kind === "call_started").air_ref.source_ref.start_line;
  expect(story.cause).toMatchObject({ name: "execute_tool Pay", source: { line: site } });

  const [waiting] = await storiesIn(fileOf(segments.slice(0, 1)));
  expect(waiting.segments).toMatchObject([{ wait: { duration_ms: null, decision: null } }]);
  expect([waiting.lacks_beginning, (await storiesIn(fileOf(segments.slice(1))))[0].lacks_beginning]).toEqual([
    false,
    true,
  ]);
});

test.each(["B", "D"] as const)("random runs of generation %s agree with their events", async (generation) => {
  const segments = [...generateRuns(SEED, 150, { generation, hardCases: generation === "D" })];
  const journal = writeJournal(join(tempFolder(), "j.sqlite"), segments);
  const [stories, { stdout, stderr }] = await Promise.all([storiesIn(journal), runCli(["convert", journal])]);
  expect(stories).toHaveLength(150);
  expect(stderr).toContain(`150 runs in ${segments.length} segments`);
  const spans = stdout
    .trim()
    .split("\n")
    .flatMap((line) => JSON.parse(line).resourceSpans[0].scopeSpans[0].spans);
  const valueOf = (span, key) => Object.values(span.attributes.find((each) => each.key === key)?.value ?? {})[0];
  const byId = new Map(spans.map((span) => [span.spanId, span]));
  for (const story of stories) {
    const events = segments.flatMap(({ header, events: own }) => (header.run.run_id === story.run_id ? own : []));
    expect(story.recovered_count, story.run_id).toBe(events.filter(({ kind }) => kind === "fallback_selected").length);
    expect(story.cause !== null).toBe(/failure|cancelled/.test(events.at(-1).payload.status));
    const own = spans.filter((span) => valueOf(span, "touba.run.id") === story.run_id);
    const micros = own.reduce((sum, span) => sum + Number(valueOf(span, "touba.cost.micros") ?? 0), 0);
    expect(Object.values<number>(story.cost_micros).reduce((a, b) => a + b, 0)).toBe(micros);
    const root = own.find((span) => valueOf(span, "touba.failure.span_type"));
    if (!root) continue;
    const cause = byId.get(story.cause.span_id);
    expect([valueOf(cause, "touba.span.type"), valueOf(cause, "touba.sequence.first")], story.run_id).toEqual([
      valueOf(root, "touba.failure.span_type"),
      valueOf(root, "touba.failure.sequence_index"),
    ]);
  }
});

test("Touba's error text is shown only when asked for, and stays text", async () => {
  const [segment] = execute(strategy("Main", call(fails("First"), tool("Other")), fails("Last")));
  const trace = documentOf(segment);
  trace.events.findLast(({ kind }) => kind === "failure_detected").message = "a\u001b[2Jb\u009b\u202e\nCause  forged";
  const file = put(tempFolder(), "run.json", trace);
  const show = async (...args) => (await runCli(["inspect", file, ...args])).stdout;
  expect((await show()) + (await show("--json"))).not.toMatch(new RegExp(`${PRIVATE}|forged`));
  const [text, json] = [await show("--show-messages"), await show("--show-messages", "--json")];
  expect(text).toMatch(/^Cause +execute_tool Last.*^ +> a\\u001b\[2Jb\\u009b\\u202e\n +> Cause {2}forged$/ms);
  expect(text).toMatch(new RegExp(`^Recovered +execute_tool First.*> No account for ${PRIVATE}`, "ms"));
  expect(JSON.parse(json).runs[0].cause.message).toContain("\u001b[2Jb\u009b");
  for (const character of "\u001b\u009b\u202e") expect(text + json).not.toContain(character);
});

test("runs are counted and filtered whole, and named by any part of an id", async () => {
  const paused = (...after) =>
    strategy("Main", agent("Early", [{ round: round(5) }]), { do: "approve", pauseMs: 3_600_000 }, ...after);
  const file = fileOf([
    ...execute(paused(fails("Late")), { runId: "order-17" }),
    ...execute(paused(), { runId: "order-170", seed: 2 }),
    execute(paused(), { runId: "refund-9", seed: 3 })[0],
  ]);
  const ids = async (...args) => (await storiesIn(file, ...args)).map(({ run_id }) => run_id);
  expect((await runCli(["inspect", file])).stdout).toMatch(
    /ToolHandlerFailed in execute_tool Late.*3 runs · 1 failed · 1 waiting/s,
  );
  expect((await runCli(["validate", file])).stdout).toContain("3 runs in 5 segments valid");
  expect(await ids("--agent", "early", "--failed")).toEqual(["order-17"]);
  expect(await ids("--status", "human_approval_pending")).toEqual(["refund-9"]);
  const [{ segments }] = await storiesIn(file, "--run", "order-17");
  expect([await ids("--run", "FUND"), await ids("--run", segments[1].trace_id.slice(9, 19))]).toEqual([
    ["refund-9"],
    ["order-17"],
  ]);
  for (const command of ["inspect", "events", "audit"])
    expect(await runCli([command, file, "--run", "order"])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(/fits 2 runs.*order-170/s),
    });
  const short = segments[0].trace_id.slice(0, 8);
  expect((await runCli(["events", file, "--run", short])).stdout).toMatch(/approval_paused.*approval_decided/s);
  expect((await runCli(["audit", file, "--run", short])).stdout).toContain("Read 1 run in 2 segments");
});
