import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { gzipSync } from "node:zlib";
import { status } from "@grpc/grpc-js";
import { describe, expect, test } from "vitest";
import { MIB } from "../../src/limits.js";
import { makeCertificate } from "../support/certificates.js";
import { startReceiver, until } from "../support/cli.js";
import { clientFor, EMPTY_REQUEST, listen } from "../support/clients.js";
import { startGrpcReceiver } from "../support/grpc-receiver.js";
import { otlp } from "../support/spans.js";

const [PROTOBUF, JSON_TYPE, HTML] = ["application/x-protobuf", "application/json", "text/html; charset=utf-8"];
const partial = (rejectedSpans: number, errorMessage = "") =>
  Buffer.from(otlp.lookupType("Response").encode({ partialSuccess: { rejectedSpans, errorMessage } }).finish());

async function answerTo(respond: (response: http.ServerResponse) => void, settings = {}) {
  const { url } = await listen(
    http.createServer((request, response) => request.resume().on("end", () => respond(response))),
  );
  return (await clientFor(url, settings)).post();
}
const whole = (code: number, type: string, body: string | Buffer, headers = {}) =>
  answerTo((response) => response.writeHead(code, { ...(type && { "content-type": type }), ...headers }).end(body));

describe("over HTTP", () => {
  test.each([
    ["the Collector", 200, PROTOBUF, partial(0), 0],
    ["no bytes", 200, PROTOBUF, "", 0],
    ["LangSmith", 200, "", "", 0],
    ["Grafana Cloud", 204, "", "", 0],
    ["a 202", 202, JSON_TYPE, "{}", 0],
    ["Langfuse", 200, JSON_TYPE, '{"name":"otel-ingestion-job","data":{"id":"d29"}}', 0],
    ["an older Langfuse", 207, JSON_TYPE, '{"successes":[{}],"errors":[{}]}', 1],
    ["an older Phoenix", 200, JSON_TYPE, '"{}"', 0],
    ["JSON under the wrong type", 200, PROTOBUF, '{"partialSuccess":null}', 0],
    ["a receipt", 200, JSON_TYPE, '{"success":true}', 0],
    ["a field of the future", 200, PROTOBUF, Buffer.concat([partial(2), Buffer.from([0x18, 1])]), 2],
    ["metrics", 200, JSON_TYPE, '\ufeff{"partialSuccess":{"rejectedDataPoints":"4"}}', 4],
    ["logs", 200, JSON_TYPE, '{"partial_success":{"rejected_log_records":5}}', 5],
  ])("%s is delivery", async (_, code, type, body, rejected) => {
    expect(await whole(code, type, body)).toMatchObject({ kind: "accepted", rejected });
  });

  test.each([
    ["a page after a BOM", HTML, "\ufeff<!doctype html>"],
    ["a page after a comment, of no type", "", "\n<!-- licence --><div>"],
    ["a page that calls itself protobuf", PROTOBUF, "<html></html>"],
    ["an empty page", HTML, ""],
    ["OK", "text/plain", "OK"],
    ["text that is valid protobuf", "text/plain", "hi"],
    ["XML", "application/xml", '<?xml version="1.0"?><ok/>'],
    ["a JSON error", JSON_TYPE, '{"id":1,"error":{"message":"expired"}}'],
    ["a JSON sign-in", JSON_TYPE, '{"login_url":"/sso"}'],
    ["a JSON list", JSON_TYPE, "[]"],
    ["an echo", PROTOBUF, Buffer.concat(EMPTY_REQUEST)],
    ["an echo in JSON", JSON_TYPE, '{"resourceSpans":[]}'],
    ["a google.rpc.Status", PROTOBUF, Buffer.from([0x08, 16])],
  ])("%s is not", async (_, type, body) => {
    expect(await whole(200, type, body)).toEqual({ kind: "refused", reason: expect.stringContaining("OTLP port") });
  });

  test("a compressed reply is read", async () => {
    const gzipped = (body: Buffer | string) => whole(200, PROTOBUF, gzipSync(body), { "content-encoding": "gzip" });
    expect(await gzipped(partial(3, "old"))).toEqual({ kind: "accepted", rejected: 3, reason: "old" });
    expect(await gzipped(partial(3, "x".repeat(40 * MIB)))).toMatchObject({ kind: "accepted", rejected: 3 });
    expect(await gzipped("<html>")).toMatchObject({ kind: "refused" });
  });

  test("rejections in a long reply are counted", async () => {
    const errorMessage = "x".repeat(5 * MIB);
    for (const body of [
      partial(7, errorMessage),
      JSON.stringify({ partialSuccess: { errorMessage, rejectedSpans: 7 } }),
    ])
      expect(await whole(200, "", body)).toMatchObject({ kind: "accepted", rejected: 7 });
  });

  test.each([
    [PROTOBUF, "", { kind: "unanswered" }],
    [JSON_TYPE, '{"partialSuccess":{"rejectedSpans":1', { kind: "unanswered" }],
    [JSON_TYPE, '{"partialSuccess":{"rejectedSpans":12,"err', { kind: "accepted", rejected: 12 }],
    [PROTOBUF, partial(300, "too old").subarray(0, 8), { kind: "accepted", rejected: 300 }],
    [HTML, "<html>", { kind: "refused" }],
  ])("a reply in %s that stops after %j is judged by what came", async (type, start, expected) => {
    const begin = (response) => (response.writeHead(200, { "content-type": type }).flushHeaders(), response);
    const cut = answerTo((response) => begin(response).write(start, () => response.destroy()));
    const endless = answerTo((response) => begin(response).write(start), { timeoutMillis: 400 });
    expect(await Promise.all([cut, endless])).toMatchObject([expected, expected]);
  });

  test.each(["reset", "hang"] as const)("a %s is unanswered", async (fault) => {
    const receiver = await startReceiver({ answer: ({ index }) => (index ? undefined : fault) });
    const { post } = await clientFor(receiver.url, { timeoutMillis: 500 });
    expect([(await post()).kind, (await post()).kind]).toEqual(["unanswered", "accepted"]);
  });

  test.each([
    ["traces", "accepted"],
    ["metrics", "unanswered"],
  ] as const)("when a kept connection has just been closed, %s are %s", async (signal, kind) => {
    const { url, sockets } = await listen(http.createServer((_, response) => response.end()));
    const { post } = await clientFor(url, {}, signal);
    await post();
    sockets[0].destroy();
    expect((await post()).kind).toBe(kind);
  });
});

