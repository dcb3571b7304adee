import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { startDaemon } from "../api/daemon.js";
import { runCli, startReceiver, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { spansFromProtobuf } from "../support/spans.js";
import { documentOf, generateRuns, PRIVATE, Random } from "../support/standin/index.js";
import { begin, expectRuns, logged, order, Rig, upTo } from "../watch/rig.js";
import { rowsIn, acceptedAt, decoded, rowsOf, received, keyOf } from "./log-records.js";

const LOGS = { env: { OTEL_LOGS_EXPORTER: "otlp" } };

const sorted = (rows) => rows.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));

async function listed(path: string) {
  const { stdout } = await runCli(["events", path, "--format", "jsonl"]);
  const rows = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  for (const row of rows) delete row.entry;
  return sorted(rows);
}

test.each(["http/protobuf", "http/json"])("over %s the records are the rows of events, once", async (protocol) => {
  const rig = await Rig.withRuns([...generateRuns(8, 60, { hardCases: true })]);
  for (let round = 0; round < 2; round++) await rig.once(["--protocol", protocol, "--sample", "0.1"], LOGS);
  expect(sorted(received(rig.backend))).toEqual(await listed(rig.path));
  expect(rig.backend.requests.some(({ body }) => body.includes(PRIVATE))).toBe(false);
});

test("a grant leaves while its span is still open, and the spans are as without logs", async () => {
  const [rig, run] = [await Rig.create(), order()];
  const journal = rig.journal();
  const count = upTo(run, "Reserve") + 1;
  expect(run.events[count - 1].kind).toBe("tool_binding_authorized");
  await rig.watch([], LOGS);
  begin(journal, run, count);
  await until(() => received(rig.backend).length);
  expect(acceptedAt(rig.backend, "/v1/traces")).toEqual([]);
  journal.append(run.id, run.events.slice(count));
  await rig.settled();
  expect(sorted(received(rig.backend))).toEqual(await listed(rig.path));
  expectRuns(
    acceptedAt(rig.backend, "/v1/traces").flatMap(({ content }) => spansFromProtobuf(content)),
    [run],
  );
});

test("through kills and outages none is lost, and a kill repeats at most one request", async () => {
  const [rig, random, kills] = [await Rig.create(), new Random(Number(process.env.SEED ?? 1)), 8];
  const journal = rig.journal();
  const segments = [...generateRuns(9, 10 * kills, { startMs: Date.now() })];
  rig.backend.answer = async () => (await sleep(10), random.chance(0.15) ? { status: 503 } : undefined);
  let open = [];
  for (let round = 0; round < kills; round++) {
    const daemon = await rig.watch(["--flush-interval", "0s"], LOGS);
    const before = rig.backend.requests.length;
    for (const { id, events } of open) journal.append(id, events.slice(events.length >> 1));
    open = segments.filter((_, nth) => nth % kills === round);
    for (const segment of open) begin(journal, segment, segment.events.length >> 1);
    // Every other kill comes while a request of records waits for its answer.
    if (round % 2) await until(() => rig.backend.requests.slice(before).some(({ path }) => path === "/v1/logs"));
    else await sleep(random.int(0, 150));
    await daemon.stop("SIGKILL");
  }
  for (const { id, events } of open) journal.append(id, events.slice(events.length >> 1));
  rig.backend.answer = undefined;
  await rig.once([], LOGS);
  const seen = new Map();
  let repeats = 0;
  for (const rows of acceptedAt(rig.backend, "/v1/logs").map(rowsOf)) {
    repeats += Number(rows.some((row) => seen.has(keyOf(row))));
    for (const row of rows) seen.set(keyOf(row), row);
  }
  expect(sorted([...seen.values()])).toEqual(await listed(rig.path));
  expect(repeats).toBeLessThanOrEqual(kills);
});

test("a backend that takes no logs fails status, holds up no span, and loses no record", async () => {
  const rig = await Rig.withRuns([order()]);
  rig.backend.answer = ({ path }) => (path === "/v1/logs" ? { status: 404 } : undefined);
  const daemon = await rig.watch([], LOGS);
  const { message } = await until(async () =>
    (await rig.status()).problems.find(({ code }) => code === "DeliveryRefused"),
  );
  expect(message).toMatch(/^otlp:logs refused 3 log records/);
  await until(() => acceptedAt(rig.backend, "/v1/traces").length);
  await daemon.stop("SIGKILL");
  rig.backend.answer = undefined;
  await rig.once([], LOGS);
  expect(sorted(received(rig.backend))).toEqual(await listed(rig.path));
});

