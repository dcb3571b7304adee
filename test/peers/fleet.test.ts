// Sidecars → a Collector that runs deploy/collector.yaml → a tap → Jaeger. The tap passes spans on, keeps the logs and
// metrics that Jaeger does not take, and makes the trouble. It also shows repeats, which Jaeger would merge.
import { expect, test } from "vitest";
import { metricsFromProtobuf } from "../metrics/wire.js";
import { converted, idsOf } from "../processing/support.js";
import { acceptedAt, keyOf, received } from "../record/log-records.js";
import { runCli, startReceiver, until } from "../support/cli.js";
import { failing, runOf, ticket } from "../support/ticket.js";
import { codesOf, Rig, spanCount } from "../watch/rig.js";
import { searchJaeger, spansInJaeger } from "./jaeger.js";
import { PATIENCE, startGateway, startJaeger } from "./servers.js";

const PROTOCOLS = ["http/protobuf", "http/json", "grpc"];
// A request that times out may arrive twice, so a slow test machine must not make one.
const NO_TIMEOUT = { exporters: { otlp_http: { timeout: "2m" } } };
const env = { OTEL_EXPORTER_OTLP_TIMEOUT: "150000", OTEL_METRICS_EXPORTER: "otlp", OTEL_METRIC_EXPORT_INTERVAL: "500" };

/** The count of tool calls in the last metrics that came from a service. */
function toolCallsOf(tap, service: string): number {
  const { scopeMetrics } = acceptedAt(tap, "/v1/metrics")
    .flatMap(({ content }) => metricsFromProtobuf(content).resourceMetrics)
    .findLast(({ resource }) => resource.attributes.some(({ value }) => value.stringValue === service));
  const metrics = scopeMetrics.flatMap((scope) => scope.metrics);
  const { histogram } = metrics.find(({ name }) => name === "gen_ai.execute_tool.duration");
  return histogram.dataPoints.reduce((sum, { count }) => sum + Number(count), 0);
}

test("a fleet loses and repeats nothing through throttling and restarts", { timeout: 4 * PATIENCE }, async () => {
  const jaeger = await startJaeger();
  const passOn = async ({ path, content }) => {
    if (path !== "/v1/traces") return undefined;
    const request = { method: "POST", headers: { "content-type": "application/x-protobuf" }, body: content };
    const response = await fetch(jaeger.url + path, request).catch(() => undefined);
    return response ? { status: response.status, body: await response.bytes() } : { status: 503 };
  };
  const tap = await startReceiver({ answer: passOn });
  const gateway = await startGateway(tap.url, NO_TIMEOUT);
  const pods = await Promise.all(
    PROTOCOLS.map(async (protocol, nth) => {
      const [rig, service] = [await Rig.create(), `pod-${nth}`];
      rig.sending = [...gateway.flags(protocol), "--service-name", service, "--signals", "traces,logs"];
      return { rig, service, journal: rig.journal(), daemon: await rig.watch([], { env }) };
    }),
  );

  let [seed, written] = [0, 0];
  const work = () => {
    for (const { journal } of pods) {
      const segments = Array.from({ length: 12 }, (_, nth) => runOf(nth % 3 ? ticket : failing, ++seed)).flat();
      journal.write(segments);
      written += spanCount(segments);
    }
  };
  const spansPassed = () => acceptedAt(tap, "/v1/traces").flatMap(({ spans }) => spans);
  const delivered = () => until(() => spansPassed().length >= written, PATIENCE);
  /** Gives each pod work, and keeps its request waiting at the tap until the result is called. */
  const holdRequests = async (then) => {
    const services = new Set();
    let release;
    const released = new Promise((resolve) => (release = resolve));
    tap.answer = async (request) => {
      if (request.path !== "/v1/traces") return undefined;
      services.add(request.spans[0].resource["service.name"]);
      return released.then(() => then(request));
    };
    work();
    await until(() => services.size === pods.length, PATIENCE);
    return () => ((tap.answer = passOn), release());
  };

  // The backend throttles each signal, and takes only small requests.
  const throttled = new Map<string, number>();
  tap.answer = (request) => {
    const count = throttled.set(request.path, (throttled.get(request.path) ?? 0) + 1).get(request.path)!;
    if (count <= pods.length) return { status: 429, headers: { "retry-after": 1 } };
    return request.path === "/v1/traces" && request.content.length > 30_000 ? { status: 413 } : passOn(request);
  };
  work();
  await delivered();
  await until(() => throttled.size === 3);

  // The gateway is replaced, as in a rollout, with requests in flight.
  const finish = await holdRequests(passOn);
  const stopped = gateway.stop();
  await until(() => gateway.log().includes("Starting shutdown"));
  finish();
  expect(await stopped).toBe(0);
  work();
  for (const { rig } of pods) await until(async () => codesOf(await rig.status()).includes("DeliveryFailing"));
  await gateway.start();
  await delivered();

  // The gateway is killed with requests that the backend has not stored.
  for (const { rig } of pods) await rig.settled();
  const drop = await holdRequests(() => "reset");
  for (const { rig } of pods) await until(async () => (await rig.status()).destinations[1].queued_spans === 0);
  await gateway.stop("SIGKILL");
  drop();
  await gateway.start();
  await delivered();

  // The backend restarts.
  await jaeger.stop();
  const before = tap.requests.length;
  work();
  await until(() => tap.requests.slice(before).some(({ status }) => status === 503), PATIENCE);
  await jaeger.start();
  await delivered();

  const [allSpans, allRows] = [[], []];
  for (const { rig, service, daemon } of pods) {
    const status = await rig.settled();
    expect(codesOf(status)).toEqual([]);
    expect(await daemon.stop()).toMatchObject({ code: 0 });
    const spans = await converted(rig.path, "--service-name", service);
    const rows = (await runCli(["events", rig.path, "--format", "jsonl"])).stdout.trim().split("\n");
    expect(status.destinations.map(({ sent_spans }) => sent_spans)).toEqual([spans.length, rows.length]);
    const tools = spans.filter(({ attributes }) => attributes["gen_ai.operation.name"] === "execute_tool");
    expect(toolCallsOf(tap, service)).toBe(tools.length);

    const traceIds = [...new Set(spans.map(({ traceId }) => traceId))];
    const stored = await Promise.all(traceIds.map((traceId) => spansInJaeger(jaeger.api, traceId)));
    expect(idsOf(stored.flat())).toEqual(idsOf(spans));
    expect(await searchJaeger(jaeger.api, service)).toHaveLength(traceIds.length);
    allSpans.push(...spans);
    allRows.push(...rows.map((row) => JSON.parse(row)));
  }
  expect(idsOf(spansPassed())).toEqual(idsOf(allSpans));
  expect(received(tap).map(keyOf).toSorted()).toEqual(allRows.map(keyOf).toSorted());
  expect(new Set(tap.requests.map(({ status }) => status))).toEqual(new Set([200, 413, 429, 503, undefined]));
});
