import { expect, test } from "vitest";
import { runCli, until } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import {
  agent,
  generateRuns,
  loop,
  parallel,
  PRIVATE,
  round,
  skill,
  strategy,
  tool,
} from "../support/standin/index.js";
import { recent, startDaemon } from "./daemon.js";

const SEED = Number(process.env.SEED ?? 1);
const USD = { model: { provider: "openai", id: "m", currency: "USD" } };

test("the store tells the story that the journal does, by any segment's id", async () => {
  const { ask, journal, settled } = await startDaemon();
  const long = recent(strategy("Long", loop(1500, tool("Step")), tool("Last", 5, { error: "ToolHandlerFailed" })));
  writeJournal(journal, [...generateRuns(SEED, 40, { startMs: Date.now() - 86_400_000, hardCases: true }), ...long]);
  await settled();
  const { runs } = JSON.parse((await runCli(["inspect", journal, "--json"])).stdout);
  expect(runs.filter(({ segments }) => segments.length > 1)).not.toEqual([]);
  for (const story of runs) {
    const { body, text } = await ask(`runs/${story.segments.at(-1).trace_id.slice(0, 8)}/story`);
    expect(body).toEqual(story);
    expect(text).not.toContain(PRIVATE);
  }
  expect((await ask("runs/run-/story")).kind).toBe("ambiguous_id");
  expect((await ask("runs/none/story")).kind).toBe("not_found");
  expect((await ask("runs/none/story?limit=1")).kind).toBe("invalid_request");
});

test("a live run gives the calls that it is in, also those begun since a span last ended", async () => {
  const { ask, journal: path } = await startDaemon(["--flush-interval", "0s"]);
  const program = strategy("Main", tool("First"), skill("Both", parallel(tool("A", 50), tool("B", 60))));
  const [segment] = recent(program, { runId: "shop/order-1", startMs: Date.now() - 1000 });
  const journal = new Journal(path);
  const story = async () => (await ask("runs/shop%2Forder-1/story")).body;
  const first = segment.events.findIndex(({ kind }) => kind === "call_completed") + 1;
  const second = segment.events.findLastIndex(({ payload }) => payload?.status === "started") + 1;
  journal.write([{ ...segment, events: segment.events.slice(0, first) }]);
  await until(async () => (await story()).outcome);
  journal.append(segment.id, segment.events.slice(first, second));
  const live = await until(async () => ((each) => each.open_call_count && each)(await story()));
  expect(live).toMatchObject({ outcome: { status: "running" }, cause: null, recovered: [] });
  expect(live.last_event_at).toBe(segment.events[second - 1].observed_at);
  expect(live.open_calls.map(({ name, depth }) => `${depth} ${name}`)).toEqual([
    "0 skill Both",
    "1 parallel",
    "2 parallel branch",
    "3 execute_tool A",
    "2 parallel branch",
    "3 execute_tool B",
  ]);

  journal.append(segment.id, segment.events.slice(second));
  journal.close();
  const ended = await until(async () => ((each) => each.outcome.status === "success" && each)(await story()));
  expect([ended.open_calls, ended.slowest[0].span_id]).toEqual([[], live.open_calls.at(-1).span_id]);
});

test("a run that was given up on and woke is told as it really went", async () => {
  const { ask, journal: path } = await startDaemon(["--abandon-after", "1s", "--flush-interval", "0s"]);
  const asks = agent("Ask", [{ round: round(900, { costMicros: 70 }) }], USD);
  const [segment] = recent(strategy("Main", asks, tool("Last", 5, { error: "ToolHandlerFailed" })));
  const story = async () => (await ask(`runs/${segment.header.run.run_id}/story`)).body;
  const cut = segment.events.findIndex(({ kind }) => kind === "agent_decision_provider_call_attempted") + 1;
  const journal = new Journal(path);
  journal.write([{ ...segment, events: segment.events.slice(0, cut) }]);
  await until(async () => (await story()).outcome?.status === "incomplete");
  expect(await story()).toMatchObject({ cause: { code: "Incomplete", inside: ["invoke_agent Ask"] }, recovered: [] });
  journal.append(segment.id, segment.events.slice(cut));
  journal.close();
  await until(async () => (await story()).outcome.status === "failure");
  const [whole] = JSON.parse((await runCli(["inspect", path, "--json"])).stdout).runs;
  expect(await story()).toEqual(whole);
  expect(whole).toMatchObject({ cost_micros: { USD: 70 }, cost_is_lower_bound: false });
});

test("a search tells which runs have no times of their own", async () => {
  const { ask, journal, settled } = await startDaemon();
  const runs = ["A", "D"].flatMap((generation) => recent(strategy(generation, tool("Ship")), { generation }));
  writeJournal(journal, runs);
  await settled();
  const { body } = await ask("search?sort=entry&order=asc");
  expect(body.runs.map(({ timed }) => timed)).toEqual([false, true]);
});
