// A sidecar, a Collector that runs deploy/collector.yaml, and a backend that misbehaves in one way at a time.
import { describe, expect, test } from "vitest";
import { startReceiver, until } from "../support/cli.js";
import { partialSuccess } from "../support/receiver.js";
import { otlp } from "../support/spans.js";
import { codesOf, expectRuns, order, Rig, runs, spanCount } from "../watch/rig.js";
import { GATEWAY_KEY, startGateway } from "./servers.js";

const ONE_SPAN = { resourceSpans: [{ scopeSpans: [{ spans: [{ name: "probe" }] }] }] };
/** A google.rpc.Status with this message. */
const statusOf = (text: string) => Buffer.from([0x12, text.length, ...Buffer.from(text)]);

test("the gateway turns 413 into 500, drops Retry-After, and hides rejections from all but its log", async () => {
  const backend = await startReceiver();
  const gateway = await startGateway(backend.url);
  const relayed = async (answer) => {
    backend.answer = answer;
    const body = otlp.lookupType("Request").encode(ONE_SPAN).finish();
    const headers = { "content-type": "application/x-protobuf" };
    const response = await fetch(`${gateway.url}/v1/traces`, { method: "POST", headers, body });
    const { status } = response;
    return { status, after: response.headers.get("retry-after"), body: Buffer.from(await response.arrayBuffer()) };
  };
  expect(await relayed(() => ({ status: 413 }))).toMatchObject({ status: 500 });
  expect(await relayed(() => ({ status: 429, headers: { "retry-after": 7 } }))).toMatchObject({
    status: 429,
    after: null,
  });
  const page = { headers: { "content-type": "text/html" }, body: "<p>Sign in" };
  expect(await relayed(() => page)).toMatchObject({ status: 200 });

  // By default a Collector logs only the first ten of a kind in ten seconds.
  for (let nth = 0; nth < 30; nth++) {
    const { status, body } = await relayed((request) => partialSuccess(request, 1, "too old"));
    expect(status).toBe(200);
    expect(Number(otlp.lookupType("Response").decode(body).partialSuccess?.rejectedSpans ?? 0)).toBe(0);
  }
  await gateway.stop();
  expect(gateway.log().match(/Partial success response.*"too old", "dropped_spans": 1/g)).toHaveLength(30);
  expect(backend.requests[0].headers.authorization).toBe(GATEWAY_KEY);
});

describe.each(["http/protobuf", "grpc"])("through the gateway over %s", (protocol) => {
  async function behindGateway(segments, answer) {
    const rig = await Rig.withRuns(segments);
    rig.backend.answer = answer;
    const gateway = await startGateway(rig.backend.url);
    rig.sending = gateway.flags(protocol);
    return { rig, gateway, daemon: await rig.watch() };
  }
  const sizesOf = ({ backend }) => backend.requests.map(({ content }) => content.length);

  test("a request that is too large is halved at once", async () => {
    const segments = runs(60);
    const { rig, daemon } = await behindGateway(segments, ({ content }) =>
      content.length > 40_000 ? { status: 413, body: statusOf("buffer full") } : undefined,
    );
    await rig.receives(segments);
    expect(sizesOf(rig)[0]).toBeGreaterThan(160_000);
    expect(daemon.stderr).not.toMatch(/defer/i);
    await rig.finish(daemon, segments);
  });

  test("only the span that the backend calls invalid is parked", async () => {
    const segments = [order(), ...runs(5)];
    const isBad = ({ name }) => name === "execute_tool Reserve";
    const { rig } = await behindGateway(segments, ({ spans }) =>
      spans.some(isBad) ? { status: 400, body: statusOf("no such tool") } : undefined,
    );
    await until(() => rig.backend.spans.length === spanCount(segments) - 1);
    const { destinations, problems } = await until(async () => {
      const status = await rig.status();
      return status.destinations[0].parked_spans === 1 && status;
    });
    expect(destinations[0].rejected_spans).toBe(0);
    expect(JSON.stringify(problems)).toContain("HTTP 400 from the gateway's backend (no such tool)");
  });

  test.each([429, 503])("the sidecar waits as long as a %i asks", async (status) => {
    const segments = [order()];
    const { rig, daemon } = await behindGateway(segments, ({ index }) =>
      index ? undefined : { status, headers: { "retry-after": 3 } },
    );
    await rig.receives(segments);
    const [first, second] = rig.backend.requests;
    expect(second.arrivedAt - first.arrivedAt).toBeGreaterThan(2900);
    await rig.finish(daemon, segments);
  });

  test.each(["hang", "reset"])("a backend that meets large requests with a %s gets smaller ones", async (fault) => {
    const segments = runs(20);
    const { rig, daemon } = await behindGateway(segments, ({ content }) =>
      content.length > sizesOf(rig)[0] * 0.7 ? fault : undefined,
    );
    await rig.receives(segments);
    await rig.finish(daemon, segments);
  });

  test("spans whose rejection the gateway hid are retained, and can be sent again", async () => {
    const segments = [order()];
    const { rig, gateway, daemon } = await behindGateway(segments, (request) =>
      partialSuccess(request, request.spans.length, "over quota"),
    );
    expect(codesOf(await rig.settled())).toEqual([]);
    await until(() => gateway.log().includes(`"over quota", "dropped_spans": ${spanCount(segments)}`));
    rig.backend.answer = undefined;
    rig.backend.requests.length = 0;
    expect(await rig.run("replay", "--resend", "--since", "1h")).toMatchObject({ code: 0 });
    await rig.receives(segments);
    await rig.finish(daemon, segments);
  });

  test("a success that the gateway cannot parse is not sent again", async () => {
    const segments = [order()];
    const quirk = { headers: { "content-type": "application/x-protobuf" }, body: "{}" };
    const { rig, gateway, daemon } = await behindGateway(segments, () => quirk);
    expect(codesOf(await rig.settled())).toEqual([]);
    await until(() => gateway.log().includes("error parsing protobuf response"));
    await rig.finish(daemon, segments);
  });

  test("a refused key is named as the gateway's, is not quoted, and costs no span", async () => {
    const segments = [order()];
    const { rig, daemon } = await behindGateway(segments, () => ({ status: 401, body: statusOf(GATEWAY_KEY) }));
    await until(() => daemon.stderr.includes("HTTP 401 from the gateway's backend; check the gateway's credentials"));
    rig.backend.answer = undefined;
    await rig.receives(segments);
    expect(daemon.stderr + rig.stateText()).not.toContain("only-the-gateway");
  });

  test("a gateway that is short of memory refuses, and its successor gets everything", async () => {
    const segments = runs(5);
    const starved = { processors: { memory_limiter: { check_interval: "10ms", limit_mib: 2, spike_limit_mib: 1 } } };
    const rig = await Rig.withRuns(segments);
    const gateway = await startGateway(rig.backend.url, starved);
    await until(() => gateway.log().includes("Refusing data"));
    rig.sending = gateway.flags(protocol);
    const daemon = await rig.watch();
    await until(() => daemon.stderr.includes("high memory usage"));
    await daemon.stop("SIGKILL");
    rig.sending = (await startGateway(rig.backend.url)).flags(protocol);
    expect(await rig.once()).toMatchObject({ code: 0 });
    expectRuns(rig.backend.spans, segments);
  });
});
