// The OpenTelemetry Collector doing the nearest thing to our job: it follows files of Touba's events as JSON Lines,
// parses each line, and sends it as a log record through a queue on disk. It pairs no spans and validates nothing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { bytesIn } from "../src/delivery/protobuf-fields.js";
import { Waiter } from "../src/waiter.js";
import { peerProgram } from "../test/support/tools.js";
import { newStateDir, startSink } from "./measure.js";

const recordsIn = (request: Buffer) =>
  bytesIn(request, 1)
    .flatMap((resource) => bytesIn(resource, 2))
    .reduce((sum, scope) => sum + bytesIn(scope, 2).length, 0);

/** Each setting saves it work, or lets it survive a restart. Unlike `watch`, it does not sync its queue to the disk. */
const configOf = (folder: string, state: string, endpoint: string, pollInterval: string) => ({
  receivers: {
    file_log: {
      include: [join(folder, "*.jsonl")],
      start_at: "beginning",
      poll_interval: pollInterval,
      encoding: "utf-8-raw",
      include_file_name: false,
      storage: "file_storage",
      // The fields replace the line, which would otherwise be sent too.
      operators: [{ type: "json_parser", parse_to: "body" }],
    },
  },
  exporters: {
    otlp_http: {
      endpoint,
      compression: "none",
      sending_queue: { storage: "file_storage", block_on_overflow: true, batch: {} },
    },
  },
  extensions: { file_storage: { directory: state } },
  service: {
    telemetry: { metrics: { level: "none" }, logs: { level: "warn" } },
    extensions: ["file_storage"],
    pipelines: { logs: { receivers: ["file_log"], exporters: ["otlp_http"] } },
  },
});

/** Starts it on the files in `folder`, with a receiver of its own that counts the records. */
export async function startCollector(folder: string, { pollInterval = "1s", oneCore = false } = {}) {
  let records = 0;
  const changed = new Waiter();
  const url = await startSink((body) => ((records += recordsIn(body)), changed.wake()));
  const state = newStateDir();
  const config = join(state, "config.json");
  writeFileSync(config, JSON.stringify(configOf(folder, state, url, pollInterval)));
  const [program, ...args] = [...(oneCore ? ["taskset", "-c", "0"] : []), peerProgram("otelcol"), "--config", config];
  const child = spawn(program!, args, { env: { PATH: process.env.PATH }, stdio: ["ignore", "ignore", "pipe"] });
  const ended = Promise.all([text(child.stderr), once(child, "close")]).finally(() => changed.wake());
  return {
    pid: child.pid!,
    async delivered(count: number) {
      while (records < count && child.exitCode === null) await changed.wait(1000);
      if (records === count) return;
      child.kill();
      throw new Error(`the Collector sent ${records} of ${count} events: ${(await ended)[0]}`);
    },
    async stop() {
      child.kill();
      const [complaints] = await ended;
      if (complaints) throw new Error(`the Collector did not run cleanly: ${complaints.slice(0, 2000)}`);
      rmSync(state, { recursive: true });
    },
  };
}
