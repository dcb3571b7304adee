import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { bytesOf } from "../../src/sources/bytes.js";
import { schemaOf } from "../../src/sources/sqlite-tables.js";
import { runCli, tempFolder } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { Rig, runs } from "./rig.js";

/** It mentions a journal's tables in every way but by having them. */
const LOOKALIKE = `CREATE TABLE chat (touba_trace_storage TEXT); INSERT INTO chat VALUES ('tabletouba_trace_segments');
  CREATE VIEW touba_trace_events AS SELECT 1; CREATE TABLE touba_trace_segments (a); DROP TABLE touba_trace_segments;`;

function application(path, sql) {
  const db = new Database(path).exec(sql);
  onTestFinished(() => void db.close());
  return db;
}

// A command that asked SQLite would wait for the lock, and then report a busy journal.
test("no command asks for the lock of a database that is no journal", async () => {
  const segments = runs(2);
  const rig = await Rig.withRuns(segments);
  const paths = ["interaction-sessions.sqlite", "chat", "app.db"].map((name) => join(rig.folder, name));
  for (const path of paths) application(path, `${LOOKALIKE} BEGIN EXCLUSIVE`);
  application(join(rig.folder, "lock.sqlite"), "BEGIN EXCLUSIVE");
  const results = await Promise.all([
    rig.once(),
    rig.run("doctor", rig.folder, "--out", "-"),
    ...["convert", "validate", "inspect"].map((command) => runCli([command, rig.folder])),
  ]);
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0, 0]);
  await rig.receives(segments);
  for (const command of ["convert", "audit"])
    expect((await runCli([command, paths[1]!])).stderr).toContain("not a Touba trace journal");
});

test("a watcher inside an application leaves the application's locks in place", async () => {
  const rig = await Rig.withRuns(runs(1));
  const paths = ["plain", "wal", "lock.sqlite"].map((name) => join(rig.folder, name));
  application(paths[0], "CREATE TABLE t (a); BEGIN IMMEDIATE");
  application(paths[1], "PRAGMA journal_mode = WAL; CREATE TABLE t (a); BEGIN IMMEDIATE");
  application(paths[2], "BEGIN EXCLUSIVE");
  const { ended } = await rig.embed({ once: true });
  await ended;
  const script = `new (require("better-sqlite3"))(process.argv[1], { timeout: 0 }).exec("BEGIN IMMEDIATE")`;
  for (const path of paths)
    expect(String(spawnSync(process.execPath, ["-e", script, path]).stderr), path).toContain("SQLITE_BUSY");
});

test("a journal is found under any name, also in a file that was empty or another database", async () => {
  const rig = await Rig.withRuns([]);
  const [empty, other, late] = ["new.sqlite", "triggers.sqlite", "new.sqlite2"].map((name) => join(rig.folder, name));
  writeFileSync(empty, "");
  new Database(other).exec("CREATE TABLE t (a)").close();
  new Database(late).exec("VACUUM").close();
  await rig.watch();
  expect(await rig.settled()).toMatchObject({ ok: true });
  const all = [empty, other, late].flatMap((path) => {
    const segments = runs(1);
    writeJournal(path, segments);
    return segments;
  });
  await rig.receives(all);
});

test.each([512, 4096, 65_536])("the tables that the bytes show are SQLite's, with pages of %d bytes", (size) => {
  const path = join(tempFolder(), "db");
  const tables = Array.from({ length: 300 }, (_, n) => `CREATE TABLE t${n} (a UNIQUE /* ${"x".repeat(7 * n)} */ , b);`);
  const db = application(path, `PRAGMA page_size = ${size}; BEGIN; ${tables.join("")} DROP TABLE t7; COMMIT`);
  const expected = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all();
  const bytes = readFileSync(path);
  expect(schemaOf(bytesOf(bytes))!.filter(Boolean).sort()).toEqual(expected.sort());
  expect(schemaOf(bytesOf(bytes.subarray(0, size)))).toBeUndefined();
});
