import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { thresholdOf } from "../../src/delivery/processing/trace-state.js";
import { runCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { response, step } from "../support/pilotage.js";
import { agent, call, execute, generateRuns, round, strategy, tool } from "../support/standin/index.js";
import { writeRoot } from "../support/webcodex.js";
import { begin, expectRuns, order, Rig, runs, spanCount, upTo } from "../watch/rig.js";
import { converted, fileOf, idsOf, runIdThat } from "./support.js";

const HALF = ["--sample", "0.5"];
const run = (nth, ...steps) =>
  execute(strategy("Order", ...steps), { seed: nth, runId: runIdThat(false, nth), startMs: Date.now() })[0];
const statesOf = (spans) => [...new Set(spans.map(({ traceState }) => traceState?.replace(/;rv:[\da-f]{14}$/, "")))];

test("thresholds are those of the specification's table", () => {
  const shares = [1, 0.5, 1 / 3, 0.25, 0.2, 0.1, 0.01, 0.001, 0.0001, 0];
  expect(shares.map(thresholdOf)).toEqual([
    "0",
    "8",
    "aaab",
    "c",
    "cccd",
    "e666",
    "fd70a",
    "ffbe77",
    "fff9724",
    undefined,
  ]);
});

test("each rule keeps its own runs, and a failure that a fallback recovered is ordinary", async () => {
  const broken = tool("Charge", 10, { error: "ToolHandlerTimeout" });
  const [failed, approved, slow, costly, recovered] = [
    run(1, broken),
    run(2, { do: "approve" }),
    run(3, tool("Ship", 90_000)),
    run(
      4,
      agent("Support", [{ round: round(10, { costMicros: 600_000 }) }], { model: { provider: "openai", id: "gpt" } }),
    ),
    run(5, call(broken, tool("Retry"))),
  ];
  const path = fileOf([failed, approved, slow, costly, recovered]);
  const usual = await converted(path, ...HALF);
  expectRuns(usual, [failed, approved]);
  expect(statesOf(usual)).toEqual(["ot=th:0"]);
  expectRuns(await converted(path, ...HALF, "--keep", "slower_than=1m,costlier_than=0.5"), [slow, costly]);
  expect(await converted(path, ...HALF, "--keep", "none")).toEqual([]);
});

test("a run's segments are kept or dropped together, and each passes its own threshold", async () => {
  const path = fileOf([...generateRuns(3, 120)]);
  const [all, sent] = [await converted(path), await converted(path, ...HALF, "--keep", "none")];
  const ids = new Set(sent.map(({ attributes }) => attributes["touba.run.id"]));
  expect(Math.abs(ids.size - 60)).toBeLessThan(20);
  expect(idsOf(sent)).toEqual(idsOf(all.filter(({ attributes }) => ids.has(attributes["touba.run.id"]))));
  for (const { traceState } of sent) expect(traceState).toMatch(/^ot=th:8;rv:[89a-f][\da-f]{13}$/);
});

test("runs whose ids repeat are sampled by their trace ids", async () => {
  const pilotage = join(tempFolder(), "responses.jsonl");
  writeFileSync(
    pilotage,
    Array.from({ length: 60 }, (_, nth) => JSON.stringify(response([step(`step${nth}`)]))).join("\n"),
  );
  for (const path of [fileOf(runs(60, { runId: "run-1" })), pilotage]) {
    const [all, sent] = [await converted(path), await converted(path, ...HALF, "--keep", "none")];
    expect(idsOf(sent)).toEqual(idsOf(all.filter(({ traceId }) => traceId.slice(18) >= "8")));
    expect(statesOf(sent)).toEqual(["ot=th:8"]);
  }
});

test("under a caller, its randomness decides and its state is kept", async () => {
  const under = (digit, state) => ["--parent", `00-${digit.repeat(32)}-${"1".repeat(16)}-01`, "--tracestate", state];
  const path = fileOf([run(1, tool("Ship")), run(2, tool("Charge", 10, { error: "ToolHandlerTimeout" }))]);
  expect(statesOf(await converted(path, ...HALF, ...under("e", "a=b,ot=th:c")))).toEqual(["ot=th:c,a=b"]);
  const failed = await converted(path, ...HALF, ...under("1", "a=b"));
  expect([failed.length, ...statesOf(failed)]).toEqual([2, "ot=th:0,a=b"]);
});

test("spans wait for their run's outcome through a kill and eviction, and hold up no others", async () => {
  const rig = await Rig.create();
  const failing = run(1, tool("Reserve"), tool("Charge", 10, { error: "ToolHandlerTimeout" }));
  const [plain, lucky] = [run(2, tool("Reserve"), tool("Charge")), order({ runId: runIdThat(true) })];
  const journal = rig.journal();
  for (const each of [failing, plain]) begin(journal, each, upTo(each, "Charge"));
  journal.write([lucky]);
  const flags = [...HALF, "--retention", "none", "--max-store-size", "1KiB"];
  const first = await rig.watch(flags);
  expect((await rig.run("status", "--wait", "--timeout", "40s")).code).toBe(0);
  expect((await rig.status()).destinations).toMatchObject([{ undecided_spans: 2, queued_spans: 0 }]);
  expectRuns(rig.backend.spans, [lucky]);
  await first.stop("SIGKILL");
  const second = await rig.watch(flags);
  for (const each of [failing, plain]) journal.append(each.id, each.events.slice(upTo(each, "Charge")));
  const { destinations } = await rig.settled();
  expect(destinations).toMatchObject([{ undecided_spans: 0, sampled_out_runs: 1, sampled_out_spans: 3 }]);
  await rig.finish(second, [lucky, failing]);
});

test("kills, refusals and a live run behind a backlog lose and double nothing", async () => {
  const rig = await Rig.create();
  const [history, live] = [[...generateRuns(5, 700)], order({ runId: runIdThat(true) })];
  const journal = rig.journal(history);
  begin(journal, live, upTo(live, "Charge"));
  for (const answer of [{ status: 503 }, { status: 401 }, "hang", { status: 400 }] as const) {
    const before = rig.backend.requests.length;
    // One request is taken first, so that each kill finds the queue in another place.
    rig.backend.answer = ({ index }) => (index === before && answer === "hang" ? undefined : answer);
    const daemon = rig.start(HALF);
    await until(() => rig.backend.requests.length > before + Number(answer === "hang"));
    await daemon.stop("SIGKILL");
  }
  journal.append(live.id, live.events.slice(upTo(live, "Charge")));
  rig.backend.answer = undefined;
  expect((await rig.once(HALF)).code).toBe(0);
  expect(idsOf(rig.backend.spans)).toEqual(idsOf(await converted(rig.path, ...HALF)));
});

test("a resend repeats the same sample, without what is still owed, even with no daemon", async () => {
  const [early, late] = [runs(30), runs(30)];
  const rig = await Rig.create();
  const journal = rig.journal(early);
  await rig.once(HALF);
  const first = rig.backend.spans;
  expect(first.length).toBeLessThan(spanCount(early));
  rig.backend.answer = () => ({ status: 503 });
  journal.write(late);
  const daemon = rig.start(HALF);
  await until(() => rig.backend.requests.some(({ status }) => status === 503));
  await daemon.stop("SIGKILL");
  rig.backend.answer = undefined;
  const resend = ["--resend", "--since", "2001-01-01"];
  expect((await rig.run("replay", ...resend, "--missing")).code).toBe(2);
  expect((await rig.run("replay", ...resend)).code).toBe(0);
  await rig.once(HALF);
  expect(idsOf(rig.backend.spans)).toEqual(idsOf([...first, ...(await converted(rig.path, ...HALF))]));
});

test("a run that is under way when sampling is switched on or off still arrives whole", async () => {
  const rig = await Rig.create();
  const journal = rig.journal();
  const [one, two] = [1, 2].map((nth) => order({ runId: runIdThat(false, nth) }));
  const called = order({ runId: `00-${"1".repeat(32)}-${"2".repeat(16)}-01` });
  for (const each of [one, called]) begin(journal, each, upTo(each, "Charge"));
  await rig.once();
  for (const each of [one, called]) journal.append(each.id, each.events.slice(upTo(each, "Charge")));
  begin(journal, two, upTo(two, "Charge"));
  await rig.once(HALF);
  expect(rig.backend.spans).toHaveLength(spanCount([one, called]));
  journal.append(two.id, two.events.slice(upTo(two, "Charge")));
  await rig.once();
  expect(idsOf(rig.backend.spans)).toEqual(idsOf(await converted(rig.path)));
});

test("what comes late follows the fate of a run that was given up on", async () => {
  const [rig, strict] = [await Rig.create(), await startReceiver()];
  const destinations = {
    usual: { endpoint: rig.backend.url, sample: 0.5 },
    strict: { endpoint: strict.url, sample: 0.5, keep: [] },
  };
  rig.configure({ destinations });
  const [journal, silent] = [rig.journal(), order({ runId: runIdThat(false) })];
  begin(journal, silent, upTo(silent, "Charge"));
  await rig.once(["--abandon-on-exit"]);
  journal.append(silent.id, silent.events.slice(upTo(silent, "Charge")));
  await rig.once();
  expect(rig.backend.spans.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["execute_tool Ship", "run outcome"]),
  );
  expect(strict.spans).toEqual([]);
  expect((await rig.status()).destinations).toMatchObject([{ undecided_spans: 0 }, { undecided_spans: 0 }]);
});

