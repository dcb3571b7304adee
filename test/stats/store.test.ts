import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { execute } from "../support/standin/index.js";
import { ticket } from "../support/ticket.js";
import { begin, Rig, textOf } from "../watch/rig.js";
import { expectStats, GROUPINGS, wholeRuns } from "./truth.js";

async function expectStored(rig: Rig, runs, groupings = ["entry", "model"]) {
  for (const by of groupings) expectStats(JSON.parse((await rig.run("stats", "--json", "--by", by)).stdout), runs);
}

function inState<T>({ stateDir }: Rig, use: (db: Database.Database) => T): T {
  const db = new Database(join(stateDir, "state.sqlite"));
  try {
    return use(db);
  } finally {
    db.close();
  }
}

const countOf = (rig: Rig, table: string) =>
  inState(rig, (db) => db.prepare(`SELECT count(*) FROM ${table}`).pluck().get());

test("restarts in mid-run, copies, an archive and a resend count nothing twice", async () => {
  const [rig, runs] = [await Rig.create(), wholeRuns(40)];
  const [journal, flags] = [rig.journal(runs.flatMap((run) => run.slice(0, -1))), ["--abandon-after", "36500d"]];
  const lasts = runs.map((run) => run.at(-1)!);
  const halfOf = ({ events }) => events.length >> 1;
  for (const segment of lasts) begin(journal, segment, halfOf(segment));
  await rig.once(flags);
  await rig.once(flags);
  for (const segment of lasts) journal.append(segment.id, segment.events.slice(halfOf(segment)));
  await rig.once(flags);
  await expectStored(rig, runs, GROUPINGS);

  for (const [nth, segment] of runs.flat().entries())
    writeFileSync(join(rig.folder, `${nth}.trace.json`), textOf(segment));
  journal.archive(join(rig.folder, "archive.sqlite"));
  await rig.once(flags);
  const sent = rig.backend.spans.length;
  await rig.run("replay", "--resend", "--since", "2020-01-01T00:00:00Z");
  await rig.once(flags);
  expect(rig.backend.spans.length).toBe(2 * sent);
  await expectStored(rig, runs, GROUPINGS);
});

test("runs that are rolled up follow their resumes, and go when they expire", async () => {
  const paused = wholeRuns(60, {}, 0).filter((run) => run.length > 1);
  const short = wholeRuns(2600, { shape: "short" }, -1);
  const rig = await Rig.withRuns([...paused.map(([first]) => first), ...short.flat()]);
  await rig.once();
  expect(countOf(rig, "rollups")).toBe(1);
  await expectStored(rig, [...paused.map((run) => run.slice(0, 1)), ...short]);

  writeJournal(
    rig.path,
    paused.flatMap((run) => run.slice(1)),
  );
  await rig.once();
  await expectStored(rig, [...paused, ...short]);

  // More than half of the table's runs are evicted.
  inState(rig, (db) =>
    db.exec("UPDATE chunks SET expires_at = 1 WHERE id <= (SELECT chunk FROM parts WHERE run = 1200)"),
  );
  await rig.once();
  const retained = new Set(inState(rig, (db) => db.prepare("SELECT run_id FROM retained").pluck().all()));
  const left = [...paused.map((run) => run.slice(1)), ...short].filter(([first]) =>
    retained.has(first!.header.run.run_id),
  );
  expect(countOf(rig, "stale_runs")).toBeGreaterThan(1024);
  await expectStored(rig, left);

  inState(rig, (db) => db.exec("UPDATE chunks SET expires_at = 1"));
  const later = wholeRuns(3, {}, -2);
  await rig.once();
  for (const table of ["retained", "rollups", "rollup_parts", "stale_runs"]) expect(countOf(rig, table), table).toBe(0);
  writeJournal(rig.path, later.flat());
  await rig.once();
  await expectStored(rig, later);
});

test("the migration gives figures to the runs that 0.1.0 retained", async () => {
  // The fixture is the state that `watch --once --retention 36500d` of 0.1.0 left of these runs.
  const runs = wholeRuns(60, { hardCases: true }, 1);
  expect(runs.flat().length).toBeGreaterThan(runs.length);
  const rig = await Rig.create();
  mkdirSync(rig.stateDir);
  const fixture = readFileSync(new URL("format-1.sqlite.gz", import.meta.url));
  writeFileSync(join(rig.stateDir, "state.sqlite"), gunzipSync(fixture));
  await rig.once();
  await expectStored(rig, runs, GROUPINGS);
  writeJournal(rig.path, runs.flat());
  await rig.once();
  expect(rig.backend.spans).toEqual([]);
  await expectStored(rig, runs);
});

test.each(["B", "C", "D"] as const)(
  "runs of generation %s that share a counter id are told apart",
  async (generation) => {
    const runs = Array.from({ length: 12 }, (_, seed) => {
      const startMs = Date.UTC(2025, 5, 2) + seed * 600_000;
      const run = execute(ticket, { seed, startMs, generation, runId: "run-1", airDigest: `sha256:${"a".repeat(64)}` });
      return seed % 3 ? run : run.slice(0, 1);
    });
    const rig = await Rig.create();
    for (const [nth, segment] of runs.flat().entries())
      writeFileSync(join(rig.folder, `${nth}.trace.json`), textOf(segment));
    await rig.once();
    for (const from of [[rig.folder], ["--state-dir", rig.stateDir]]) {
      const stats = async (...flags: string[]) =>
        JSON.parse((await runCli(["stats", ...from, "--json", ...flags])).stdout);
      expectStats(await stats(), runs);
      expect((await stats("--status", "waiting")).total.count).toBe(4);
    }
  },
);
