import { execFileSync } from "node:child_process";
import { closeSync, constants, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, startReceiver, tempFolder } from "../support/cli.js";
import { otlp, settingsOf } from "./resolved.js";

const TRACE = "fixtures/ticket.trace.json";

async function doctor(args: string[], env = {}) {
  const { code, stdout, stderr } = await runCli(["doctor", TRACE, "--json", ...args], { env });
  const lines = JSON.parse(stdout).findings.map(({ level, subject, message }) => `${level} ${subject}: ${message}`);
  return { code, stderr, lines: lines.slice(2) };
}
const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

test("doctor lists the variables that have no effect, and shows no secret", async () => {
  const { url } = await startReceiver();
  const result = await doctor(["--endpoint", url, "--level", "full"], {
    ...otlp({ ENDPOINT: "http://ann:hunter2@127.0.0.1:1", HEADERS: "key=hunter2", TIMEOUT: "10s" }),
    OTEL_SERVICE_NAME: "used",
    OTEL_BSP_SCHEDULE_DELAY: "",
    TOUBA_OTEL_LEVEL: "summary",
    TOUBA_OTEL_TOKN: "hunter2",
  });
  expect(result).toEqual({
    code: 0,
    stderr: "",
    lines: like(
      /^ok otlp/,
      /^warning credentials: OTEL_EXPORTER_OTLP_HEADERS: .* --header$/,
      /^warning OTEL_EXPORTER_OTLP_ENDPOINT: has no effect: --endpoint overrides it$/,
      /^warning OTEL_EXPORTER_OTLP_HEADERS: has no effect: it was given for/,
      /^warning OTEL_EXPORTER_OTLP_TIMEOUT: has no effect: "10s" is not/,
      /^warning TOUBA_OTEL_LEVEL: has no effect: --level overrides it$/,
      /^warning TOUBA_OTEL_TOKN: has no effect: watch reads no variable of this name$/,
    ),
  });
  expect(JSON.stringify(result)).not.toContain("hunter2");
});

test.each([
  [{ env: otlp({ INSECURE: "true" }) }, "only to a gRPC endpoint"],
  [{ env: otlp({ CERTIFICATE: "missing.pem" }) }, "has no TLS"],
  [{ env: otlp({ HEADERS: "a=1", TRACES_HEADERS: "a=2" }) }, "TRACES_HEADERS overrides it"],
  [{ env: otlp({ METRICS_ENDPOINT: "http://a.test" }) }, "only with OTEL_METRICS_EXPORTER=otlp"],
  [{ env: otlp({ HEADERS: "a=1" }), file: "destinations: {a: {endpoint: 'http://a.test'}}" }, "named otlp"],
  [{ env: otlp({ ENDPOINT: "http://a.test" }), flags: { out: "spans" } }, "spans go elsewhere"],
  [{ env: { OTEL_METRICS_EXPORTER: "otlp", OTEL_SDK_DISABLED: "true" } }, "export of metrics off"],
  [{ env: { OTEL_TRACES_EXPORTER: "none" }, flags: { endpoint: "http://a.test" } }, "not apply to --endpoint"],
  [
    { env: { OTEL_KEY: "k", OTEL_SERVICE_NAME: "a" }, flags: { "service-name": "b" }, file: "token: {env: OTEL_KEY}" },
    "--service-name",
  ],
])("one variable of %j is unused, with its reason", async (given, reason) => {
  expect(Object.values((await settingsOf(given)).unused)).toEqual([expect.stringContaining(reason)]);
});

test("doctor contacts nothing that is switched off, and says so", async () => {
  const { url, requests } = await startReceiver();
  expect(await doctor([], { OTEL_SDK_DISABLED: "true", ...otlp({ ENDPOINT: url }) })).toMatchObject({
    code: 0,
    lines: like(/^warning OTEL_SDK_DISABLED=true: no span is sent/, /ENDPOINT: has no effect: OTEL_SDK_DISABLED=true/),
  });
  expect(requests).toEqual([]);
});

test("doctor fails for a web page", async () => {
  const { url } = await startReceiver({ answer: () => ({ headers: { "content-type": "text/html" }, body: "<p>Hi" }) });
  expect(await doctor(["--endpoint", url])).toMatchObject({
    code: 1,
    lines: like(/^problem otlp .*no span would arrive: .*a web page, not an OTLP response/),
  });
});

test.skipIf(process.platform === "win32")("doctor neither waits for a pipe nor writes into it", async () => {
  const pipe = join(tempFolder(), "pipe");
  execFileSync("mkfifo", [pipe]);
  expect(await doctor(["--out", pipe])).toMatchObject({ code: 0, lines: like(/^ok .*is a pipe/) });
  const reader = openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK);
  await doctor(["--out", pipe]);
  expect(readSync(reader, Buffer.alloc(1))).toBe(0);
  closeSync(reader);
});
