import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as grpc from "@grpc/grpc-js";
import Database from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { TOOL_DURATION } from "../../src/analysis/instruments.js";
import { MAX_SERIES } from "../../src/daemon/metrics/meter.js";
import { runCli, startCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { urlIn } from "../support/processes.js";
import { documentOf, strategy, tool } from "../support/standin/index.js";
import { failing, journalIn, runOf, ticket } from "../support/ticket.js";
import { metricsFromProtobuf } from "./wire.js";

const HOUR = 3_600_000;
const AN_HOUR_AGO = `--import=data:text/javascript,Date.now=(now=>()=>now()-${HOUR})(Date.now)`;
const TOOL_CALLS = "gen_ai_execute_tool_duration_seconds_count";

/** A daemon over a folder, and its page of metrics once it has read `runs` segments. */
async function watching(folder: string, stateDir = tempFolder(), env = {}) {
  const out = join(stateDir, "spans.jsonl");
  const cli = startCli(["watch", folder, "--out", out, "--listen", "127.0.0.1:0", "--state-dir", stateDir], { env });
  const url = await until(() => urlIn(cli.stderr));
  const pageAfter = (runs: number) =>
    until(async () => {
      const page = await (await fetch(`${url}/metrics`)).text();
      return total(page, "touba_otel_runs_total") === runs ? page : undefined;
    });
  return { cli, pageAfter };
}

/** The sum of a metric's samples that have all of these labels. */
function total(page: string, name: string, ...labels: string[]): number {
  return page
    .split("\n")
    .filter((line) => line.split(/[{ ]/)[0] === name && labels.every((label) => line.includes(label)))
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

describe("/metrics", () => {
  test("gives the durations, cost and wait of a live run", async () => {
    const folder = tempFolder();
    const { pageAfter } = await watching(folder);
    journalIn(folder, runOf(ticket, 1));
    const page = await pageAfter(2);

    const agents = "gen_ai_invoke_agent_duration_seconds_count";
    expect(total(page, agents, '"invoke_agent"', '"Triage"')).toBe(1);
    expect(total(page, agents, '"invoke_workflow"', '"HandleTicket"')).toBe(2);
    expect(total(page, TOOL_CALLS)).toBe(6);
    expect(total(page, TOOL_CALLS, "error_type")).toBe(1);
    expect(total(page, TOOL_CALLS, '"FetchInvoice"', 'error_type="ToolExecutionFailed"')).toBe(1);
    for (const name of ["inference", "operation"]) {
      const models = `gen_ai_client_${name}_duration_seconds`;
      expect(total(page, `${models}_sum`, '"openai"', '"gpt-5"')).toBeCloseTo(2, 1);
      expect(["0.64", "1.28", "+Inf"].map((le) => total(page, `${models}_bucket`, `le="${le}"`))).toEqual([0, 2, 2]);
    }
    expect(total(page, "touba_cost_total", '"USD"', '"Triage"')).toBeCloseTo(0.0065, 9);
    expect(total(page, "touba_approval_wait_duration_seconds_sum", '"HandleTicket"')).toBeCloseTo(30, 1);
  });

  test("counts refusals of calls and of whole runs, but not a withheld script", async () => {
    const folder = tempFolder();
    const [segment] = runOf(strategy("Spend", tool("Pay", 1, { secret: "a" }), tool("Pay", 1, { secret: "b" })), 1);
    const [first, second] = segment.events.filter(({ kind }) => kind === "secret_handle_authorized");
    first.kind = "secret_handle_refused";
    Object.assign(second, { kind: "skill_pack_resource_refused", payload: { reason: "script_content_not_loaded" } });
    const nothing = { air_schema_version: null, air_digest: null, module_ref: null, entry_ref: null };
    const event = { event_id: "e", run_id: "admission:1", sequence_index: 0, kind: "admission_refused" };
    const admission = {
      ...segment.header,
      run: { run_id: "admission:1", admission: "refused", ...nothing },
      events: [{ ...event, payload: { code: "AirInvalid", stage: "load" } }],
    };
    journalIn(folder, [segment]);
    writeFileSync(join(folder, "refused.trace.json"), JSON.stringify(admission));
    const page = await (await watching(folder)).pageAfter(2);
    expect(
      page
        .replaceAll(/,touba_start_id="\w+"/g, "")
        .match(/^touba_refusals_total.*/gm)!
        .sort(),
    ).toEqual([
      'touba_refusals_total{touba_event_kind="admission_refused"} 1',
      'touba_refusals_total{touba_event_kind="secret_handle_refused"} 1',
    ]);
    expect(total(page, "gen_ai_invoke_agent_duration_seconds_count")).toBe(1);
  });

  test("leaves out a backlog, invented times, and the old part of a run that has just ended", async () => {
    const folder = tempFolder();
    const long = strategy("Long", tool("Early"), tool("Late", HOUR));
    journalIn(folder, [...runOf(ticket, 1, HOUR), ...runOf(failing, 2, -HOUR), ...runOf(long, 3, HOUR)]);
    const untimed = documentOf(runOf(failing, 4)[0]);
    for (const event of untimed.events) delete event.observed_at;
    writeFileSync(join(folder, "old.trace.json"), JSON.stringify(untimed));
    const page = await (await watching(folder)).pageAfter(5);
    expect([total(page, TOOL_CALLS), total(page, TOOL_CALLS, '"Late"')]).toEqual([1, 1]);
    expect(page).not.toContain("touba_cost");
  });

  test("counts a run once, whether it is met again in a file or after a restart", async () => {
    const [folder, stateDir] = [tempFolder(), tempFolder()];
    const [segment] = runOf(failing, 1);
    const journal = journalIn(folder, [segment]);
    writeFileSync(join(folder, "copy.trace.json"), JSON.stringify(documentOf(segment)));
    const first = await watching(folder, stateDir);
    await runCli(["status", "--wait", "--state-dir", stateDir]);
    expect(total(await first.pageAfter(1), TOOL_CALLS)).toBe(1);
    await first.cli.stop();

    writeJournal(journal, runOf(strategy("Other", tool("New")), 2));
    const page = await (await watching(folder, stateDir)).pageAfter(1);
    expect([total(page, TOOL_CALLS), total(page, TOOL_CALLS, '"New"')]).toEqual([1, 1]);
  });

  test("counts what ran during a long stop, but no history from before the first scrape", async () => {
    const [folder, stateDir] = [tempFolder(), tempFolder()];
    const first = await watching(folder, stateDir, { NODE_OPTIONS: AN_HOUR_AGO });
    await first.pageAfter(0);
    await first.cli.stop();
    journalIn(folder, [...runOf(failing, 1, 2 * HOUR), ...runOf(strategy("Other", tool("New")), 2, HOUR / 2)]);
    const page = await (await watching(folder, stateDir)).pageAfter(2);
    expect([total(page, TOOL_CALLS), total(page, TOOL_CALLS, '"New"')]).toEqual([1, 1]);
  });

  test("after a kill, counts what was not scraped, and only that", async () => {
    const [folder, stateDir] = [tempFolder(), tempFolder()];
    const journal = journalIn(folder, runOf(failing, 1));
    const first = await watching(folder, stateDir);
    await first.pageAfter(1);
    writeJournal(journal, runOf(strategy("Other", tool("New")), 2));
    const state = new Database(join(stateDir, "state.sqlite"), { readonly: true });
    onTestFinished(() => void state.close());
    await until(() => state.prepare("SELECT 1 FROM meta WHERE key LIKE 'metrics.%' AND value LIKE '%New%'").get());
    await first.cli.stop("SIGKILL");
    const page = await (await watching(folder, stateDir)).pageAfter(0);
    expect([total(page, TOOL_CALLS), total(page, TOOL_CALLS, '"New"')]).toEqual([1, 1]);
  });

  test("bounds the number of series and keeps the total", async () => {
    const folder = tempFolder();
    const tools = Array.from({ length: MAX_SERIES + 20 }, (_, index) => tool(`Tool${index}`, 1));
    const journal = journalIn(folder, runOf(strategy("Many", ...tools, tools[0]), 1));
    const { pageAfter } = await watching(folder);
    const page = await pageAfter(1);
    expect(page.split("\n").filter((line) => line.startsWith(TOOL_CALLS))).toHaveLength(MAX_SERIES + 1);
    expect(total(page, TOOL_CALLS, 'otel_metric_overflow="true"')).toBe(20);
    expect(total(page, TOOL_CALLS, '"Tool0"')).toBe(2);

    writeJournal(journal, runOf(strategy("More", tool("Another")), 2));
    expect(total(await pageAfter(2), TOOL_CALLS, 'otel_metric_overflow="true"')).toBe(21);
  });
});

describe("OTLP metrics", () => {
  const metricsIn = (request) => request.resourceMetrics[0].scopeMetrics[0].metrics;
  const toolsIn = (request) => metricsIn(request).find(({ name }) => name === TOOL_DURATION.name).histogram;
  const argsFor = (journal: string) => ["watch", journal, "--out", join(tempFolder(), "out"), "--listen", "off"];
  const envFor = (endpoint: string, protocol: string, more = {}) => ({
    OTEL_METRICS_EXPORTER: "otlp",
    OTEL_EXPORTER_OTLP_ENDPOINT: endpoint,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    ...more,
  });

  async function backend(protocol: string) {
    if (protocol !== "grpc") {
      const { url, requests } = await startReceiver();
      const decode = ({ isJson, content }) => (isJson ? JSON.parse(content) : metricsFromProtobuf(content));
      return { url, received: () => requests.filter(({ path }) => path === "/v1/metrics").map(decode) };
    }
    const [server, requests] = [new grpc.Server(), []];
    const path = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export";
    const handle = ({ request }, answer) => answer(null, requests.push(request));
    server.register(path, handle, () => Buffer.alloc(0), metricsFromProtobuf, "unary");
    onTestFinished(() => server.forceShutdown());
    const port = await new Promise((resolve) =>
      server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
    );
    return { url: `http://127.0.0.1:${port}`, received: () => requests };
  }

  test.each(["http/json", "http/protobuf", "grpc"])("are sent at exit over %s", async (protocol) => {
    const { url, received } = await backend(protocol);
    const journal = journalIn(tempFolder(), runOf(ticket, 1));
    const { code, stderr } = await runCli([...argsFor(journal), "--once"], { env: envFor(url, protocol) });
    expect([code, stderr.includes("metrics_failed"), received().length]).toEqual([0, false, 1]);

    const [request] = received();
    const resource = request.resourceMetrics[0].resource.attributes.map(({ key }) => key);
    expect(resource).toEqual(expect.arrayContaining(["service.name", "service.instance.id"]));
    expect(toolsIn(request).aggregationTemporality).toBe(2);
    // JSON may give a count as a number or as a string.
    const points = toolsIn(request).dataPoints.map(({ count, bucketCounts, ...rest }) => ({
      ...rest,
      count: String(count),
      bucketCounts: bucketCounts.map(String),
    }));
    expect(points).toContainEqual({
      attributes: [{ key: "gen_ai.tool.name", value: { stringValue: "SendEmail" } }],
      startTimeUnixNano: expect.stringMatching(/^\d{19}$/),
      timeUnixNano: expect.stringMatching(/^\d{19}$/),
      count: "1",
      sum: 0.04,
      min: 0.04,
      max: 0.04,
      // A bucket includes its upper bound.
      bucketCounts: Array(15).fill("0").with(2, "1"),
      explicitBounds: [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92],
    });
    expect(metricsIn(request).find(({ name }) => name === "touba.cost").sum).toMatchObject({
      isMonotonic: true,
      dataPoints: [{ asDouble: expect.closeTo(0.0065, 9) }],
    });
  });

  test("as deltas, lose and repeat nothing when exports fail", async () => {
    const receiver = await startReceiver({ answer: ({ index }) => (index < 2 ? { status: 503 } : undefined) });
    const journal = journalIn(tempFolder(), runOf(failing, 1));
    const more = { OTEL_METRIC_EXPORT_INTERVAL: "20", OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: "delta" };
    const cli = startCli(argsFor(journal), { env: envFor(receiver.url, "http/json", more) });
    const accepted = () => receiver.requests.filter((each) => each.accepted).map((each) => JSON.parse(each.content));
    await until(() => accepted().length);
    writeJournal(journal, [...runOf(failing, 2), ...runOf(failing, 3)]);
    const { stderr } = await cli.stop();

    expect(toolsIn(accepted()[0]).aggregationTemporality).toBe(1);
    const points = accepted().map((request) => toolsIn(request).dataPoints[0]);
    expect(points.reduce((sum, { count }) => sum + Number(count), 0)).toBe(3);
    expect(BigInt(points[1].startTimeUnixNano)).toBeGreaterThanOrEqual(BigInt(points[0].timeUnixNano));
    expect(stderr.match(/metrics_failed/g)).toHaveLength(1);
  });

  test("do not hold up the exit for a backend that never answers", async () => {
    const receiver = await startReceiver({ answer: () => "hang" });
    const env = envFor(receiver.url, "http/protobuf", { OTEL_EXPORTER_OTLP_TIMEOUT: String(HOUR) });
    const { code, stderr } = await runCli([...argsFor(journalIn(tempFolder(), runOf(failing, 1))), "--once"], { env });
    expect([code, receiver.requests.length]).toEqual([0, 1]);
    expect(stderr).toContain("took no metrics");
  });

  const DELTA = { OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: "delta" };
  const OFTEN = { OTEL_METRIC_EXPORT_INTERVAL: "20" };
  const callsIn = ({ content }) =>
    toolsIn(JSON.parse(content)).dataPoints.reduce((sum, { count }) => sum + Number(count), 0);
  const busy = (seconds: number) => ({ status: 503, headers: { "retry-after": String(seconds) } });

  test("wait for Retry-After, whatever the interval, and at exit too", async () => {
    const receiver = await startReceiver({ answer: ({ index }) => (index < 2 ? busy(1) : undefined) });
    const env = envFor(receiver.url, "http/json", OFTEN);
    const cli = startCli(argsFor(journalIn(tempFolder(), runOf(failing, 1))), { env });
    await until(() => receiver.requests.length === 2);
    await cli.stop();
    const [first, second, third] = receiver.requests;
    expect(Math.min(second.arrivedAt - first.arrivedAt, third.arrivedAt - second.arrivedAt)).toBeGreaterThan(990);
    expect([third.accepted, callsIn(third)]).toEqual([true, 1]);
  });

  describe.each([
    ["totals", {}],
    ["deltas", DELTA],
  ])("as %s", (_, more) => {
    test("survive a 503 at exit", async () => {
      const receiver = await startReceiver({ answer: ({ index }) => (index < 2 ? { status: 503 } : undefined) });
      const env = envFor(receiver.url, "http/json", more);
      await runCli([...argsFor(journalIn(tempFolder(), runOf(failing, 1))), "--once"], { env });
      expect(receiver.requests.filter(({ accepted }) => accepted).map(callsIn)).toEqual([1]);
    });

    test("are left for the next start, once, when the backend asks for longer than the exit has", async () => {
      const receiver = await startReceiver({ answer: ({ index }) => (index ? undefined : busy(3600)) });
      const args = [...argsFor(journalIn(tempFolder(), runOf(failing, 1))), "--once", "--state-dir", tempFolder()];
      for (let start = 0; start < 3; start++) await runCli(args, { env: envFor(receiver.url, "http/json", more) });
      expect(receiver.requests.map((each) => [each.status, callsIn(each)])).toEqual([
        [503, 1],
        [200, 1],
      ]);
    });
  });

  test("as deltas, are not sent again after the exit cut an answer short", async () => {
    const receiver = await startReceiver({ answer: ({ index }) => (index ? undefined : "hang") });
    const journal = journalIn(tempFolder(), runOf(failing, 1));
    const cli = startCli(argsFor(journal), { env: envFor(receiver.url, "http/json", { ...DELTA, ...OFTEN }) });
    await until(() => receiver.requests.length);
    writeJournal(journal, [...runOf(failing, 2), ...runOf(failing, 3)]);
    const { stderr } = await cli.stop();
    expect(receiver.requests.map(callsIn)).toEqual([1, 2]);
    expect(stderr).toContain("did not confirm 3 metric points");
  });

  test.each(["hang", "reset"])("as deltas, are not sent again after a %s", async (fault) => {
    const receiver = await startReceiver({ answer: ({ index }) => (index ? undefined : fault) });
    const journal = journalIn(tempFolder(), runOf(failing, 1));
    const env = envFor(receiver.url, "http/json", { ...DELTA, ...OFTEN, OTEL_EXPORTER_OTLP_TIMEOUT: "500" });
    const cli = startCli(argsFor(journal), { env });
    await until(() => cli.stderr.includes("metrics_failed"));
    writeJournal(journal, runOf(strategy("Two", tool("A"), tool("B")), 2));
    await cli.stop();
    expect(receiver.requests.map(callsIn)).toEqual([1, 2]);
  });

  test.each([
    ["http/protobuf", Buffer.from([0x0a, 7, 0x08, 2, 0x12, 3, ...Buffer.from("old")])],
    ["http/json", JSON.stringify({ partialSuccess: { rejectedDataPoints: "2", errorMessage: "old" } })],
  ])("report each rejection over %s", async (protocol, body) => {
    const receiver = await startReceiver({ answer: () => ({ body }) });
    const env = envFor(receiver.url, protocol, OFTEN);
    const cli = startCli(argsFor(journalIn(tempFolder(), runOf(failing, 1))), { env });
    await until(() => cli.stderr.split("rejected 2 metric points: old").length > 2);
  });

  test("are not sent for history", async () => {
    const receiver = await startReceiver();
    const journal = journalIn(tempFolder(), runOf(ticket, 1, 25 * HOUR));
    const { code } = await runCli([...argsFor(journal), "--once"], { env: envFor(receiver.url, "http/protobuf") });
    expect([code, receiver.requests]).toEqual([0, []]);
  });
});
