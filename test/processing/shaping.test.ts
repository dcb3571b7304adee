import { expect, test } from "vitest";
import { startReceiver } from "../support/cli.js";
import {
  agent,
  call,
  execute,
  generateRuns,
  loop,
  pure,
  round,
  skill,
  strategy,
  tool,
} from "../support/standin/index.js";
import { assertWellFormed } from "../support/trees.js";
import { begin, Rig } from "../watch/rig.js";
import { converted, costOf, fileOf, idsOf, rootOf, spanBytesOf } from "./support.js";

const CAP = ["--max-trace-size", "64KiB"];
const broken = tool("Charge", 10, { error: "ToolHandlerTimeout" });
const support = agent("Support", [{ round: round(10, { costMicros: 1500 }) }], {
  model: { provider: "openai", id: "gpt" },
});
const runOf = (...steps) => execute(strategy("Order", ...steps), { seed: 1, startMs: Date.now() })[0];
const long = () =>
  runOf(loop(100, skill("Step", support, pure("Total"))), skill("Pay", call(broken, tool("Retry"))), { do: "approve" });

/** Each part is read by a daemon of its own. */
async function inParts(rig, segment, flagsOfParts) {
  const [journal, size] = [rig.journal(), Math.ceil(segment.events.length / flagsOfParts.length)];
  begin(journal, segment, 0);
  for (const [nth, flags] of flagsOfParts.entries()) {
    journal.append(segment.id, segment.events.slice(nth * size, (nth + 1) * size));
    expect((await rig.once(flags)).code).toBe(0);
  }
}

test.each([1, 8])("a trace read in %i parts keeps to its cap, with its cost and what matters", async (parts) => {
  const rig = await Rig.create();
  await inParts(
    rig,
    long(),
    Array.from({ length: parts }, () => CAP),
  );
  const [{ spans }, all] = [rig.backend, await converted(rig.path)];
  assertWellFormed(spans);
  expect(spanBytesOf(rig.backend)).toBeLessThanOrEqual(65_536);
  expect(spanBytesOf(rig.backend)).toBeGreaterThan(60_000);
  expect(costOf(spans)).toBe(150_000);
  expect(spans.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["execute_tool Charge", "skill Pay", "omitted spans"]),
  );
  expect(Number(rootOf(spans).attributes["touba.trace.omitted_spans"])).toBe(all.length - spans.length + 1);
  if (parts === 1) expect(idsOf(await converted(rig.path, ...CAP))).toEqual(idsOf(spans));
});

test("a capped run that is given up on, and wakes, has every parent and its whole cost", async () => {
  const rig = await Rig.create();
  await inParts(rig, long(), [CAP, [...CAP, "--abandon-on-exit"], CAP, CAP]);
  const { spans } = rig.backend;
  const ids = new Set(spans.map(({ spanId }) => spanId));
  expect([ids.size, costOf(spans)]).toEqual([spans.length, 150_000]);
  expect(spans.filter(({ parentSpanId }) => !ids.has(parentSpanId))).toEqual([rootOf(spans)]);
  expect(spanBytesOf(rig.backend)).toBeLessThanOrEqual(65_536);
});

test("a root that is larger than the cap goes without its events", async () => {
  const rig = await Rig.withRuns([runOf(loop(40, { do: "approve" }), tool("Ship"))]);
  await rig.once(["--max-trace-size", "16KiB"]);
  assertWellFormed(rig.backend.spans);
  expect(spanBytesOf(rig.backend)).toBeLessThanOrEqual(16_384);
  expect(rootOf(rig.backend.spans).dropped.events).toBeGreaterThan(0);
});

test("a vendor gets what level summary gives, and an archive everything", async () => {
  const [rig, archive] = [await Rig.withRuns([...generateRuns(2, 40, { failures: false })]), await startReceiver()];
  rig.configure({
    level: "full",
    destinations: { vendor: { endpoint: rig.backend.url, level: "summary" }, archive: { endpoint: archive.url } },
  });
  await inParts(rig, runOf(loop(3, skill("Step", support, pure("Total", pure("Round"))))), [[], [], []]);
  const comparable = (spans) =>
    Object.fromEntries(spans.map((span) => [span.spanId, { ...span, resource: undefined }]));
  expect(comparable(rig.backend.spans)).toEqual(comparable(await converted(rig.path)));
  expect(comparable(archive.spans)).toEqual(comparable(await converted(rig.path, "--level", "full")));
});

test("a destination cannot have more than is read", async () => {
  const rig = await Rig.create();
  rig.configure({ destinations: { vendor: { endpoint: rig.backend.url, level: "full" } } });
  expect(await rig.once()).toMatchObject({ code: 2, stderr: expect.stringContaining("full needs --level full") });
});

