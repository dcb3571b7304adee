import { describe, expect, test } from "vitest";
import { runCli, startReceiver } from "../support/cli.js";
import { otlp, settingsOf } from "./resolved.js";

const TRACE = "fixtures/ticket.trace.json";
const file = "destinations: {otlp: {}, vendor: {endpoint: {env: UNSET}}, copy: {file: out}}";
const namesIn = ({ destinations }) => destinations.map(({ name }) => name);

describe.each([
  ["OTEL_SDK_DISABLED", "TRUE", "OTEL_SDK_DISABLED=true", undefined],
  ["OTEL_TRACES_EXPORTER", "None", "OTEL_TRACES_EXPORTER=none", "http://a.test/v1/metrics"],
])("%s", (name, value, switchedOffBy, metricsUrl) => {
  const env = { [name]: value };

  test("leaves only files and the endpoint of a flag", async () => {
    const flags = { endpoint: "http://a.test" };
    for (const [given, names, by] of [
      [{ env }, [], switchedOffBy],
      [{ env: { ...env, ...otlp({ ENDPOINT: "no URL" }) } }, [], switchedOffBy],
      [{ env, file }, ["copy"], switchedOffBy],
      [{ env, file, flags }, ["otlp", "copy"], switchedOffBy],
      [{ env, flags }, ["otlp"], undefined],
      [{ env, flags: { out: "spans" } }, ["file"], undefined],
    ] as const) {
      const settings = await settingsOf(given);
      expect([namesIn(settings), settings.switchedOffBy]).toEqual([names, by]);
    }
  });

  test(`${metricsUrl ? "leaves" : "stops"} the export of metrics`, async () => {
    const file = "metrics_exporter: otlp\ndestinations: {a: {endpoint: 'http://a.test'}}";
    expect((await settingsOf({ env, file })).metrics?.destination.url).toBe(metricsUrl);
  });

  test("makes convert --send say that it sent nothing, at any log level", async () => {
    const { url, requests } = await startReceiver();
    const all = { ...env, ...otlp({ ENDPOINT: url }), OTEL_LOG_LEVEL: "none" };
    expect(await runCli(["convert", TRACE, "--send"], { env: all })).toMatchObject({
      code: 0,
      stdout: "",
      stderr: expect.stringContaining(`8 spans, nothing sent because of ${switchedOffBy}`),
    });
    expect(requests).toEqual([]);
  });
});

test.each([
  ["OTEL_EXPORTER_OTLP_TIMEOUT", "10s"],
  ["OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "-1"],
  ["OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"],
  ["OTEL_EXPORTER_OTLP_METRICS_COMPRESSION", "zstd"],
  ["OTEL_EXPORTER_OTLP_PROTOCOL", "http"],
  ["OTEL_EXPORTER_OTLP_INSECURE", "yes"],
  ["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "both"],
  ["OTEL_METRIC_EXPORT_INTERVAL", "1m"],
  ["OTEL_METRICS_EXPORTER", "oltp"],
  ["OTEL_TRACES_EXPORTER", "oltp"],
  ["OTEL_SDK_DISABLED", "maybe"],
  ["OTEL_LOG_LEVEL", "notice"],
  ["OTEL_RESOURCE_ATTRIBUTES", `a=${"x".repeat(20_000)}`],
  ["OTEL_SERVICE_NAME", "x".repeat(20_000)],
])("a bad %s is named once, and the next layer applies", async (name, value) => {
  const file = `
    log_level: debug
    metrics_exporter: otlp
    destinations: {otlp: {endpoint: "a.test:4317", protocol: grpc, compression: gzip, timeout: 3s}}`;
  const { warnings, unused, ...settings } = await settingsOf({ file, env: { [name]: value } });
  const { warnings: _warnings, unused: _unused, ...without } = await settingsOf({ file });
  expect(settings).toEqual({ ...without, folder: settings.folder, files: settings.files });
  expect(warnings).toEqual([expect.stringMatching(`^${name}: .*ignored$`)]);
  expect(Object.keys(unused)).toEqual([name]);
});

test("a signal's bad variable gives way to the general one, but never to plain text", async () => {
  const env = otlp({
    PROTOCOL: "grpc",
    ENDPOINT: "a.test:4317",
    TRACES_TIMEOUT: "soon",
    TIMEOUT: "250",
    TRACES_INSECURE: "no",
    INSECURE: "true",
  });
  expect((await settingsOf({ env })).destinations).toMatchObject([{ timeoutMillis: 250, url: "https://a.test:4317/" }]);
});
