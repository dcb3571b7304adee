import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import net from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { MIB } from "../../src/limits.js";
import { makeCertificate } from "../support/certificates.js";
import { startCli, startReceiver, until } from "../support/cli.js";
import { convert, folderWith, lineOf, runsOf, treesIn } from "../support/conversions.js";
import { partialSuccess } from "../support/receiver.js";
import { spansFromJsonLines, spansFromProtobuf } from "../support/spans.js";
import { assertTrees } from "../support/trees.js";

const few = runsOf(7, 4);
const many = runsOf(8, 1, { shape: "long", events: 20_000 });
const [stdin, backlog] = [few, many].map((runs) => runs.map(lineOf).join(""));
const send = (url: string, ...args: string[]) => convert(["-", "--endpoint", url, ...args], { stdin });

/** The first complaint of a conversion that would go on trying. */
async function complaint(url: string, ...args: string[]) {
  const cli = startCli(["convert", "-", "--endpoint", url, ...args], { stdin });
  await until(() => cli.stderr.includes("\n"));
  return (await cli.stop()).stderr;
}

async function listening(server: net.Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`;
}

describe.each([
  ["http/protobuf", "application/x-protobuf", "none"],
  ["http/json", "application/json", "gzip"],
])("over %s", (protocol, type, compression) => {
  const flags = ["--protocol", protocol, "--compression", compression];

  test("spans arrive once, in requests of at most 1 MiB, one at a time", async () => {
    const receiver = await startReceiver();
    const overlaps: number[] = [];
    receiver.answer = async ({ index }) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      if (receiver.requests.length > index + 1) overlaps.push(index);
    };
    const args = ["-", "--endpoint", `${receiver.url}/base/`, "--header", "X-Key: a=b", "--level", "full", ...flags];
    const { code, stdout } = await convert(args, { stdin: backlog });
    expect([code, stdout, overlaps, receiver.requests.length > 1]).toEqual([0, "", [], true]);
    assertTrees(receiver.spans, [many[0].fullTree]);
    for (const { path, headers, content } of receiver.requests) {
      expect([path, headers["content-type"], headers["x-key"], headers["content-encoding"] ?? "none"]).toEqual([
        "/base/v1/traces",
        type,
        "a=b",
        compression,
      ]);
      expect(content.length).toBeLessThanOrEqual(MIB);
    }
  });

  test("a partial rejection is counted and never sent again", async () => {
    const receiver = await startReceiver({ answer: (request) => partialSuccess(request, 3, "too old") });
    const { code, stderr } = await send(receiver.url, ...flags);
    expect([code, receiver.requests.length]).toEqual([1, 1]);
    expect(stderr).toMatch(/rejected 3 spans.*too old[^]*\(3 spans not delivered\)/);
  });

  test("413 halves the request until it fits", async () => {
    const receiver = await startReceiver({ answer: ({ spans }) => ({ status: spans.length > 9 ? 413 : 200 }) });
    expect((await send(receiver.url, ...flags)).code).toBe(0);
    assertTrees(receiver.spans, treesIn(few));
  });
});

test.each([429, 502, 503, 504, "reset", "hang"] as const)("after %s the same request is sent again", async (fault) => {
  const answer = typeof fault === "number" ? { status: fault } : fault;
  const receiver = await startReceiver({ answer: ({ index }) => (index ? undefined : answer) });
  const env = fault === "hang" ? { OTEL_EXPORTER_OTLP_TIMEOUT: "1500" } : undefined;
  const { code, stderr } = await convert(["-", "--endpoint", receiver.url], { stdin, env });
  expect([code, stderr]).toEqual([0, expect.stringContaining("Trying again")]);
  expect(receiver.requests[1].body).toEqual(receiver.requests[0].body);
  assertTrees(receiver.requests[1].spans, treesIn(few));
});

test.each([
  { "retry-after": "90" },
  { "retry-after": "Mon, 01 Jan 2001 00:01:30 GMT", date: "Mon, 01 Jan 2001 00:00:00 GMT" },
])("%j sets the wait", async (headers) => {
  const receiver = await startReceiver({ answer: () => ({ status: 429, headers }) });
  expect(await complaint(receiver.url)).toMatch(/Trying again in 9\d\.\d s/);
});

test("a backend that starts late gets everything", async () => {
  const early = await startReceiver();
  await early.close();
  const cli = startCli(["convert", "-", "--endpoint", early.url], { stdin });
  await until(() => cli.stderr.includes("connection refused"));
  const receiver = await startReceiver({ port: early.port });
  expect((await cli.exited).code).toBe(0);
  assertTrees(receiver.spans, treesIn(few));
});

test.each([307, 401, 404, 408, 415, 500])("%d is offered again, and is explained without the key", async (status) => {
  const elsewhere = await startReceiver();
  const refusal = { status, headers: { location: elsewhere.url }, body: '{"message":"no hunter2hunter2"}' };
  const answer = ({ index }) => (index ? undefined : refusal);
  const receiver = await startReceiver({ answer });
  const url = `${receiver.url.replace("//", "//ann:hunter2a@")}?key=hunter2b`;
  const { code, stderr } = await send(url, "--header", "x-key=hunter2hunter2");
  expect([code, receiver.requests.length, elsewhere.requests.length]).toEqual([0, 2, 0]);
  expect(stderr).toContain(`HTTP ${status} (no [redacted])`);
  assertTrees(receiver.spans, treesIn(few));
  expect(stderr).not.toContain("hunter2");
});

test("a server that refuses a large request unread, and hangs up, gets smaller ones", async () => {
  const bodies: Buffer[] = [];
  const server = http.createServer(async (request, response) => {
    if (Number(request.headers["content-length"]) > 100_000)
      return void response.writeHead(413, { connection: "close" }).end();
    bodies.push(Buffer.concat(await request.toArray()));
    response.end();
  });
  expect((await convert(["-", "--endpoint", await listening(server)], { stdin: backlog })).code).toBe(0);
  assertTrees(bodies.flatMap(spansFromProtobuf), treesIn(many));
});

test("a web page in place of an OTLP answer is not delivery", async () => {
  const receiver = await startReceiver({ answer: () => ({ body: "<!DOCTYPE html><title>Search</title>" }) });
  expect(await complaint(receiver.url)).toContain("check that this is the OTLP port");
});

test.each([
  ["\0\0\0\u0004\0\0\0\0\0", "--protocol grpc"],
  ["HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n", "Trying again"],
])("the answer %j is explained", async (answer, hint) => {
  const server = net.createServer((socket) => socket.on("error", () => {}).once("data", () => socket.write(answer)));
  expect(await complaint(await listening(server))).toContain(hint);
});

test("old spans get one notice, and new ones none", async () => {
  const { url } = await startReceiver();
  const old = await convert(["-", "--endpoint", url, "--protocol", "http/json"], { stdin: backlog });
  const fresh = await convert(["-", "--endpoint", url], { stdin: lineOf(runsOf(1, 1, { startMs: Date.now() })[0]) });
  expect([old, fresh].map(({ stderr }) => stderr.split("hide or drop old spans").length - 1)).toEqual([1, 0]);
});

describe("TLS", () => {
  test("needs a server that is trusted, and that speaks it", async () => {
    const { cert, key, certFile } = makeCertificate();
    const [receiver, plain] = [await startReceiver({ tls: { cert, key } }), await startReceiver()];
    expect(await complaint(receiver.url)).toContain("is not trusted");
    expect(await complaint(plain.url.replace("http", "https"))).toContain("does not speak TLS");
    expect(receiver.requests).toEqual([]);
    expect((await send(receiver.url, "--ca-file", certFile)).code).toBe(0);
    assertTrees(receiver.spans, treesIn(few));
  });

  test("can be mutual", async () => {
    const [server, client] = [makeCertificate(), makeCertificate()];
    const receiver = await startReceiver({ tls: { ...server, ca: client.cert, requestCert: true } });
    const trust = ["--ca-file", server.certFile];
    expect(await complaint(receiver.url, ...trust)).toContain("cannot deliver");
    const mismatched = await send(receiver.url, ...trust, "--cert-file", client.certFile, "--key-file", server.keyFile);
    expect(mismatched).toMatchObject({ code: 2, stderr: expect.stringContaining("must belong together") });
    const env = {
      OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: client.certFile,
      OTEL_EXPORTER_OTLP_CLIENT_KEY: client.keyFile,
    };
    expect((await convert(["-", "--endpoint", receiver.url, ...trust], { stdin, env })).code).toBe(0);
    assertTrees(receiver.spans, treesIn(few));
  });
});

test("an endpoint in the environment is used only with --send", async () => {
  const receiver = await startReceiver();
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, OTEL_SERVICE_NAME: 'the "shop"' };
  const { spans } = await convert(["-"], { stdin, env });
  expect([receiver.requests, spans[0].resource["service.name"]]).toEqual([[], 'the "shop"']);
  await convert(["-", "--send"], { stdin, env });
  expect(receiver.spans).toEqual(spans);
});

test("each of several destinations gets every span and only its own key, though one rejects some", async () => {
  const [a, b, refusing] = [
    await startReceiver(),
    await startReceiver(),
    await startReceiver({ answer: (request) => partialSuccess(request, 1) }),
  ];
  const destinations = {
    refusing: { endpoint: refusing.url },
    a: { endpoint: a.url, headers: { authorization: { env: "A_KEY", prefix: "Bearer " } } },
    b: { endpoint: b.url, protocol: "http/json", headers: { "x-key": { file: "key" } } },
    copy: { file: "copy.jsonl" },
  };
  const folder = folderWith({ "config.json": { destinations }, key: "of-b\n" });
  const env = { A_KEY: "of-a", OTEL_EXPORTER_OTLP_HEADERS: "x-key=of-otlp" };
  expect((await convert(["-", "--send", "--config", join(folder, "config.json")], { stdin, env })).code).toBe(1);
  for (const spans of [a.spans, b.spans, spansFromJsonLines(readFileSync(join(folder, "copy.jsonl"), "utf8"))])
    assertTrees(spans, treesIn(few));
  expect([a, b].map(({ requests: [{ headers }] }) => [headers.authorization, headers["x-key"]])).toEqual([
    ["Bearer of-a", undefined],
    [undefined, "of-b"],
  ]);
});
