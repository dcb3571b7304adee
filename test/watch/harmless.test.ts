import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import {
  afterMount,
  begin,
  BOUND_BY_MODES,
  codesOf,
  expectRuns,
  logged,
  logOf,
  order,
  Rig,
  runs,
  snapshotOf,
  upTo,
  works,
} from "./rig.js";

/** Leaves a rollback file behind: the cache is too small for the transaction, so its pages have reached the journal. */
function crashInCommit(path) {
  const script = `const db = new (require("better-sqlite3"))(process.argv[1]);
    db.exec("PRAGMA cache_size = 1; BEGIN; CREATE TABLE spill AS SELECT randomblob(500000)");
    process.kill(process.pid, "SIGKILL");`;
  spawnSync(process.execPath, ["-e", script, path]);
  expect(existsSync(`${path}-journal`)).toBe(true);
}

describe("Touba is never held up", () => {
  test.each([
    ["a backlog", {}, undefined],
    ["an outage that fills the store", { "max-store-size": "1MiB", "drain-timeout": "0s" }, { status: 503 }],
  ])("no lock is held between reads during %s", async (_, flags, answer) => {
    const rig = await Rig.create();
    rig.backend.answer = () => answer;
    const backlog = [...runs(1, { shape: "long", events: 6000 }), ...runs(400)];
    const { db } = rig.journal(backlog);
    db.pragma("busy_timeout = 0");
    const { daemon } = await rig.embed({ level: "full", threads: "1", ...flags });
    // The daemon shares this thread, so each turn lies between two of its reads. With no patience, a lock would throw.
    let turnsInBacklog = 0;
    const isThrough = () => daemon.health.problems.has("store") || daemon.health.counters.runs === backlog.length;
    do {
      await new Promise(setImmediate);
      db.exec("BEGIN EXCLUSIVE; ROLLBACK");
      if (daemon.intake.bytesRead) turnsInBacklog++;
    } while (!isThrough());
    expect(turnsInBacklog).toBeGreaterThan(5);
    expect(daemon.health.problems.has("store")).toBe(answer !== undefined);
  });

  test("nothing in the journal's folder changes, and its other databases are left alone", async () => {
    const rig = await Rig.create();
    const segments = runs(5);
    writeJournal(rig.path, segments);
    new Database(join(rig.folder, "approval-checkpoints.sqlite")).exec("CREATE TABLE t (a)").close();
    new Database(join(rig.folder, "cache.db")).exec("PRAGMA journal_mode = WAL; CREATE TABLE t (a)").close();
    const before = snapshotOf(rig.folder);
    const daemon = await rig.watch();
    expect(await rig.settled()).toMatchObject({ ok: true });
    await rig.run("doctor", rig.folder, ...rig.sending);
    await rig.finish(daemon, segments);
    expect(snapshotOf(rig.folder)).toEqual(before);
  });

  test("a read-only mount is followed, and a hot rollback file on it is named", async ({ skip }) => {
    const readOnly = (folder) => afterMount("--bind", "-o", "ro", folder, folder);
    skip(!works(readOnly(tmpdir())), "this machine allows no mount namespace");
    const rig = await Rig.create();
    const [first, second] = [runs(3), runs(3)];
    writeJournal(rig.path, first);
    const daemon = await rig.watch([], { under: readOnly(rig.folder) });
    expect(readFileSync(`/proc/${daemon.pid}/mountinfo`, "utf8")).toContain(`${rig.folder} ro`);
    await rig.receives(first);
    crashInCommit(rig.path);
    await logged(daemon, "JournalHot");
    writeJournal(rig.path, second);
    await rig.receives([...first, ...second]);
  });
});