test("the preset for MLflow gives names, outcomes, cost and exceptions, in both encodings", async () => {
  const rig = await Rig.withRuns([runOf(support, broken)]);
  await rig.once(["--backend", "mlflow"]);
  for (const spans of [rig.backend.spans, await converted(rig.path, "--backend", "mlflow")]) {
    expect(rootOf(spans).attributes).toMatchObject({
      "input.value": "Order",
      "output.value": expect.stringMatching(/^failure, 0\.0015 USD \(\w+\)$/),
    });
    expect(spans.flatMap(({ attributes }) => attributes["mlflow.llm.cost"] ?? [])).toEqual(['{"total_cost": 0.0015}']);
    expect(spans.find(({ name }) => name === "execute_tool Charge").events).toMatchObject([
      { name: "tool_execution_status" },
      { name: "failure_detected" },
      { name: "exception", attributes: { "exception.type": "ToolHandlerTimeout" } },
    ]);
  }
});

test("a preset calls a span OK only if it ran to its end, in both encodings", async () => {
  const pause = skill("Ask", { do: "approve", pauseMs: 1000 });
  const rig = await Rig.withRuns([runOf(call(broken, tool("Find")), pause)]);
  await rig.once(["--backend", "phoenix"]);
  for (const spans of [rig.backend.spans, await converted(rig.path, "--backend", "phoenix")]) {
    expect(spans.map(({ name, status }) => `${name} ${status.code}`).toSorted()).toEqual([
      "execute_tool Charge ERROR",
      "execute_tool Find OK",
      "invoke_workflow Order UNSET",
      "skill Ask UNSET",
    ]);
  }
});

test("Datadog's cost covers the spans that a cap leaves out", async () => {
  const spans = await converted(fileOf([long()]), "--backend", "datadog", ...CAP);
  expect(
    spans.reduce((sum, { attributes }) => sum + Number(attributes["gen_ai.cost.estimated_total"] ?? 0), 0),
  ).toBeCloseTo(0.15, 9);
});

test("for Langfuse, approvals become spans", async () => {
  const spans = await converted(fileOf([runOf({ do: "approve" })]), "--backend", "langfuse");
  assertWellFormed(spans);
  const decided = rootOf(spans).events.find(({ name }) => name === "human_approval_decided");
  expect(spans.find(({ name }) => name === decided.name).attributes).toMatchObject({
    ...decided.attributes,
    "langfuse.observation.type": "event",
  });
});

test("spans that are added have their project's resource", async () => {
  const rig = await Rig.withRuns([long()]);
  const otlp = { endpoint: rig.backend.url, backend: "langfuse", max_trace_size: "64KiB" };
  rig.configure({ paths: [{ path: rig.folder, service_name: "shop" }], destinations: { otlp } });
  rig.paths = [];
  await rig.once();
  const { spans } = rig.backend;
  expect(spans.map(({ name }) => name)).toEqual(expect.arrayContaining(["omitted spans", "human_approval_decided"]));
  expect(new Set(spans.map(({ resource }) => resource["service.name"]))).toEqual(new Set(["shop"]));
});

test("a cap that comes while a run is being sent leaves it whole", async () => {
  const rig = await Rig.create();
  await inParts(rig, long(), [["--backend", "datadog"], CAP]);
  expect(idsOf(rig.backend.spans)).toEqual(idsOf(await converted(rig.path)));
});

test("under one caller, each segment of a run is a root to the preset", async () => {
  const path = fileOf(execute(strategy("Order", { do: "approve", pauseMs: 1000 }, tool("Ship")), { seed: 1 }));
  const spans = await converted(path, "--backend", "phoenix", "--parent", `00-${"1".repeat(32)}-${"2".repeat(16)}-01`);
  expect(spans.flatMap(({ attributes }) => attributes["input.value"] ?? [])).toEqual(["Order", "Order"]);
});

test("random runs stay well formed, and keep their cost, with every setting at once", async () => {
  const rig = await Rig.withRuns([...generateRuns(Number(process.env.SEED ?? 1), 60, { hardCases: true })]);
  const otlp = {
    endpoint: rig.backend.url,
    sample: 0.5,
    level: "summary",
    backend: "langfuse",
    max_trace_size: "16KiB",
  };
  rig.configure({ level: "full", destinations: { otlp } });
  expect((await rig.once()).code).toBe(0);
  const { spans } = rig.backend;
  const traces = new Set(spans.map(({ traceId }) => traceId));
  const ids = new Set(spans.map(({ spanId }) => spanId));
  expect([ids.size, spans.filter(({ parentSpanId }) => !ids.has(parentSpanId)).length]).toEqual([
    spans.length,
    traces.size,
  ]);
  expect(costOf(spans)).toBe(costOf((await converted(rig.path)).filter(({ traceId }) => traces.has(traceId))));
});
