// What following live runs costs, and what may hold them up. Linux only.
import { appendFileSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { Journal } from "../test/support/journal.js";
import { generateResponses } from "../test/support/pilotage.js";
import { execute, generateRuns, parallel, strategy, tool } from "../test/support/standin/index.js";
import { idleCost, startDaemon } from "./daemon.js";
import {
  bytesWrittenBy,
  COMMAND,
  cpuMillisOf,
  formatMillis,
  launch,
  newStateDir,
  printTable,
  SCRATCH,
  SEED,
  startSink,
} from "./measure.js";
import { makeWorkload } from "./workloads.js";

const SECONDS = 60;
const PROCESSING = ["--sample", "0.1", "--backend", "mlflow", "--signals", "traces,logs"];
const BACKEND_BYTES_PER_MILLI = 2000;

const newJournal = (folder = mkdtempSync(join(SCRATCH, "live-"))) => new Journal(join(folder, "traces.sqlite"));
const freshRuns = (count: number, runId?: string) =>
  generateRuns(SEED, count, { pauses: false, startMs: Date.now(), runId });

/** Commits one event at a time, as Touba does. */
export async function writeSteadily(journal: Pick<Journal, "open" | "append">, rate: number, seconds = SECONDS) {
  const began = performance.now();
  let commits = 0;
  // Each run starts now, since only spans that have just ended are measured for the metrics.
  for (let nth = 0; commits < rate * seconds; nth++) {
    const [segment] = generateRuns(1000 * SEED + nth, 1, { pauses: false, startMs: Date.now() });
    journal.open(segment!);
    for (const event of segment!.events) {
      const wait = began + (1000 * ++commits) / rate - performance.now();
      await (wait >= 1 ? sleep(wait) : nextTurn());
      journal.append(segment!.id, [event]);
    }
  }
}

/** All three follow one journal at the same time. */
async function costRow(rate: number) {
  const journal = newJournal();
  let requests = 0;
  const stock = launch(["bench/stock-bridge.js", journal.path, await startSink(), "live"]);
  const daemon = await startDaemon(journal.path, await startSink(() => requests++), undefined, []);
  const processing = await startDaemon(journal.path, await startSink(), undefined, PROCESSING);
  await sleep(2000);
  const pids = [daemon.pid, stock.child.pid!, processing.pid];
  const read = () => [...pids.map(cpuMillisOf), bytesWrittenBy(daemon.pid), Date.now()];
  const before = read();
  await writeSteadily(journal, rate);
  const [cpu, stockCpu, processingCpu, written, millis] = read().map((value, nth) => value - before[nth]!);
  const stored = journal.db.prepare("SELECT bytes FROM touba_trace_storage").pluck().get() as number;
  stock.child.kill();
  await Promise.allSettled([daemon.stop(), processing.stop(), stock.usage]);
  journal.close();
  return [
    rate.toLocaleString("en"),
    `${((100 * cpu!) / millis!).toFixed(2)}%`,
    `${(cpu! / stockCpu!).toFixed(2)}x`,
    ((60_000 * requests) / millis!).toFixed(0),
    (written! / stored).toFixed(2),
    `${(processingCpu! / cpu!).toFixed(2)}x`,
  ];
}

async function whileUndecided() {
  const journal = newJournal();
  const segments = [...freshRuns(5000)];
  journal.write(segments.map((segment) => ({ ...segment, events: segment.events.slice(0, -1) })));
  const daemon = await startDaemon(journal.path, await startSink(), undefined, PROCESSING);
  journal.close();
  return `${Math.round((await daemon.stop()).peakMib)} MiB at the peak`;
}

/** The log grows ten times a second. */
async function growingLog() {
  const path = join(mkdtempSync(join(SCRATCH, "log-")), "responses.jsonl");
  const lines = Array.from(generateResponses(SEED, 100_000), ({ body }) => `${JSON.stringify(body)}\n`);
  writeFileSync(path, "");
  let sentAt = 0;
  const daemon = await startDaemon(path, await startSink(() => (sentAt = performance.now())), undefined, []);
  const [began, before] = [performance.now(), cpuMillisOf(daemon.pid)];
  for (let nth = 0; nth < 100; nth++) {
    await sleep(began + 100 * nth - performance.now());
    appendFileSync(path, lines.slice(1000 * nth, 1000 * (nth + 1)).join(""));
  }
  const writtenAt = performance.now();
  await daemon.settled();
  const share = (100 * (cpuMillisOf(daemon.pid) - before)) / (sentAt - began);
  await daemon.stop();
  return `${share.toFixed(0)}% of a core, done ${formatMillis(sentAt - writtenAt)} after the last`;
}

async function behindBacklog() {
  const { journal: path } = makeWorkload(400_000, {}, { withFiles: false });
  const [begun, probed] = [{ at: 0 }, { at: 0 }];
  const url = await startSink(async (body) => {
    await sleep(body.length / BACKEND_BYTES_PER_MILLI);
    begun.at ||= performance.now();
    if (body.includes("newest-run")) probed.at ||= performance.now();
  });
  const { child, usage } = launch([COMMAND, "watch", path, "--endpoint", url, "--state-dir", newStateDir()]);
  while (!begun.at) await sleep(10);
  const journal = new Journal(path);
  journal.write(freshRuns(1, "newest-run"));
  const committedAt = performance.now();
  while (!probed.at) await sleep(10);
  journal.close();
  child.kill("SIGKILL");
  await usage.catch(() => undefined);
  return formatMillis(probed.at - committedAt);
}

async function amongNeighbours() {
  const root = mkdtempSync(join(SCRATCH, "fleet-"));
  const journals = Array.from({ length: 200 }, (_, nth) => newJournal(join(root, `project-${nth}`)));
  [...freshRuns(2000)].forEach((segment, nth) =>
    journals[nth % 200]!.write([{ ...segment, events: segment.events.slice(0, -1) }]),
  );
  const daemon = await startDaemon(root, await startSink(), undefined, []);
  journals[0]!.db.exec("BEGIN EXCLUSIVE");
  const application = new Database(join(root, "application.db")).exec("CREATE TABLE orders (id)");
  const writer = setInterval(() => application.exec("INSERT INTO orders VALUES (1)"), 1000);
  const [, share] = await idleCost(daemon.pid);
  clearInterval(writer);
  for (const each of [...journals, application]) each.close();
  await daemon.stop();
  return `${share} of a core`;
}

/** The worst case: each ending is a commit of its own. */
async function endingBranches() {
  const branches = Array.from({ length: 5000 }, (_, nth) => tool(`Tool${nth % 20}`, 1000 + nth));
  const [segment] = execute(strategy("Main", parallel(...branches)), { startMs: Date.now() });
  const { id, events } = segment!;
  const ends = events.flatMap(({ kind }, nth) => (kind === "parallel_branch_completed" ? [nth + 1] : []));
  const journal = newJournal();
  journal.write([{ ...segment!, events: events.slice(0, ends[0]) }]);
  const daemon = await startDaemon(journal.path, await startSink(), undefined, ["--flush-interval", "0s"]);
  const before = bytesWrittenBy(daemon.pid);
  for (let nth = 0; nth < 200; nth++, await sleep(200)) journal.append(id, events.slice(ends[nth], ends[nth + 1]));
  await sleep(2000);
  const written = bytesWrittenBy(daemon.pid) - before;
  await daemon.stop();
  journal.close();
  return `${(written / 2 ** 20).toFixed(1)} MiB written`;
}

export const live = {
  async live() {
    const heads = ["Commits a second", "Share of a core", "Beside the stock bridge", "Requests a minute"];
    printTable(
      "The cost of following one journal",
      [...heads, "Bytes written for each of the journal", "CPU with sampling, a preset and logs"],
      [await costRow(20), await costRow(500), await costRow(2000)],
    );
  },

  async crowded() {
    printTable(
      "Live runs in a crowd",
      ["Case", "Result"],
      [
        ["A new run behind a backlog, with a backend at 2 MB/s", await behindBacklog()],
        ["Idle: 200 journals and 2,000 open runs, a locked journal, a busy database", await amongNeighbours()],
        ["Ending 200 of a run's 5,000 open branches, each in a commit of its own", await endingBranches()],
        ["5,000 open runs, with sampling, a preset and logs", await whileUndecided()],
        ["A Pilotage log that grows by 10,000 responses a second, for 10 s", await growingLog()],
      ],
    );
  },
};
