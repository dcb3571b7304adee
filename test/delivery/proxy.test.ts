import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import http from "node:http";
import net from "node:net";
import { join } from "node:path";
import { ServerCredentials } from "@grpc/grpc-js";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { exportRun, validate } from "../../src/index.js";
import { proxyFor } from "../../src/net/proxy.js";
import { makeCertificate } from "../support/certificates.js";
import { runCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { clientFor, listen } from "../support/clients.js";
import { startGrpcReceiver } from "../support/grpc-receiver.js";
import { FAR_HOST, startProxy } from "../support/proxy.js";

const TRACE = "fixtures/ticket.trace.json";
const LOGIN = `Basic ${btoa("ann:open@sesame")}`;

const setEnv = (env: Record<string, string>) => Object.entries(env).forEach(([name, value]) => vi.stubEnv(name, value));
const useProxy = (url: string) => setEnv({ HTTP_PROXY: url, HTTPS_PROXY: url });

beforeEach(() => Object.keys(process.env).forEach((name) => /_proxy$/i.test(name) && vi.stubEnv(name, "")));
afterEach(() => vi.unstubAllEnvs());

function farCertificate() {
  const [certFile, keyFile] = ["cert", "key"].map((name) => join(tempFolder(), name));
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=far -addext subjectAltName=DNS:${FAR_HOST}`;
  execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", certFile], { stdio: "pipe" });
  return { certFile, keyFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}

async function startBackend(protocol: string, tls?: { cert: Buffer; key: Buffer }) {
  const scheme = tls ? "https" : "http";
  if (protocol !== "grpc") {
    const receiver = await startReceiver({ tls: tls && { ...tls, ca: tls.cert, requestCert: true } });
    const url = `${scheme}://${FAR_HOST}:${receiver.port}`;
    return { url, spans: () => receiver.spans, headers: () => receiver.requests[0].headers };
  }
  const credentials =
    tls && ServerCredentials.createSsl(tls.cert, [{ cert_chain: tls.cert, private_key: tls.key }], true);
  const { port, spans, calls } = await startGrpcReceiver({ credentials });
  return { url: `${scheme}://${FAR_HOST}:${port}`, spans, headers: () => calls[0].metadata };
}

test.each([
  ["https://a.test", { https_proxy: "p.test:3128" }, "http://p.test:3128"],
  ["https://a.test", { HTTP_PROXY: "p.test", ALL_PROXY: "socks5://p.test" }, undefined],
  ["http://a.test", { HTTPS_PROXY: "p.test" }, undefined],
  ["https://x.a.test", { HTTPS_PROXY: "p.test", no_proxy: "b.test, a.test" }, undefined],
  ["https://xa.test", { HTTPS_PROXY: "p.test", NO_PROXY: "a.test,xa.test:80" }, "http://p.test"],
  ["https://10.1.2.3", { HTTPS_PROXY: "p.test", NO_PROXY: "10.0.0.0/8" }, undefined],
  ["https://11.1.2.3", { HTTPS_PROXY: "p.test", NO_PROXY: "10.0.0.0/8,::/999" }, "http://p.test"],
  ...["localhost", "a.localhost", "127.9.0.1", "[::1]", "[::ffff:127.0.0.1]"].map((host) => [
    `http://${host}:4318`,
    { HTTP_PROXY: "p.test" },
    undefined,
  ]),
] as [string, Record<string, string>, string][])("%s with %j goes by %s", async (url, env, expected) => {
  setEnv(env);
  expect((await proxyFor(url))?.url.origin).toBe(expected);
});

test.each(["socks5://ann:sesame@p.test", "http://ann:12#sesame@p.test"])("%s is refused, unquoted", async (url) => {
  useProxy(url);
  await expect(proxyFor("https://a.test")).rejects.toThrow(/^HTTPS_PROXY must be(?!.*sesame)/);
});

