// An HTTP service that is traced with OpenTelemetry's SDK, and starts a run for each request.
import { createServer } from "node:http";
import { defaultTextMapGetter, defaultTextMapSetter, ROOT_CONTEXT, SpanKind, trace } from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, onTestFinished, test } from "vitest";
import { exportRun, spanContextOf } from "../../src/index.js";
import { startReceiver } from "../support/cli.js";
import { sdkResultOf } from "../support/shapes.js";
import { documentOf, execute, loop, strategy, tool } from "../support/standin/index.js";
import { order, Rig, spanCount } from "../watch/rig.js";

const resource = resourceFromAttributes({ "service.name": "shop", "process.pid": 7 });
const propagator = new W3CTraceContextPropagator();
const resultOf = (segment) => sdkResultOf({ trace: documentOf(segment) });
const exporterTo = ({ url }) => new OTLPTraceExporter({ url: `${url}/v1/traces` });
const isRoot = ({ attributes }) => attributes["touba.run.status"];

/** Serves one request for each trace id, all at once, and flushes. */
async function serve(spanProcessor, traceIds, handle) {
  const provider = new BasicTracerProvider({ resource, spanProcessors: [spanProcessor] });
  const tracer = provider.getTracer("shop");
  const server = createServer(async (request, response) => {
    const caller = propagator.extract(ROOT_CONTEXT, request.headers, defaultTextMapGetter);
    const span = tracer.startSpan("POST /orders", { kind: SpanKind.SERVER }, caller);
    const failure = await handle(trace.setSpan(caller, span), span).then(() => "", String);
    span.end();
    response.end(failure);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  const ask = (id) =>
    fetch(`http://127.0.0.1:${server.address().port}`, { headers: { traceparent: `00-${id}-${"cd".repeat(8)}-01` } });
  for (const response of await Promise.all(traceIds.map(ask))) expect(await response.text()).toBe("");
  await provider.shutdown();
}

const TRACES = ["a1", "b2", "c3"].map((pair) => pair.repeat(16));

function expectUnderRequests(spans, count) {
  expect(new Set(spans.map(({ spanId }) => spanId)).size).toBe(TRACES.length * (count + 1));
  for (const id of TRACES) {
    const own = spans.filter(({ traceId }) => traceId === id);
    expect(own).toHaveLength(count + 1);
    expect(own.find(isRoot).parentSpanId).toBe(own.find(({ kind }) => kind === "SERVER").spanId);
  }
}

test("the sidecar puts each run under the request whose traceparent ends its id", async () => {
  const rig = await Rig.create();
  const journal = rig.journal();
  await serve(new BatchSpanProcessor(exporterTo(rig.backend)), TRACES, async (context) => {
    const headers = {};
    propagator.inject(context, headers, defaultTextMapSetter);
    journal.write([order({ runId: `order:${headers.traceparent}` })]);
  });
  await rig.once();
  expectUnderRequests(rig.backend.spans, 5);
});

test.each([undefined, `00-${TRACES[1]}-${"ef".repeat(8)}-01`])(
  "a request links to the root that the sidecar sends, with the run id %s",
  async (runId) => {
    const segment = order({ runId });
    const rig = await Rig.withRuns([segment]);
    await serve(new BatchSpanProcessor(exporterTo(rig.backend)), [TRACES[0]], async (_, span) => {
      span.addLink({ context: await spanContextOf(resultOf(segment), { endpoint: rig.backend.url }) });
    });
    expect(rig.backend.spans).toHaveLength(1);
    await rig.once();
    const { traceId, spanId } = rig.backend.spans.find(isRoot);
    expect(rig.backend.spans[0].links).toMatchObject([{ traceId, spanId }]);
  },
);

test("spanContextOf gives no context that the sidecar would not", async () => {
  for (const input of [resultOf(order({ runId: "run-1" })), [order(), order()].map(documentOf), { no: "trace" }])
    await expect(spanContextOf(input)).rejects.toMatchObject({ code: "SpanContextUnknown" });
});

const wrapped = (inner) => ({
  onStart() {},
  onEnd: (span) => inner.onEnd(span),
  forceFlush: () => inner.forceFlush(),
  shutdown: () => inner.shutdown(),
});

test.each([
  ["the default queue", 700, (exporter) => new BatchSpanProcessor(exporter)],
  ["a queue of 8", 40, (exporter) => new BatchSpanProcessor(exporter, { maxQueueSize: 8, maxExportBatchSize: 8 })],
  ["a hidden queue", 80, (exporter) => wrapped(new BatchSpanProcessor(exporter, { maxQueueSize: 32 }))],
  ["no queue", 40, (exporter) => new SimpleSpanProcessor(exporter)],
])("exportRun loses nothing to a processor with %s", async (_, calls, processorOf) => {
  const backend = await startReceiver();
  const spanProcessor = processorOf(exporterTo(backend));
  const [segment] = execute(strategy("Order", loop(calls, tool("Ship"))));
  await serve(spanProcessor, TRACES, (context) => exportRun(resultOf(segment), { spanProcessor, resource, context }));
  expectUnderRequests(backend.spans, spanCount([segment]));
  expect(new Set(backend.spans.map((span) => JSON.stringify(span.resource)))).toEqual(
    new Set([JSON.stringify(resource.attributes)]),
  );
});

test("exportRun fails with a processor whose backend refuses, or that is shut down", async () => {
  const spanProcessor = new BatchSpanProcessor(exporterTo(await startReceiver({ answer: () => ({ status: 401 }) })));
  const send = () => exportRun(resultOf(order()), { spanProcessor });
  await expect(send()).rejects.toMatchObject({ code: "ExportFailed" });
  await spanProcessor.shutdown();
  await expect(send()).rejects.toThrow("shut down");
});
