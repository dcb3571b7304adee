import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { MIGRATIONS } from "../../src/store/schema.js";
import { openStateFile } from "../../src/store/state-file.js";
import { until } from "../support/cli.js";
import { expectRuns, logged, Rig, runs } from "./rig.js";

async function withState(segments = runs(20)) {
  const rig = await Rig.withRuns(segments);
  await rig.once();
  return { rig, path: join(rig.stateDir, "state.sqlite") };
}

const alter = (sql) => (path) => new Database(path).exec(sql).close();

describe("a state file that cannot be used is named with the way out, and left byte for byte", () => {
  const DAMAGED = /is damaged .* left as it is\. Restore it/;
  test.each([
    ["text", (path) => writeFileSync(path, "not a database\n".repeat(100)), DAMAGED],
    ["one byte", (path) => truncateSync(path, 1), DAMAGED],
    ["cut short", (path) => truncateSync(path, 50_000), DAMAGED],
    ["overwritten in its middle", (path) => writeFileSync(path, readFileSync(path).fill(7, 30_000, 90_000)), DAMAGED],
    ["from a newer release", alter("PRAGMA user_version = 99"), /version 99, from a newer release.*Upgrade/],
    ["another program's", alter("PRAGMA application_id = 5"), /not a touba-otel state file/],
  ])("%s", async (_, spoil, message) => {
    const { rig, path } = await withState();
    spoil(path);
    const [before, requests] = [readFileSync(path), rig.backend.requests.length];
    const watch = await rig.once();
    expect(watch.code).toBe(2);
    expect(watch.stderr).toMatch(message);
    expect(watch.stderr).toContain(path);
    expect(watch.stderr).not.toMatch(/\n\s+at /);
    expect(rig.backend.requests).toHaveLength(requests);
    const [doctor, status] = await Promise.all([rig.run("doctor", ...rig.sending), rig.run("status")]);
    expect(doctor.stdout).toMatch(message);
    expect(status.stderr).toMatch(message);
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test("with one bit changed in its queued spans, which are then not sent", async () => {
    const rig = await Rig.withRuns(runs(20));
    rig.backend.answer = () => ({ status: 503 });
    const daemon = await rig.watch(["--drain-timeout", "0s"]);
    await logged(daemon, "delivery_retrying");
    await daemon.stop();
    const db = new Database(join(rig.stateDir, "state.sqlite"));
    const spans = db.prepare("SELECT spans FROM chunk_spans WHERE id = 0").pluck().get();
    spans[spans.length >> 1] ^= 1;
    db.prepare("UPDATE chunk_spans SET spans = ? WHERE id = 0").run(spans);
    db.close();
    rig.backend.answer = undefined;
    expect(await rig.once()).toMatchObject({ code: 2, stderr: expect.stringMatching(DAMAGED) });
    expect(rig.backend.spans).toEqual([]);
  });

  test("gone, while its write-ahead log is still there", async () => {
    const segments = runs(2);
    const rig = await Rig.withRuns(segments);
    const daemon = await rig.watch();
    await rig.receives(segments);
    await daemon.stop("SIGKILL");
    const path = join(rig.stateDir, "state.sqlite");
    rmSync(path);
    const before = readFileSync(`${path}-wal`);
    expect((await rig.once()).stderr).toMatch(DAMAGED);
    expect(readFileSync(`${path}-wal`).equals(before)).toBe(true);
  });
});

describe("migration", () => {
  const NEXT = [...MIGRATIONS, "ALTER TABLE runs ADD COLUMN note TEXT"];

  test("the daemon of a later release brings the state up to date, and keeps its progress", async () => {
    const { path } = await withState();
    expect(() => openStateFile(path, false, NEXT)).toThrow(/older release; start `touba-otel watch` once/);
    const db = openStateFile(path, true, NEXT);
    expect(db.pragma("user_version", { simple: true })).toBe(NEXT.length);
    expect(db.prepare("SELECT count(*) FROM runs WHERE finished AND note IS NULL").pluck().get()).toBe(20);
    db.close();
    expect(() => openStateFile(path, true)).toThrow(/newer release/);
  });

  test("one that fails half-way leaves the state to the old release", async () => {
    const segments = runs(3);
    const { rig, path } = await withState(segments);
    expect(() => openStateFile(path, true, [...MIGRATIONS, "DROP TABLE runs", "SELECT * FROM nowhere"])).toThrow(path);
    expect((await rig.once()).code).toBe(0);
    expectRuns(rig.backend.spans, segments);
  });
});

test("only its owner can read the state", async () => {
  const { rig, path } = await withState();
  expect([rig.stateDir, path].map((each) => statSync(each).mode & 0o777)).toEqual([0o700, 0o600]);
});

test("progress outlives retention", async () => {
  const segments = runs(3);
  const rig = await Rig.withRuns(segments);
  const daemon = await rig.watch(["--retention", "1s"]);
  await rig.receives(segments);
  await until(async () => (await rig.status()).store.newest_run_at === null);
  await daemon.stop();
  await rig.once();
  expectRuns(rig.backend.spans, segments);
});
