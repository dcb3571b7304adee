import { once } from "node:events";
import http from "node:http";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { convert, validate } from "../../src/index.js";
import { runCli } from "../support/cli.js";
import { serverValueOf } from "../support/shapes.js";
import { paused } from "./runs.js";

const TOKEN = "project-token-4711";
const body = JSON.stringify(serverValueOf(paused));

afterEach(() => vi.unstubAllEnvs());

async function serve(answer: (response: http.ServerResponse) => void) {
  const requests: http.IncomingMessage[] = [];
  const server = http.createServer((request, response) => (requests.push(request), answer(response)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => (server.closeAllConnections(), new Promise<void>((resolve) => server.close(() => resolve())));
  onTestFinished(close);
  const base = `http://127.0.0.1:${server.address().port}`;
  return { requests, base, url: `${base}/runs/run%3A1/trace`, close };
}

test("a run is fetched with both tokens and no Origin", async () => {
  const { url, requests } = await serve((response) => response.end(body));
  const env = { TOUBA_OTEL_SERVER_TOKEN: TOKEN, TOUBA_OTEL_IDENTITY_TOKEN: "who" };
  const { code, stderr } = await runCli(["convert", url], { env });
  expect([code, stderr]).toEqual([0, expect.stringContaining("1 run in 2 segments")]);
  expect(requests[0].headers).toMatchObject({ authorization: `Bearer ${TOKEN}`, "x-touba-identity-token": "who" });
  expect(requests[0].headers.origin).toBeUndefined();
});

test.each(["", "/", "/trace?index=true", "/trace/segments/0?after=3"])("the URL may end in %j", async (tail) => {
  const { base, requests } = await serve((response) => response.end(body));
  expect(await validate(`${base}/proxy/runs/run%3A1${tail}`)).toMatchObject({ valid: true, runs: 2 });
  expect(requests.map(({ url }) => url)).toEqual(["/proxy/runs/run%3A1/trace"]);
});

test("a redirect is not followed", async () => {
  const elsewhere = await serve((response) => response.end(body));
  const { url } = await serve((response) => response.writeHead(302, { location: elsewhere.url }).end());
  expect((await validate(url)).refusals).toMatchObject([{ code: "ServerRedirected" }]);
  expect(elsewhere.requests).toEqual([]);
});

test.each([
  ["dropped", (response) => response.write(body.slice(0, 500), () => response.destroy())],
  ["ended early", (response) => response.end(body.slice(0, -20))],
])("an answer that is %s gives no span", async (_, answer) => {
  const { url } = await serve(answer);
  expect(await convert(url)).toMatchObject({ spans: [], refusals: [{ code: "ServerAnswerIncomplete" }] });
});

test.each([
  [401, "ToubaServeUnauthorized", "TOUBA_OTEL_SERVER_TOKEN"],
  [401, "ToubaServeIdentityUnauthorized", "TOUBA_OTEL_IDENTITY_TOKEN"],
  [403, "ToubaServeNativeTraceUnauthorized", "pairing token"],
  [403, "ToubaServeIdentityPermissionDenied", "executions.read"],
  [404, "ToubaServeNativeTraceUnavailable", "runs that it started"],
  [400, "TraceStorageBusy", "try again"],
  [400, "TraceStorageCorrupt", "validate"],
  [503, "ToubaServeNativeTraceStorageFull", "archive"],
  [500, TOKEN, "its log"],
  [404, "constructor", "project server"],
])("%i %s is explained, and the server's words are not repeated", async (status, code, advice) => {
  vi.stubEnv("TOUBA_OTEL_SERVER_TOKEN", TOKEN);
  const { url } = await serve((response) => response.writeHead(status).end(JSON.stringify({ code, message: TOKEN })));
  const report = await validate(`${url}?token=${TOKEN}`);
  expect(report.refusals).toMatchObject([{ source: url, message: expect.stringContaining(advice) }]);
  expect(JSON.stringify(report)).not.toContain(TOKEN);
});

test("a bad token or URL is refused before anything is sent, and not echoed", async () => {
  const { base, url, requests } = await serve((response) => response.end(body));
  vi.stubEnv("TOUBA_OTEL_SERVER_TOKEN", `${TOKEN}\nmore`);
  const report = await validate([url, url.replace("//", `//user:${TOKEN}@`), `${base}/health`]);
  expect(report.refusals.map(({ code }) => code)).toEqual([
    "ServerTokenInvalid",
    "ServerUrlInvalid",
    "ServerUrlInvalid",
  ]);
  expect([requests, JSON.stringify(report).includes(TOKEN)]).toEqual([[], false]);
});

test("a server that is down is named", async () => {
  const { url, close } = await serve((response) => response.end());
  await close();
  expect((await validate(url)).refusals).toMatchObject([{ message: "cannot be reached: connection refused" }]);
});
