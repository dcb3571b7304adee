import { join } from "node:path";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { ROOT_CONTEXT, trace as api } from "@opentelemetry/api";
import { InMemorySpanExporter } from "@opentelemetry/sdk-trace-base";
import { expect, onTestFinished, test, vi } from "vitest";
import { convert, exportRun, validate, watch } from "../../src/index.js";
import { runCli, startReceiver, tempFolder } from "../support/cli.js";
import { put } from "../support/shapes.js";
import { spansFromJsonLines, spansFromProtobuf } from "../support/spans.js";
import { documentOf, execute, loop, strategy, tool } from "../support/standin/index.js";

const JOURNAL = "fixtures/sample/traces.sqlite";
const TRACE = "fixtures/ticket.trace.json";

test.each(["http/protobuf", "http/json"] as const)("over %s it sends the command's spans", async (protocol) => {
  const receiver = await startReceiver();
  await exportRun(JOURNAL, { endpoint: receiver.url, protocol, headers: { "x-key": "a=b" } });
  expect(receiver.spans).toEqual(spansFromJsonLines((await runCli(["convert", JOURNAL])).stdout));
  expect(receiver.requests[0].isJson).toBe(protocol === "http/json");
  expect(receiver.requests[0].headers["x-key"]).toBe("a=b");
});

test("it sends over gRPC", async () => {
  const [server, spans, same] = [new Server(), [], (bytes) => bytes];
  const path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
  const take = ({ request }, done) => (spans.push(...spansFromProtobuf(request)), done(null, Buffer.alloc(0)));
  server.register(path, take, same, same, "unary");
  onTestFinished(() => server.forceShutdown());
  const port = await new Promise((resolve) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  await exportRun(TRACE, { endpoint: `http://127.0.0.1:${port}`, protocol: "grpc" });
  expect(spans).toHaveLength(8);
});

test("a named destination does not get the default one's key, and its refusal rejects", async () => {
  vi.stubEnv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=private");
  onTestFinished(() => void vi.unstubAllEnvs());
  const receiver = await startReceiver({ answer: () => ({ status: 401 }) });
  const config = put(tempFolder(), "c.json", { destinations: { other: { endpoint: receiver.url, timeout: "2s" } } });
  await expect(exportRun(TRACE, { config })).rejects.toMatchObject({
    code: "ExportFailed",
    message: expect.stringContaining("401"),
  });
  expect(receiver.requests[0].headers["x-key"]).toBeUndefined();
});

test("a failed export rejects", async () => {
  // An export is given up on after its request timeout.
  vi.stubEnv("OTEL_EXPORTER_OTLP_TIMEOUT", "2000");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { url } = await startReceiver({ answer: () => ({ status: 401 }) });
  await expect(exportRun(TRACE, { endpoint: url })).rejects.toMatchObject({ code: "ExportFailed" });
});

test("a long run goes in batches, each span once, and the exporter stays usable", async () => {
  const exporter = new InMemorySpanExporter();
  const [batches, shutdown] = [vi.spyOn(exporter, "export"), vi.spyOn(exporter, "shutdown")];
  await exportRun(documentOf(execute(strategy("Main", loop(1000, tool("Step"))))[0]), { exporter });
  const ids = exporter.getFinishedSpans().map((span) => span.spanContext().spanId);
  expect([ids.length, new Set(ids).size, shutdown.mock.calls.length]).toEqual([1001, 1001, 0]);
  expect(batches.mock.calls.length).toBeGreaterThan(1);
});

test("a context makes the run a child of its span", async () => {
  const parent = { traceId: "ab".repeat(16), spanId: "cd".repeat(8), traceFlags: 1 };
  const exporter = new InMemorySpanExporter();
  await exportRun(TRACE, { exporter, context: api.setSpanContext(ROOT_CONTEXT, parent) });
  const spans = exporter.getFinishedSpans();
  expect(new Set(spans.map((span) => span.spanContext().traceId))).toEqual(new Set([parent.traceId]));
  expect(spans.filter((span) => span.parentSpanContext?.spanId === parent.spanId)).toHaveLength(1);
  expect(await convert(TRACE, { context: ROOT_CONTEXT })).toEqual(await convert(TRACE));
});

test("bad input is reported, while bad options and an abort reject", async () => {
  const report = await validate([TRACE, "missing.json", {}, null as never]);
  expect([report.runs, report.refusals.map(({ code }) => code).sort()]).toEqual([
    1,
    ["FormatUnknown", "FormatUnknown", "InputUnreadable"],
  ]);
  await expect(validate(TRACE, { level: "loud" as never })).rejects.toMatchObject({ code: "Usage" });
  await expect(convert(TRACE, { signal: AbortSignal.abort() })).rejects.toMatchObject({ name: "AbortError" });
});

test("a watcher holds its state folder until it is stopped, and survives its logger", async () => {
  const receiver = await startReceiver();
  const onLog = vi.fn().mockImplementationOnce(() => expect.fail());
  const options = { stateDir: join(tempFolder(), "state"), endpoint: receiver.url, onLog };
  const watcher = await watch(TRACE, options);
  expect(watcher.status()).toMatchObject({ running: true, url: null });
  await expect(watch(TRACE, options)).rejects.toMatchObject({ code: "StateInUse" });
  await Promise.all([watcher.stop(), watcher.stop()]);
  expect(watcher.status()).toMatchObject({ running: false, destinations: [{ sent_spans: 8 }] });
  await (await watch(TRACE, options)).stop();
  expect(receiver.spans).toHaveLength(8);
});
