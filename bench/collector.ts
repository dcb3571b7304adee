// `watch` beside the OpenTelemetry Collector, on the same events. Linux only, after `.ci/peers --install`.
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { counted } from "../src/text.js";
import { Journal } from "../test/support/journal.js";
import type { TraceEvent } from "../test/support/standin/index.js";
import { startCollector } from "./collector-process.js";
import { startDaemon } from "./daemon.js";
import { writeSteadily } from "./live.js";
import {
  compare,
  cpuMillisOf,
  FULL,
  memoryMibOf,
  printTable,
  SCRATCH,
  startSink,
  type Usage,
  watchOnce,
} from "./measure.js";
import { makeWorkload } from "./workloads.js";

const EVENTS = 400_000;
const LIVE_SECONDS = 40;

/** A folder with the journal's events as JSON Lines, dealt into `count` files. */
function linesOf(journal: string, count: number): string {
  const folder = mkdtempSync(join(SCRATCH, "lines-"));
  const db = new Database(journal, { readonly: true });
  const page = db.prepare("SELECT body FROM touba_trace_events WHERE rowid > ? ORDER BY rowid LIMIT 5000").pluck();
  for (let nth = 0, bodies; (bodies = page.all(5000 * nth)).length; nth++)
    appendFileSync(join(folder, `${nth % count}.jsonl`), `${bodies.join("\n")}\n`, { flush: true });
  db.close();
  return folder;
}

/** From its start until the last event has arrived. It reads nothing before its first poll, so that comes soon. */
const draining =
  (folder: string, events: number, oneCore = false) =>
  async (): Promise<Usage> => {
    const began = performance.now();
    const { pid, delivered, stop } = await startCollector(folder, { pollInterval: "20ms", oneCore });
    await delivered(events);
    const usage = {
      wallMillis: performance.now() - began,
      cpuMillis: cpuMillisOf(pid),
      peakMib: memoryMibOf(pid, "VmHWM"),
    };
    await stop();
    return usage;
  };

/** Both follow the same commits at the same time, and each looks once a second. */
async function liveRows(rate: number): Promise<string[][]> {
  const folder = mkdtempSync(join(SCRATCH, "live-"));
  const journal = new Journal(join(folder, "journal", "traces.sqlite"));
  const theirs = await startCollector(folder);
  let [events, requests] = [0, 0];
  const ours = await startDaemon(journal.path, await startSink(() => requests++));
  const both = {
    open: journal.open.bind(journal),
    append(id: string, [event]: readonly TraceEvent[]) {
      journal.append(id, [event!]);
      appendFileSync(join(folder, "events.jsonl"), `${JSON.stringify(event)}\n`);
      events++;
    },
  };
  await sleep(2000);
  const pids = [theirs.pid, ours.pid];
  const [began, before] = [performance.now(), pids.map(cpuMillisOf)];
  await writeSteadily(both, rate, LIVE_SECONDS);
  const millis = performance.now() - began;
  // The last second's events count for both.
  await Promise.all([theirs.delivered(events), sleep(2000)]);
  const cpu = pids.map((pid, nth) => cpuMillisOf(pid) - before[nth]!);
  const rows = ["Collector", "`watch`"].map((name, nth) => [
    // The rate that was reached, since a slow disk holds the writer back.
    Math.round((1000 * events) / millis).toLocaleString("en"),
    name,
    `${((100 * cpu[nth]!) / millis).toFixed(2)}%`,
    `${Math.round((1000 * cpu[nth]!) / events)} µs`,
    `${(cpu[nth]! / cpu[0]!).toFixed(2)}x`,
    `${Math.round(memoryMibOf(pids[nth]!, "VmRSS"))} MiB`,
  ]);
  const measured = requests;
  await Promise.all([theirs.stop(), ours.stop()]);
  journal.close();
  if (!measured || requests > measured) throw new Error("`watch` had not sent everything when its CPU time was read");
  return rows;
}

export const collector = {
  async collector() {
    const { journal, folder, events } = makeWorkload(EVENTS, {}, { withFiles: false });
    // The Collector reads each file on one thread, so it needs several to use all cores.
    const [oneFile, fourFiles, url] = [linesOf(journal, 1), linesOf(journal, 4), await startSink()];
    await compare(`A backlog of ${counted(events, "event")}, beside the Collector`, {
      "Collector, one file": draining(oneFile, events),
      "Collector, four files": draining(fourFiles, events),
      "`watch --once`": watchOnce(journal, url),
      "Collector, on one core": draining(oneFile, events, true),
      "`watch --once`, on one core": watchOnce(journal, url, FULL, { oneCore: true }),
    });
    for (const path of [folder, oneFile, fourFiles]) rmSync(path, { recursive: true });
  },

  async "collector-live"() {
    const rates = process.env.RATE ? [Number(process.env.RATE)] : [20, 500, 2000];
    const rows = [];
    for (const rate of rates) rows.push(...(await liveRows(rate)));
    printTable(
      "Live runs, beside the Collector",
      ["Events a second", "Follower", "Share of a core", "CPU for each event", "Ratio", "Memory"],
      rows,
    );
  },
};
