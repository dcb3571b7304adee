// Statistics: from a journal beside `validate`, and from a store of a million runs.
import { join } from "node:path";
import Database from "better-sqlite3";
import { startDaemon, TOKEN } from "./daemon.js";
import { cli, compare, formatMillis, median, newStateDir, printTable, ROUNDS, startSink } from "./measure.js";
import { makeWorkload } from "./workloads.js";

const RUNS = Number(process.env.RUNS ?? 1_000_000);
const VERSIONS = 20;
const DAY = 86_400_000;

/**
 * A journal of a million runs would fill 80 GB. So the rows of the runs that a daemon has stored are copied, under new ids
 * and spread over a week and some versions. Their spans are not, since no question reads them. Returns the segments.
 */
function multiply(stateDir: string): number {
  const db = new Database(join(stateDir, "state.sqlite"));
  const [last, runs] = db.prepare("SELECT max(id), sum(run_key IS NULL) FROM retained").raw().get() as number[];
  const copies = Math.ceil(RUNS / runs!);
  db.exec(`PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; BEGIN;
    CREATE TEMP TABLE originals AS SELECT * FROM retained ORDER BY id;
    CREATE TEMP TABLE copies AS WITH RECURSIVE each (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM each WHERE n + 1 < ${copies})
      SELECT n, n * ${last} AS shift, 'sha256:' || printf('%02d', n * ${VERSIONS} / ${copies}) || hex(zeroblob(31)) AS version FROM each;
    DELETE FROM retained; DELETE FROM rollups; DELETE FROM rollup_parts; DELETE FROM stale_runs; UPDATE rolled_up SET below = 0;
    INSERT INTO runs (id, trace_id, fingerprint, level, closed_before, opened_before, finished, has_outcome, last_event_at)
      SELECT shift + id, lower(hex(randomblob(16))), 0, 'summary', 1, 0, 1, 1, 0 FROM copies CROSS JOIN originals WHERE n;
    INSERT INTO retained SELECT shift + id, substr(run_id, 1, 34) || printf('%06d', n), format, entry, status, reason, error,
        ${Date.now() - 7 * DAY} + (shift + id) * ${7 * DAY} / ${copies * last!} AS start,
        ${Date.now() - 7 * DAY} + (shift + id) * ${7 * DAY} / ${copies * last!} + ended_at - started_at,
        span_count, agents, tools, expires_at, shift + run_key, is_resumed, json_set(figures, '$[0]', version)
      FROM copies CROSS JOIN originals;
    COMMIT`);
  db.close();
  return copies * last!;
}

async function timeOf(ask: () => Promise<unknown>): Promise<string> {
  const millis = [];
  for (let round = 0; round < 2 * ROUNDS + 1; round++) {
    const began = performance.now();
    await ask();
    millis.push(performance.now() - began);
  }
  return formatMillis(median(millis));
}

async function fromStore() {
  const { journal } = makeWorkload(Infinity, {}, { withFiles: false, maxSegments: 2500 });
  const [url, stateDir] = [await startSink(), newStateDir()];
  const store = cli([
    "watch",
    journal,
    "--once",
    "--endpoint",
    url,
    "--state-dir",
    stateDir,
    "--max-store-size",
    "8GiB",
  ]);
  await store();
  const segments = multiply(stateDir);
  const { cpuMillis } = await store();
  const daemon = await startDaemon(journal, url, stateDir, ["--max-store-size", "8GiB"]);
  const get = async (path: string) => {
    const response = await fetch(`${daemon.api}/v1/${path}`, { headers: { authorization: `Bearer ${TOKEN}` } });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json() as Promise<any>;
  };
  const { total, runs } = await get("search?limit=1");
  const questions = [
    ...["entry", "agent", "tool", "model", "version"].map((by) => [`stats?by=${by}`, `--by ${by}`]),
    ["stats?by=tool&last=3d&status=error", "--by tool --since 3d --status error"],
    [`stats?by=model&tool=${(await get("names")).tool[0]}&min_cost=0.001`],
    ["stats?by=model&last=5d&agent=Triage&failed_call=ChargeCard&status=error"],
    ["stats?by=tool&compare=18,19", "--by tool --compare 18 19"],
    ...["search", "search?sort=cost", "search?sort=model", `search?id=${runs[0].run_id.slice(8, 20)}`].map((path) => [
      path,
    ]),
    ...["overview", "overview?last=24h", "names", "changes"].map((path) => [path]),
  ];
  const rows = [];
  for (const [path, flags] of questions) {
    const command = flags && cli(["stats", "--state-dir", stateDir, ...flags.split(" ")]);
    rows.push([`\`/v1/${path}\``, await timeOf(() => get(path!)), command ? await timeOf(command) : ""]);
  }
  const { peakMib } = await daemon.stop();
  printTable(`A store of ${total} runs in ${segments} segments`, ["Question", "API", "`stats`, with its start"], rows);
  console.log(`\nRolling up took ${((1000 * cpuMillis) / segments).toFixed(1)} µs of CPU a segment.`);
  console.log(`The daemon that answered peaked at ${Math.round(peakMib)} MiB.`);
}

export const stats = {
  async stats() {
    const { journal, events } = makeWorkload(400_000, {}, { withFiles: false });
    await compare(`Statistics from a journal of ${events} events`, {
      validate: cli(["validate", journal]),
      "stats --by tool": cli(["stats", journal, "--by", "tool"]),
    });
  },
  "stats-store": fromStore,
};
