// A running daemon: how soon spans leave, what it costs idle, and how fast its API answers.
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Journal } from "../test/support/journal.js";
import { spansFromProtobuf } from "../test/support/spans.js";
import { documentOf, generateRuns } from "../test/support/standin/index.js";
import {
  COMMAND,
  cpuMillisOf,
  FULL,
  formatMillis,
  launch,
  median,
  memoryMibOf,
  newStateDir,
  percentile,
  printTable,
  SEED,
  startSink,
} from "./measure.js";
import { makeWorkload } from "./workloads.js";

export const TOKEN = "benchmark-token";
const IDLE_SECONDS = 30;

/** Starts a daemon and waits until it has delivered all that is there. */
export async function startDaemon(path: string, url: string, stateDir = newStateDir(), more = FULL) {
  const args = ["watch", path, "--endpoint", url, "--state-dir", stateDir, ...more, "--listen", "127.0.0.1:0"];
  const { child, usage } = launch([COMMAND, ...args], { env: { TOUBA_OTEL_TOKEN: TOKEN } });
  const askStatus = () =>
    promisify(execFile)(process.execPath, [COMMAND, "status", "--state-dir", stateDir, "--wait", "--json"]);
  let answer;
  while (!(answer = await askStatus().catch(() => undefined)) && child.exitCode === null) await sleep(200);
  return {
    stateDir,
    pid: child.pid!,
    api: JSON.parse(answer!.stdout).url as string,
    settled: askStatus,
    stop: () => (child.kill(), usage),
  };
}

/** Linux only. */
export async function idleCost(pid: number, settleSeconds = 10): Promise<string[]> {
  await sleep(1000 * settleSeconds);
  const before = cpuMillisOf(pid);
  await sleep(1000 * IDLE_SECONDS);
  const share = (cpuMillisOf(pid) - before) / (1000 * IDLE_SECONDS);
  return [`${Math.round(memoryMibOf(pid, "VmRSS"))} MiB`, `${(100 * share).toFixed(2)}%`];
}

const spread = (millis: number[]) => [formatMillis(median(millis)), formatMillis(percentile(millis, 0.95))];

async function latencyRow(history: number, flushInterval: string): Promise<string[]> {
  const { journal: path } = makeWorkload(Infinity, { shape: "short" }, { withFiles: false, maxSegments: history });
  const arrivals: [Buffer, number][] = [];
  let isLive = false;
  const url = await startSink((body) => isLive && arrivals.push([body, performance.now()]));
  const daemon = await startDaemon(path, url, undefined, [...FULL, "--flush-interval", flushInterval]);
  const journal = new Journal(path);
  const committed = new Map<unknown, number>();
  isLive = true;
  for (const segment of generateRuns(SEED + 1000, 60, { pauses: false, startMs: Date.now() })) {
    journal.open(segment);
    for (const event of segment.events) {
      await sleep(1);
      journal.append(segment.id, [event]);
    }
    committed.set(segment.header.run.run_id, performance.now());
  }
  await sleep(2000);
  journal.close();
  await daemon.stop();
  const delays = arrivals.flatMap(([body, at]) =>
    spansFromProtobuf(body).flatMap((span) =>
      span.parentSpanId ? [] : [at - committed.get(span.attributes["touba.run.id"])!],
    ),
  );
  return [flushInterval, history.toLocaleString("en"), ...spread(delays)];
}

async function timed(request: (index: number) => Promise<Response>): Promise<string[]> {
  const millis: number[] = [];
  for (let index = 0; index < 40; index++) {
    const began = performance.now();
    const response = await request(index);
    const body = await response.text();
    millis.push(performance.now() - began);
    if (!response.ok) throw new Error(body);
  }
  return spread(millis);
}

export const daemon = {
  async delay() {
    printTable(
      "From Touba's commit to the receiver",
      ["Flush interval", "Runs already in the journal", "Median", "p95"],
      [await latencyRow(1, "1s"), await latencyRow(1, "0s"), await latencyRow(50_000, "0s")],
    );
  },

  async idle() {
    const { journal } = makeWorkload(Infinity, { shape: "short" }, { withFiles: false, maxSegments: 50_000 });
    const url = await startSink();
    const first = await startDaemon(journal, url);
    const rows = [["after sending them all", ...(await idleCost(first.pid))]];
    await first.stop();
    const again = await startDaemon(journal, url, first.stateDir);
    rows.push(["after a restart", ...(await idleCost(again.pid))]);
    await again.stop();
    printTable("Idle beside a journal of 50,000 runs", ["When", "Memory", "Share of a core"], rows);
  },

  async api() {
    const startMs = Date.now() - 20 * 86_400_000;
    const { journal } = makeWorkload(Infinity, { shape: "short", startMs }, { withFiles: false, maxSegments: 100_000 });
    const { api, stop } = await startDaemon(journal, await startSink());
    const ask = (path: string, init?: RequestInit) =>
      fetch(`${api}/v1/${path}`, { ...init, headers: { authorization: `Bearer ${TOKEN}` } });
    const search = `runs?since=${startMs}&limit=64`;
    const { runs } = (await (await ask(search)).json()) as { runs: { trace_id: string }[] };
    const post = (seed: number, options: Parameters<typeof generateRuns>[2]) => {
      const bodies = [...generateRuns(SEED + seed, 40, { ...options, pauses: false })].map((segment) =>
        JSON.stringify(documentOf(segment)),
      );
      return timed((index) => ask("runs", { method: "POST", body: bodies[index]! }));
    };
    const rows = [
      ["search, 64 rows", ...(await timed(() => ask(search)))],
      ["search that matches nothing", ...(await timed(() => ask(`${search}&tool=Absent`)))],
      ["fetch", ...(await timed((index) => ask(`runs/${runs[index]!.trace_id}`)))],
      ["status", ...(await timed(() => ask("status")))],
      ["`POST` of a usual run", ...(await post(1000, {}))],
      ["`POST` of 5,000 events", ...(await post(2000, { shape: "long", events: 5000 }))],
    ];
    await stop();
    printTable("The API on a store of 100,000 runs", ["Call", "Median", "p95"], rows);
  },
};