describe.each(["http/protobuf", "http/json", "grpc"] as const)("over %s", (protocol) => {
  test.each([false, true])(
    "spans go through the proxy, and its login no further (mutual TLS: %s)",
    async (isSecure) => {
      const [far, near] = [farCertificate(), makeCertificate()];
      const backend = await startBackend(protocol, isSecure ? far : undefined);
      const proxy = await startProxy({ tls: isSecure ? near : undefined });
      const files = ["--ca-file", far.certFile, "--cert-file", far.certFile, "--key-file", far.keyFile];
      const args = ["convert", TRACE, "--endpoint", backend.url, "--protocol", protocol, ...(isSecure ? files : [])];
      const env = { http_proxy: proxy.url, HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: near.certFile, DEBUG: "*" };
      const { code, stderr } = await runCli(args, { env });
      expect([code, backend.spans().length, backend.headers()["proxy-authorization"]]).toEqual([0, 8, undefined]);
      expect(proxy.requests.map(({ headers }) => headers["proxy-authorization"])).toEqual([LOGIN]);
      expect(stderr).not.toMatch(new RegExp(`sesame|${LOGIN}`));
    },
  );

  test("exportRun goes through the proxy", async () => {
    const backend = await startBackend(protocol);
    useProxy((await startProxy()).url);
    await exportRun(TRACE, { endpoint: backend.url, protocol });
    expect(backend.spans()).toHaveLength(8);
  });
});

describe.each(["http/protobuf", "grpc"])("over %s", (protocol) => {
  test.each([
    ["https", 403],
    ["https", 400],
    ["https", 407],
    ["http", 407],
  ])("the proxy's refusal of %s with %d is not the backend's", async (scheme, status) => {
    const proxy = await startProxy({ status });
    useProxy(proxy.url);
    expect(await (await clientFor(`${scheme}://${FAR_HOST}`, { protocol })).post()).toEqual({
      kind: "retry",
      reason: expect.stringContaining(`through the proxy ${proxy.origin}: the proxy answered ${status}`),
    });
  });

  test("a silent proxy is named, and hung up on", async () => {
    const { url, sockets } = await listen(net.createServer((socket) => socket.resume()));
    useProxy(url);
    const answer = await (await clientFor(`https://${FAR_HOST}`, { protocol, timeoutMillis: 300 })).post();
    expect(answer).toEqual({ kind: "retry", reason: expect.stringContaining(url) });
    await until(() => sockets[0].destroyed);
  });
});

test("a proxy that quotes its login is not repeated", async () => {
  useProxy((await startProxy({ status: 403 })).url);
  const { reason } = await (await clientFor(`http://${FAR_HOST}`)).post();
  expect(reason).toMatch(/HTTP 403 \(denied( \[redacted\])+\); check that the proxy allows/);
});

test("a run is fetched through the proxy, whose refusal is not the server's", async () => {
  const { port } = await listen(http.createServer((_, response) => response.end(readFileSync(TRACE))));
  const run = `${FAR_HOST}:${port}/runs/r/trace`;
  useProxy((await startProxy()).url);
  expect(await validate(`http://${run}`)).toMatchObject({ valid: true, runs: 1 });
  useProxy((await startProxy({ status: 403 })).url);
  for (const scheme of ["http", "https"])
    expect(JSON.stringify((await validate(`${scheme}://${run}`)).refusals)).toContain("the proxy answered 403");
});

test.each([false, true])("the way through the proxy is kept for the next request (TLS: %s)", async (isSecure) => {
  const far = farCertificate();
  const [backend, proxy] = [await startBackend("http/protobuf", isSecure ? far : undefined), await startProxy()];
  useProxy(proxy.url);
  const { post } = await clientFor(backend.url, { tls: { ca: far.cert, cert: far.cert, key: far.key } });
  for (let sent = 0; sent < 3; sent++) expect((await post()).kind).toBe("accepted");
  expect(new Set(proxy.requests.map(({ socket }) => socket)).size).toBe(1);
});
