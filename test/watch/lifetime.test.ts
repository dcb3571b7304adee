import { readFileSync, rmSync, writeFileSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { StateClient } from "../../src/query/state-client.js";
import { until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { assertWellFormed } from "../support/trees.js";
import {
  afterMount,
  begin,
  blockWrites,
  codesOf,
  expectRuns,
  JUMPING_CLOCK,
  logged,
  logOf,
  order,
  Rig,
  runs,
  spanCount,
  upTo,
  works,
} from "./rig.js";

describe("SIGTERM", () => {
  test("finishes the request in flight even with no time to drain, so nothing is repeated", async () => {
    const segments = runs(3);
    const rig = await Rig.withRuns(segments);
    let answer;
    rig.backend.answer = () => new Promise((resolve) => (answer = resolve));
    const daemon = await rig.watch(["--drain-timeout", "0s"]);
    await until(() => answer);
    const exited = daemon.stop();
    await sleep(500);
    void daemon.stop();
    answer();
    expect((await exited).code).toBe(0);
    rig.backend.answer = undefined;
    await rig.once();
    expectRuns(rig.backend.spans, segments);
  });

  test("reads once more, and waits for a writer that is still committing", async () => {
    const rig = await Rig.create();
    const journal = rig.journal();
    const daemon = await rig.watch();
    await rig.settled();
    const last = runs(1);
    journal.db.exec("BEGIN EXCLUSIVE");
    journal.write(last);
    const exited = daemon.stop();
    await logged(daemon, "JournalBusy");
    journal.db.exec("COMMIT");
    expect((await exited).code).toBe(0);
    expectRuns(rig.backend.spans, last);
  });

  test("leaves open runs for the next start, unless --abandon-on-exit closes them", async () => {
    const rig = await Rig.create();
    const run = order();
    begin(rig.journal(), run, upTo(run, "Charge"));
    await (await rig.watch()).stop();
    expect(rig.backend.spans.map(({ name }) => name)).toEqual(["execute_tool Reserve"]);
    await (await rig.watch(["--abandon-on-exit"])).stop();
    assertWellFormed(rig.backend.spans);
    expect(rig.backend.spans.filter(({ attributes }) => attributes["error.type"] === "Incomplete")).toHaveLength(3);
  });

  test("a run that was closed at two exits shows its true outcome once it has ended", async () => {
    const rig = await Rig.create();
    const [run, journal] = [order(), rig.journal()];
    const serving = ["--listen", "127.0.0.1:0", "--retention", "7d"];
    const env = { TOUBA_OTEL_TOKEN: "test-token-4f1c9a7e2b" };
    const headers = { authorization: `Bearer ${env.TOUBA_OTEL_TOKEN}` };
    const statusIn = async ({ url }) => {
      await rig.settled();
      return (await fetch(`${url}/v1/runs/${rig.backend.spans[0].traceId}`, { headers })).json();
    };
    begin(journal, run, upTo(run, "Charge"));
    await rig.once(["--abandon-on-exit", "--retention", "7d"]);
    journal.append(run.id, run.events.slice(upTo(run, "Charge"), upTo(run, "Ship")));
    const awake = await rig.watch(["--abandon-on-exit", ...serving], { env });
    expect((await statusIn(awake)).outcome.status).toBe("running");
    await awake.stop();
    journal.append(run.id, run.events.slice(upTo(run, "Ship")));
    const { outcome, trace } = await statusIn(await rig.watch(serving, { env }));
    expect([outcome.status, trace.spans.map(({ error }) => error)]).toEqual(["success", Array(6).fill(null)]);
    const { spans } = rig.backend;
    expect([spans.length, new Set(spans.map(({ spanId }) => spanId)).size]).toEqual([10, 10]);
  });

  test("a second Ctrl-C ends the drain", async () => {
    const rig = await Rig.withRuns([order()]);
    rig.backend.answer = () => ({ status: 503 });
    const daemon = await rig.watch(["--drain-timeout", "1h"]);
    await logged(daemon, "delivery_retrying");
    const pressing = setInterval(() => void daemon.stop("SIGINT"), 200);
    const { stderr } = await daemon.exited.finally(() => clearInterval(pressing));
    expect(stderr).toContain("5 spans queued");
  });
});

test("SIGKILL repeats only the request in flight, and leaves no lock to clean up", async () => {
  const segments = runs(500);
  const rig = await Rig.withRuns(segments);
  rig.backend.answer = ({ index }) => (index === 1 ? daemon.stop("SIGKILL").then(() => undefined) : undefined);
  const daemon = rig.start();
  await daemon.exited;
  expect((await rig.once()).code).toBe(0);
  const [first, repeated, ...rest] = rig.backend.requests;
  expect(repeated.accepted).toBe(true);
  expectRuns(
    [first, ...rest].flatMap(({ spans }) => spans),
    segments,
  );
});

test("a second daemon is refused, and the first goes on", async () => {
  const rig = await Rig.create();
  const first = await rig.watch();
  const second = await rig.once();
  expect(second.code).toBe(2);
  expect(second.stderr).toContain(`already running with the state folder ${rig.stateDir}`);
  const segments = runs(2);
  writeJournal(rig.path, segments);
  await rig.finish(first, segments);
});

test("a jump of the clock gives up on no run, expires nothing and stops no delivery", async () => {
  const rig = await Rig.create();
  const [done, open] = [runs(2), order()];
  const journal = rig.journal(done);
  begin(journal, open, upTo(open, "Charge"));
  const daemon = await rig.watch([], { env: JUMPING_CLOCK });
  const { store } = await rig.settled();
  for (const jumps of [1, 2]) {
    process.kill(daemon.pid, "SIGUSR2");
    await until(() => logOf(daemon).some((line) => line.jumps === jumps));
    // Expiry is a chore of each second.
    await sleep(1200);
    expect(await rig.settled()).toMatchObject({
      ok: true,
      open_runs: 1,
      store: { newest_run_at: store.newest_run_at },
    });
  }
  journal.append(open.id, open.events.slice(upTo(open, "Charge")));
  await rig.receives([...done, open]);
});

describe("no room", () => {
  test("a nearly full disk: delivered runs go first, then reading waits", async () => {
    const [first, second] = [runs(3), runs(3)];
    const rig = await Rig.withRuns(first);
    const disk = { free: 1e12, total: 1e12 };
    const { daemon } = await rig.embed({}, { diskSpace: () => disk });
    await until(() => daemon.status().destinations[0].sent_spans === spanCount(first));
    expect(daemon.status().store.newest_run_at).not.toBeNull();
    disk.free = 1e6;
    writeJournal(rig.path, second);
    await until(() => codesOf(daemon.status()).includes("DiskFull"));
    expect(daemon.status()).toMatchObject({ store: { newest_run_at: null }, counters: { runs: 3 } });
    disk.free = 1e12;
    await rig.receives([...first, ...second]);
    expect(daemon.status().ok).toBe(true);
  });

  test("a disk that is really full", async ({ skip }) => {
    const smallDisk = (folder) => afterMount("-t", "tmpfs", "-o", "size=8m", "tmpfs", folder);
    skip(!works(smallDisk(tmpdir())), "this machine allows no mount namespace");
    const [first, second] = [runs(3), runs(30)];
    const rig = await Rig.withRuns(first);
    mkdirSync(rig.stateDir);
    const daemon = await rig.watch([], { under: smallDisk(rig.stateDir) });
    await logged(daemon, "caught_up");
    const filler = join(`/proc/${daemon.pid}/root`, rig.stateDir, "filler");
    expect(() => writeFileSync(filler, Buffer.alloc(9e6))).toThrow(/ENOSPC/);
    writeJournal(rig.path, second);
    await until(() => /DiskFull|StateUnwritable/.test(daemon.stderr));
    expectRuns(rig.backend.spans, first);
    rmSync(filler);
    await rig.receives([...first, ...second]);
    await rig.finish(daemon, [...first, ...second]);
  });

  test("writes that fail between an answer and its record repeat nothing", async ({ skip }) => {
    const [first, second] = [runs(3), runs(3)];
    const rig = await Rig.create();
    const daemon = await rig.watch();
    skip(!blockWrites(daemon.pid, false), "this machine has no prlimit");
    rig.backend.answer = ({ index }) => void (index === 0 && blockWrites(daemon.pid, true));
    writeJournal(rig.path, first);
    await logged(daemon, "delivery_retrying");
    writeJournal(rig.path, second);
    await logged(daemon, "StateUnwritable");
    blockWrites(daemon.pid, false);
    await rig.receives([...first, ...second]);
    await until(async () => (await rig.settled()).ok);
  });

  test("a store full of undelivered spans: reading waits, and nothing is lost", async () => {
    const segments = runs(900);
    const rig = await Rig.withRuns(segments);
    rig.backend.answer = () => ({ status: 503 });
    const daemon = await rig.watch(["--max-store-size", "1MiB"]);
    await logged(daemon, "StoreFull");
    expect((await rig.status()).store.bytes).toBeLessThan(1.5 * 2 ** 20);
    rig.backend.answer = undefined;
    await rig.finish(daemon, segments);
  });

  test("a store full of refused spans is freed by a replay", async () => {
    const [first, second] = [runs(130), runs(2)];
    const rig = await Rig.withRuns(first);
    rig.backend.answer = () => ({ status: 403 });
    const daemon = await rig.watch(["--max-store-size", "300KiB"]);
    await logged(daemon, "spans_deferred");
    writeJournal(rig.path, second);
    await logged(daemon, "StoreFull");
    rig.backend.answer = undefined;
    expect((await rig.run("replay", "--timeout", "30s")).code).toBe(0);
    await rig.receives([...first, ...second]);
  });

  test("status sees a full disk for itself, since a daemon could not store the news", async () => {
    const rig = await Rig.create();
    await rig.watch();
    await rig.settled();
    await StateClient.with(rig.stateDir, async (client) => {
      expect(codesOf(await client.status())).not.toContain("DiskFull");
      expect(codesOf(await client.status({ free: 0, total: 1e9 }))).toContain("DiskFull");
    });
  });

  test("--once gives up when there is no room", async () => {
    const rig = await Rig.withRuns(runs(1));
    const { ended } = await rig.embed(
      { once: true },
      { diskSpace: () => ({ free: 0, total: 1e9 }), giveUpMillis: 100 },
    );
    const { complete, status } = await ended;
    expect([complete, codesOf(status)]).toEqual([false, ["DiskFull"]]);
  });

  test("a state folder that is a file is named", async () => {
    const rig = await Rig.create();
    writeFileSync(rig.stateDir, "mine");
    const { code, stderr } = await rig.once();
    expect([code, readFileSync(rig.stateDir, "utf8")]).toEqual([2, "mine"]);
    expect(stderr).toMatch(/cannot use the state file .*Check --state-dir/);
  });
});