test.each([
  [
    { OTEL_TRACES_SAMPLER: "traceidratio", OTEL_TRACES_SAMPLER_ARG: "0.25" },
    [],
    "failed or governed, and 25% of the others",
  ],
  [{ OTEL_TRACES_SAMPLER: "ALWAYS_OFF" }, [], "gets no run"],
  [{ OTEL_TRACES_SAMPLER: "always_off" }, HALF, "50% of the others"],
  [{ OTEL_TRACES_SAMPLER: "xray" }, ["--backend", "tempo"], "gets every run; at level summary; at most 3.8 MiB"],
])("doctor says what %j and %j send", async (env, flags, text) => {
  const rig = await Rig.create();
  expect((await runCli(["doctor", "--state-dir", rig.stateDir, ...rig.sending, ...flags], { env })).stdout).toContain(
    text,
  );
});

test.each([
  [["--sample", "10%"], "is not a share from 0 to 1"],
  [[...HALF, "--keep", "slow"], '"slow" is not failed, governed'],
  [["--keep", "failed"], "has no effect without sample"],
  [["--max-trace-size", "5"], "16KiB or more"],
  [["--backend", "zipkin"], "is not one of mlflow"],
])("%j is refused", async (flags, text) => {
  const { code, stderr } = await runCli(["convert", "fixtures/ticket.trace.json", ...flags]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(text)]);
});

test("a dry run says how many spans sampling would leave out", async () => {
  const { stderr } = await runCli(["convert", "fixtures/ticket.trace.json", "--dry-run", "--sample", "0"]);
  expect(stderr).toContain("(8 spans in 1 trace sampled out)");
});

test("a WebCodex request is sent with the jobs that end after it, and none is left undecided", async () => {
  const rig = await Rig.create();
  rig.paths = [tempFolder()];
  writeRoot(rig.paths[0], 1, 60);
  await rig.once([...HALF, "--abandon-on-exit"]);
  const traces = new Set(rig.backend.spans.map(({ traceId }) => traceId));
  const all = await converted(rig.paths[0]);
  expect(traces.size).toBeGreaterThan(10);
  expect(idsOf(rig.backend.spans)).toEqual(idsOf(all.filter(({ traceId }) => traces.has(traceId))));
  expect((await rig.status()).destinations).toMatchObject([{ undecided_spans: 0 }]);
});
