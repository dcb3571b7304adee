import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { exportRun, watch } from "../../src/index.js";
import { startReceiver, tempFolder } from "../support/cli.js";

const TRACE = "fixtures/ticket.trace.json";
const eventsOf = (onLog) => onLog.mock.calls.map(([{ event }]) => event);

afterEach(() => void vi.unstubAllEnvs());

test("a switch stops exportRun, but for an endpoint in its options", async () => {
  const [receiver, onLog] = [await startReceiver(), vi.fn()];
  vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url);
  vi.stubEnv("OTEL_SDK_DISABLED", "true");
  expect(await exportRun(TRACE, { onLog })).toMatchObject({ runs: 1 });
  expect([receiver.requests, eventsOf(onLog)]).toEqual([[], ["switched_off"]]);
  await exportRun(TRACE, { endpoint: receiver.url });
  expect(receiver.spans).toHaveLength(8);
});

test("a switch stops a watcher's sending, and not the watcher", async () => {
  const receiver = await startReceiver();
  vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url);
  vi.stubEnv("OTEL_TRACES_EXPORTER", "none");
  const watcher = await watch(TRACE, { stateDir: join(tempFolder(), "state"), onLog: vi.fn() });
  expect(watcher.status().running).toBe(true);
  await watcher.stop();
  expect(receiver.requests).toEqual([]);
});

test("a logger hears of a bad variable once, however often the settings are read", async () => {
  const [{ url: endpoint }, onLog] = [await startReceiver(), vi.fn()];
  vi.stubEnv("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd");
  await exportRun(TRACE, { endpoint, onLog });
  await (await watch(TRACE, { endpoint, onLog, stateDir: join(tempFolder(), "state") })).stop();
  expect(eventsOf(onLog).filter((event) => event === "setting_ignored")).toHaveLength(1);
});

test.each(["http/protobuf", "http/json"] as const)(
  "over %s, the environment's key stays with its endpoint",
  async (protocol) => {
    const [intended, other, onLog] = [await startReceiver(), await startReceiver(), vi.fn()];
    vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", intended.url);
    vi.stubEnv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=private");
    await exportRun(TRACE, { endpoint: other.url, protocol, onLog });
    await exportRun(TRACE, { protocol, onLog });
    expect([intended, other].map(({ requests }) => requests[0].headers["x-key"])).toEqual(["private", undefined]);
    expect(eventsOf(onLog)).toEqual(["credentials_withheld"]);
  },
);