describe("a journal that cannot be read is named with its remedy, and picked up once mended", () => {
  const troubles = {
    JournalEmpty: [/Start a run/, (path) => writeFileSync(path, "", { mode: 0o600 })],
    JournalHot: [/Do not delete the -journal file/, (path) => crashInCommit(writeJournal(path, []))],
    JournalInWalMode: [
      /switches it back/,
      (path) => new Database(writeJournal(path, [])).exec("PRAGMA journal_mode = WAL").close(),
    ],
  };
  test.each(Object.keys(troubles))("%s", async (code) => {
    const [remedy, cause] = troubles[code];
    const rig = await Rig.create();
    cause(rig.path);
    const before = snapshotOf(rig.folder);
    const daemon = await rig.watch();
    const { message } = await logged(daemon, code);
    expect(message).toMatch(remedy);
    expect(message).toContain(rig.path);
    expect(codesOf(await rig.settled())).toEqual([code]);
    expect(snapshotOf(rig.folder)).toEqual(before);
    const segments = runs(2);
    writeJournal(rig.path, segments);
    await rig.receives(segments);
    await logged(daemon, "recovered");
  });

  test("JournalBusy, while the other journals go on and `status --wait` does not return", async () => {
    const rig = await Rig.create();
    const [locked, other] = [runs(2), runs(2)];
    const { db } = rig.journal(locked);
    db.exec("BEGIN EXCLUSIVE");
    writeJournal(join(rig.folder, "z.sqlite"), other);
    const daemon = await rig.watch();
    expect((await logged(daemon, "JournalBusy")).message).toMatch(/stuck writer/);
    await rig.receives(other);
    expect((await rig.run("status", "--wait", "--timeout", "300ms")).code).toBe(1);
    db.exec("ROLLBACK");
    await rig.receives([...locked, ...other]);
  });

  test("JournalDenied", async ({ skip }) => {
    skip(!works(BOUND_BY_MODES), "root cannot give up its right to read everything on this machine");
    const rig = await Rig.create();
    const segments = runs(2);
    chmodSync(writeJournal(rig.path, segments), 0);
    const daemon = await rig.watch([], { under: BOUND_BY_MODES });
    expect((await logged(daemon, "JournalDenied")).message).toMatch(/as the user that runs Touba/);
    chmodSync(rig.path, 0o600);
    await rig.receives(segments);
  });

  test("TraceStorageCorrupt, during which its silent run is not given up on", async () => {
    const rig = await Rig.create();
    const run = order();
    const journal = rig.journal();
    begin(journal, run, upTo(run, "Ship"));
    expect((await rig.once()).code).toBe(0);
    journal.append(run.id, run.events.slice(upTo(run, "Ship")));
    const whole = readFileSync(rig.path);
    writeFileSync(rig.path, whole.subarray(0, 5000));
    const daemon = await rig.watch(["--abandon-after", "0s"]);
    await logged(daemon, "TraceStorageCorrupt");
    expect(await rig.settled()).toMatchObject({ open_runs: 1, quarantined_runs: 0 });
    writeFileSync(rig.path, whole);
    await rig.receives([run]);
  });

  test("a journal whose header is destroyed is not passed over as some other file", async () => {
    const rig = await Rig.withRuns([]);
    writeFileSync(rig.path, Buffer.alloc(200, 0xee), { flag: "r+" });
    const result = await rig.once();
    expect(result.code).toBe(1);
    await logged(result, "TraceStorageCorrupt");
  });

  test("a journal that is switched to WAL while it is followed gets no file beside it", async () => {
    const rig = await Rig.create();
    const segments = runs(1);
    writeJournal(rig.path, segments);
    const daemon = await rig.watch();
    await rig.receives(segments);
    // Held still, so that it cannot be between its look at the header and its read.
    await rig.settled();
    process.kill(daemon.pid, "SIGSTOP");
    const bytes = readFileSync(rig.path);
    writeFileSync(rig.path, bytes.fill(2, 18, 20), { flag: "r+" });
    process.kill(daemon.pid, "SIGCONT");
    await logged(daemon, "JournalInWalMode");
    expect(readdirSync(rig.folder)).toEqual(["traces.sqlite"]);
  });

  test("--once waits for a busy journal, and exits 1 for one that stays unreadable", async () => {
    const rig = await Rig.create();
    const segments = runs(2);
    const { db } = rig.journal(segments);
    db.exec("BEGIN EXCLUSIVE");
    const waiting = rig.start(["--once"]);
    await until(() => logOf(waiting).some(({ code }) => code === "JournalBusy"));
    db.exec("ROLLBACK");
    expect((await waiting.exited).code).toBe(0);
    expectRuns(rig.backend.spans, segments);
    crashInCommit(rig.path);
    expect((await rig.once()).code).toBe(1);
  });
});