test.each(["http/protobuf", "grpc"])("over %s, a backend that was never reached is only away", async (protocol) => {
  const [gone, untrusted] = [await startReceiver(), await startReceiver({ tls: makeCertificate() })];
  await gone.close();
  const silent = await listen(net.createServer((socket) => socket.resume()));
  for (const url of [gone.url, untrusted.url, silent.url.replace("http", "https")])
    expect(await (await clientFor(url, { protocol, timeoutMillis: 400 })).post()).toMatchObject({ kind: "retry" });
  await until(() => silent.sockets[0].destroyed);
});

describe("over gRPC", () => {
  const grpcClient = (port: number, settings = {}) =>
    clientFor(`http://127.0.0.1:${port}`, { protocol: "grpc", ...settings });

  test.each([
    ["grpc: received message larger than max (5000000 vs. 4194304)", "invalid"],
    ["gRPC message exceeds maximum size 4194304: 5000000", "invalid"],
    ["request too large", "invalid"],
    ["", "retry"],
    ["too many requests", "retry"],
    ["data refused due to high memory usage", "retry"],
    ["request exceeds the rate limit of 15000000 bytes", "retry"],
    ["max queue size exceeded", "retry"],
  ])("RESOURCE_EXHAUSTED with %j is %s", async (details, kind) => {
    const { port } = await startGrpcReceiver({ answer: () => ({ code: status.RESOURCE_EXHAUSTED, details }) });
    expect((await (await grpcClient(port)).post()).kind).toBe(kind);
  });

  test("rejections in a long reply are counted", async () => {
    const { port } = await startGrpcReceiver({ answer: () => ({ rejected: 7, details: "x".repeat(5 * MIB) }) });
    expect(await (await grpcClient(port)).post()).toMatchObject({ kind: "accepted", rejected: 7 });
  });

  test("a web page is not delivery, nor a request that is too large", async () => {
    const { port } = await listen(http2.createServer((_, response) => response.end("<!doctype html>")));
    expect((await (await grpcClient(port)).post()).kind).toBe("refused");
  });

  test("a connection that goes silent is cut and dialled again, and one just closed is no trouble", async () => {
    const receiver = await startGrpcReceiver();
    const relay = await listen(
      net.createServer((socket) =>
        socket.pipe(net.connect(receiver.port, "127.0.0.1").on("error", () => {})).pipe(socket),
      ),
    );
    const [{ post }, other] = [await grpcClient(relay.port, { timeoutMillis: 700 }), await grpcClient(relay.port)];
    expect([(await post()).kind, (await other.post()).kind]).toEqual(["accepted", "accepted"]);
    relay.sockets[0].unpipe().resume();
    expect([(await post()).kind, (await post()).kind, relay.sockets.length]).toEqual(["unanswered", "accepted", 3]);
    await until(() => relay.sockets[0].readableEnded || relay.sockets[0].destroyed);
    relay.sockets[2].destroy();
    expect((await post()).kind).toBe("accepted");
  });

  test("a call that is reset is unanswered", async () => {
    const server = http2.createServer().on("stream", (stream) => stream.on("error", () => {}).close(2));
    expect((await (await grpcClient((await listen(server)).port)).post()).kind).toBe("unanswered");
  });
});
