import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startDaemon } from "../api/daemon.js";
import { metricsFromProtobuf } from "../metrics/wire.js";
import { startReceiver, tempFolder, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { put } from "../support/shapes.js";
import { otlp, spansFromJsonLines } from "../support/spans.js";
import { execute, loop, strategy, tool } from "../support/standin/index.js";
import { begin, expectRuns, order, Rig, textOf, upTo } from "./rig.js";

const project = (path, name) => ({ path, service_name: name, resource_attributes: { team: name } });
const of = (spans, name) => spans.filter(({ resource }) => resource["service.name"] === name);

/** A rig whose paths come from its config file, and are relative to it. */
async function rigWith(paths, more = {}) {
  const rig = await Rig.create();
  rig.paths = [];
  const configure = (items, extra = more) =>
    rig.configure({
      service_name: "general",
      resource_attributes: { team: "none", region: "eu" },
      destinations: { otlp: { endpoint: rig.backend.url } },
      paths: items,
      ...extra,
    });
  configure(paths);
  return { rig, configure, journalOf: (name) => join(rig.root, name, ".touba/traces.sqlite") };
}

test("each project's spans have its resource, in either encoding, and no mark leaves", async () => {
  const items = ["teams", project("teams/*/.touba", "team"), project("teams/b/.touba", 'b"é'), project("logs", "logs")];
  const { rig, configure, journalOf } = await rigWith([]);
  configure(items, { destinations: { otlp: { endpoint: rig.backend.url }, file: { file: "out.jsonl" } } });
  const runs = { team: order(), 'b"é': order(), logs: order(), general: order() };
  writeJournal(journalOf("teams/a"), [runs.team]);
  writeJournal(journalOf("teams/b"), [runs['b"é']]);
  writeJournal(join(rig.root, "teams/traces.sqlite"), [runs.general]);
  put(rig.root, "logs/run.json", textOf(runs.logs));
  const { code, stderr } = await rig.once();
  expect(code, stderr).toBe(0);
  const lines = readFileSync(join(rig.root, "out.jsonl"), "utf8");
  for (const spans of [rig.backend.spans, spansFromJsonLines(lines)])
    for (const [name, run] of Object.entries(runs)) {
      expectRuns(of(spans, name), [run]);
      expect(of(spans, name)[0].resource).toMatchObject({ team: name === "general" ? "none" : name, region: "eu" });
    }
  const sent = rig.backend.requests.flatMap(({ body }) => otlp.lookupType("Request").decode(body).resourceSpans);
  expect(new Set(sent.flatMap(({ scopeSpans }) => scopeSpans[0].spans.map(({ flags }) => flags)))).toEqual(
    new Set([0x103]),
  );
});

test("queued spans, a run under way and a resend keep their resource when the settings change", async () => {
  const { rig, configure, journalOf } = await rigWith([]);
  const down = await startReceiver({ answer: () => ({ status: 503 }) });
  configure([project("a", "old")], { destinations: { otlp: { endpoint: down.url } } });
  const [queued, open, later] = [order(), order(), order()];
  const journal = rig.journal([queued], journalOf("a"));
  begin(journal, open, upTo(open, "Ship"));
  const daemon = await rig.watch(["--drain-timeout", "0s"]);
  await until(() => down.requests.length);
  await daemon.stop();
  journal.append(open.id, open.events.slice(upTo(open, "Ship")));
  journal.write([later]);
  configure([project("a", "new")]);
  await rig.once();
  const check = () => {
    const spans = rig.backend.requests.splice(0).flatMap((request) => request.spans);
    expectRuns(of(spans, "old"), [queued, open]);
    expectRuns(of(spans, "new"), [later]);
  };
  check();
  configure(["a"]);
  const { code, stderr } = await rig.run("replay", "--resend", "--since", "1h", ...rig.sending);
  expect(code, stderr).toBe(0);
  check();
});

test.each(["http/protobuf", "http/json"])("over %s, metrics are pushed under each service", async (protocol) => {
  const { rig, journalOf } = await rigWith([project("a", "billing"), project("b", "support"), "c"]);
  for (const name of ["a", "b", "c"]) writeJournal(journalOf(name), [order({ startMs: Date.now() - 10_000 })]);
  const bodies = [];
  const metrics = await startReceiver({ answer: ({ body }) => void bodies.push(body) });
  const env = { OTEL_METRICS_EXPORTER: "otlp", OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: metrics.url };
  await rig.once([], { env: { ...env, OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: protocol } });
  const { resourceMetrics } = protocol === "http/json" ? JSON.parse(bodies[0]) : metricsFromProtobuf(bodies[0]);
  const calls = resourceMetrics.map(({ resource, scopeMetrics }) => [
    resource.attributes.find(({ key }) => key === "team").value.stringValue,
    scopeMetrics[0].metrics.find(({ name }) => name === "gen_ai.execute_tool.duration").histogram.dataPoints.length,
  ]);
  expect(Object.fromEntries(calls)).toEqual({ billing: 3, support: 3, none: 3 });
});

test("the page of metrics has the service as a label, and a fetched run has no mark", async () => {
  const folder = tempFolder();
  const config = put(folder, "c.json", { paths: [project("sources", "billing")] });
  const { journal, settled, ask, url } = await startDaemon(["--config", config], { folder });
  writeJournal(journal, [order({ startMs: Date.now() - 10_000 })]);
  await settled();
  expect(await (await fetch(`${url}/metrics`)).text()).toMatch(/execute_tool.*service_name="billing"/);
  const [{ trace_id: id }] = (await ask("runs")).body.runs;
  expect((await ask(`runs/${id}`)).body.trace.spans[0].flags).toBe(0x103);
});

test.each([[{ service_name: "a" }], [{ path: "a", service: "a" }], [{ path: "a", resource_attributes: { n: 1 } }]])(
  "the item %j is refused by its place",
  async (item) => {
    const { rig } = await rigWith([item]);
    expect(await rig.once()).toMatchObject({ code: 2, stderr: expect.stringContaining("paths") });
  },
);

test("the spans that a destination's processing adds have their run's resource, under a caller too", async () => {
  const { rig, journalOf } = await rigWith([project("a", "billing")]);
  const runId = `00-${"ab".repeat(16)}-${"cd".repeat(8)}-01`;
  writeJournal(journalOf("a"), execute(strategy("Order", loop(400, tool("Ship"))), { runId }));
  await rig.once(["--max-trace-size", "128KiB"]);
  const { spans } = rig.backend;
  expect(spans.map(({ name }) => name)).toEqual(expect.arrayContaining(["omitted spans", "invoke_workflow Order"]));
  expect(of(spans, "billing")).toHaveLength(spans.length);
});