test("convert and watch give each destination its own signals, and no other's key", async () => {
  const [rig, siem] = [await Rig.create(), await startReceiver()];
  writeJournal(rig.path, generateRuns(10, 5));
  const [config, file, rows] = [join(rig.root, "otel.json"), join(rig.root, "logs.jsonl"), await listed(rig.path)];
  const destinations = {
    vendor: { endpoint: rig.backend.url, headers: { key: "vendor" } },
    siem: { endpoint: siem.url, signals: ["logs"] },
    archive: { file, signals: ["logs"] },
  };
  writeFileSync(config, JSON.stringify({ destinations }));
  for (const command of [
    ["convert", "--send"],
    ["watch", "--once"],
  ]) {
    expect(await runCli([...command, rig.path, "--config", config])).toMatchObject({ code: 0 });
    expect(sorted(received(siem))).toEqual(rows);
    expect(siem.requests.splice(0).filter(({ path, headers }) => path !== "/v1/logs" || headers.key)).toEqual([]);
    const lines = readFileSync(file, "utf8").trim().split("\n");
    expect(sorted(lines.flatMap((line) => rowsIn(JSON.parse(line))))).toEqual(rows);
    writeFileSync(file, "");
  }
  expect(new Set(rig.backend.requests.map(({ path }) => path))).toEqual(new Set(["/v1/traces"]));
  const { stdout } = await runCli(["convert", rig.path, "--config", config, "--send", "--dry-run", "--explain"]);
  expect(stdout).toMatch(/^ {2}log +touba.payload.handler_kind/m);
});

test("convert's summary counts the log records", async () => {
  const rig = await Rig.withRuns(generateRuns(10, 5));
  const { stderr } = await runCli(["convert", rig.path, "--signals", "logs", "--endpoint", rig.backend.url]);
  expect(stderr).toContain(` spans, ${received(rig.backend).length} log records, `);
});

test("the spans' key does not follow the logs to another endpoint", async () => {
  const [rig, siem] = [await Rig.withRuns([order()]), await startReceiver()];
  const env = { ...LOGS.env, OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: `${siem.url}/v1/logs` };
  await rig.once(["--header", "key=vendor"], { env });
  expect(siem.requests.map(({ headers }) => headers.key)).toEqual([undefined]);
  expect(await runCli(["watch", rig.path, "--signals", "metrics"])).toMatchObject({ code: 2 });
});

test("over gRPC, a long run's records all arrive, with its caller's ids", async () => {
  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
  const runId = `00-${traceId}-00f067aa0ba902b7-01`;
  const rig = await Rig.withRuns([...generateRuns(11, 1, { shape: "long", events: 30_000, runId })]);
  const [server, rows, same] = [new Server(), [], (bytes) => bytes];
  const take = ({ request }, reply) => (rows.push(...rowsOf({ content: request })), reply(null, Buffer.alloc(0)));
  server.register("/opentelemetry.proto.collector.logs.v1.LogsService/Export", take, same, same, "unary");
  const port = await new Promise((resolve) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  onTestFinished(() => server.forceShutdown());
  rig.sending = ["--endpoint", `http://127.0.0.1:${port}`, "--protocol", "grpc", "--signals", "logs"];
  expect(await rig.once()).toMatchObject({ code: 0 });
  expect(sorted(rows)).toEqual(await listed(rig.path));
  expect(rows[0].trace_id).toBe(traceId);
});

test.each(["http/protobuf", "http/json"])("over %s a record has its project's resource", async (protocol) => {
  const [billing, support] = await Promise.all([Rig.withRuns([order()]), Rig.withRuns([order()])]);
  billing.paths = [];
  billing.configure({
    paths: [{ path: billing.folder, service_name: "billing" }, support.folder],
    destinations: { siem: { endpoint: billing.backend.url, protocol, signals: "logs" } },
  });
  await billing.once();
  const parts = billing.backend.requests.flatMap((request) => decoded(request).resourceLogs);
  for (const [name, { path }] of [
    ["billing", billing],
    ["touba", support],
  ]) {
    const resourceLogs = parts.filter(({ resource }) =>
      resource.attributes.some(({ key, value }) => key === "service.name" && value.stringValue === name),
    );
    expect(sorted(rowsIn({ resourceLogs }))).toEqual(await listed(path));
    expect(resourceLogs[0].scopeLogs[0].logRecords[0].flags).toBe(3);
  }
});

test("a posted run gives its records once, and an answer of spans alone", async () => {
  const [{ posted, status, receiver }, run] = [await startDaemon(["--signals", "traces,logs"]), order()];
  expect((await posted(documentOf(run))).trace.spans).toHaveLength(5);
  await posted(documentOf(run));
  await status("--wait");
  expect(received(receiver).map(({ kind }) => kind)).toEqual(Array(3).fill("tool_binding_authorized"));
});

test("replay sends records that were refused, and resends no span to their queue", async () => {
  const rig = await Rig.withRuns([order()]);
  rig.backend.answer = ({ path }) => (path === "/v1/logs" ? { status: 401 } : undefined);
  const daemon = await rig.watch([], LOGS);
  await logged(daemon, "spans_deferred");
  await daemon.stop("SIGKILL");
  rig.backend.answer = undefined;
  expect(await rig.run("replay", ...rig.sending)).toMatchObject({ code: 0 });
  expect(sorted(received(rig.backend))).toEqual(await listed(rig.path));
  expect(await rig.run("replay", "--resend", "--since", "1h", "--destination", "otlp:logs")).toMatchObject({ code: 2 });
});
