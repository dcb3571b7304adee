import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { DEFAULT_START_MS, generateRuns } from "../support/standin/index.js";
import { assertWellFormed } from "../support/trees.js";
import { begin, expectRuns, logged, logOf, order, Rig, runs, textOf, upTo } from "./rig.js";

const outcomes = (spans) =>
  Object.fromEntries(spans.map(({ name, attributes }) => [name, attributes["error.type"] ?? "ok"]));
const CRASHED_IN_CHARGE = {
  "execute_tool Reserve": "ok",
  "execute_tool Charge": "Incomplete",
  "skill Pay": "Incomplete",
  "invoke_workflow Order": "Incomplete",
};

const WOKEN = {
  "execute_tool Charge (late end)": "ok",
  "skill Pay (late end)": "ok",
  "execute_tool Ship": "ok",
  "invoke_workflow Order (late end)": "ok",
  "run outcome": "ok",
};

describe("each span is sent once", () => {
  test("as it ends, with several writers and across a restart", async () => {
    const rig = await Rig.create();
    const [a, b] = [order(), order()];
    const [one, two] = [rig.journal(), rig.journal()];
    const first = await rig.watch();
    begin(one, a, upTo(a, "Charge"));
    begin(two, b, upTo(b, "Ship"));
    await until(() => rig.backend.spans.length === 4);
    await first.stop();
    const second = await rig.watch();
    for (const event of a.events.slice(upTo(a, "Charge"))) one.append(a.id, [event]);
    two.append(b.id, b.events.slice(upTo(b, "Ship")));
    await rig.finish(second, [a, b]);
  });

  test("when an archive makes Touba use its rowids again", async () => {
    const rig = await Rig.create();
    const all = runs(4);
    const journal = rig.journal(all);
    const daemon = await rig.watch();
    for (const count of [4, 6, 1]) {
      await rig.receives(all);
      journal.archive(join(rig.root, `archive-${count}.sqlite`));
      const more = runs(count);
      journal.write(more);
      expect(journal.db.prepare("SELECT min(rowid) FROM touba_trace_segments").pluck().get()).toBe(1);
      all.push(...more);
    }
    await rig.receives(all);
    expect((await rig.settled()).counters.vanished_segments).toBe(0);
    await rig.finish(daemon, all);
  });

  test("when an archive does that in the middle of a scan", async () => {
    const rig = await Rig.create();
    const [backlog, late] = [runs(1200, { shape: "short" }), runs(5)];
    const journal = rig.journal(backlog);
    const { daemon } = await rig.embed({ threads: "1" });
    // The daemon shares this thread, so it has listed the first thousand segments and read only a few.
    while (!daemon.intake.bytesRead) await new Promise(setImmediate);
    journal.db.exec(
      "DELETE FROM touba_trace_segments WHERE rowid > 900; DELETE FROM touba_trace_events WHERE segment_id NOT IN (SELECT id FROM touba_trace_segments)",
    );
    journal.write([...late, ...backlog.slice(900)]);
    await rig.receives([...backlog, ...late]);
  });

  test("when the journal is renamed away with a last commit unread, and later put back", async () => {
    const rig = await Rig.create();
    rig.paths = [rig.path];
    const [read, last, fresh, restored] = [runs(2), runs(1), runs(2), runs(2)];
    const journal = rig.journal(read);
    const daemon = await rig.watch();
    await rig.receives(read);
    journal.write(last);
    renameSync(rig.path, join(rig.root, "old.sqlite"));
    writeJournal(rig.path, fresh);
    await rig.receives([...read, ...last, ...fresh]);
    await logged(daemon, "journal_moved");
    renameSync(join(rig.root, "old.sqlite"), rig.path);
    writeJournal(rig.path, restored);
    await rig.finish(daemon, [...read, ...last, ...fresh, ...restored]);
  });

  test("when an old copy is written over the journal", async () => {
    const rig = await Rig.create();
    const [old, later, after] = [runs(2), runs(3), runs(3)];
    const backup = join(rig.root, "backup");
    copyFileSync(writeJournal(rig.path, old), backup);
    writeJournal(rig.path, later);
    const daemon = await rig.watch();
    await rig.receives([...old, ...later]);
    copyFileSync(backup, rig.path);
    writeJournal(rig.path, after);
    await rig.receives([...old, ...later, ...after]);
    await rig.finish(daemon, [...old, ...later, ...after]);
  });

  test("when another journal with the same size and commit count is written over it", async () => {
    const rig = await Rig.create();
    const [a, b] = [order(), order()];
    writeJournal(rig.path, [a]);
    await rig.watch();
    await rig.settled();
    copyFileSync(writeJournal(join(rig.root, "other.sqlite"), [b]), rig.path);
    await rig.receives([a, b]);
  });

  test.each(["a", "z"])(
    "from overlapping archives named %s, whose frozen copies are not taken for crashes",
    async (name) => {
      const rig = await Rig.create();
      const [slow, first, second] = [order({ startMs: DEFAULT_START_MS }), runs(2), runs(2)];
      const journal = rig.journal(first);
      begin(journal, slow, upTo(slow, "Charge"));
      journal.archive(join(rig.folder, `${name}1.sqlite`));
      journal.append(slow.id, slow.events.slice(upTo(slow, "Charge"), upTo(slow, "Ship")));
      journal.write(second);
      journal.archive(join(rig.folder, `${name}2.sqlite`));
      journal.append(slow.id, slow.events.slice(upTo(slow, "Ship")));
      for (const _ of ["first start", "restart"]) expect((await rig.once()).code).toBe(0);
      expectRuns(rig.backend.spans, [slow, ...first, ...second]);
    },
  );

  test("from one journal under two names, a copy of it, and its runs' trace files", async () => {
    const rig = await Rig.create();
    const segments = [...generateRuns(5, 6), order({ runId: "run-1" }), order({ runId: "run-1", startMs: 1e12 })];
    writeJournal(rig.path, segments);
    symlinkSync(rig.folder, join(rig.root, "link"));
    copyFileSync(rig.path, join(rig.root, "copy.db"));
    mkdirSync(join(rig.root, "files"));
    for (const segment of segments) writeFileSync(join(rig.root, "files", `${segment.id}.json`), textOf(segment));
    rig.paths = [rig.path, ...["link", "copy.db", "files"].map((name) => join(rig.root, name))];
    expect((await rig.once()).code).toBe(0);
    expectRuns(rig.backend.spans, segments);
  });

  test.each(["old.sqlite", "old"])("from an archive %s that is met while it is being written", async (name) => {
    const rig = await Rig.create();
    const segments = runs(3);
    const whole = readFileSync(writeJournal(join(rig.root, "whole.sqlite"), segments));
    const path = join(rig.folder, name);
    // SQLite writes a large copy's first page last, and keeps a rollback file beside it meanwhile.
    writeFileSync(`${path}-journal`, "");
    writeFileSync(path, Buffer.from(whole).fill(0, 0, 4096));
    const daemon = await rig.watch();
    expect(await rig.settled()).toMatchObject({ quarantined_runs: 0 });
    writeFileSync(path, whole, { flag: "r+" });
    rmSync(`${path}-journal`);
    expect(await rig.settled()).toMatchObject({ ok: true });
    await rig.finish(daemon, segments);
  });

  test("through a backlog on several threads, the rest after it, and a long run that wakes them again", async () => {
    const [backlog, long] = [runs(400), runs(1, { shape: "long", events: 25_000 })];
    const rig = await Rig.withRuns(backlog);
    const daemon = await rig.watch(["--threads", "2", "--log-level", "debug"]);
    await logged(daemon, "rested");
    writeJournal(rig.path, long);
    await rig.receives([...backlog, ...long]);
    await rig.finish(daemon, [...backlog, ...long]);
  });

  test("by polling alone", async () => {
    const rig = await Rig.create();
    await rig.embed({}, { watchEvents: false });
    const all = [];
    const add = async (write) => {
      all.push(order());
      write(all.at(-1));
      await rig.receives(all);
    };
    await add((run) => writeJournal(rig.path, [run]));
    await add((run) => writeJournal(rig.path, [run]));
    await add((run) => renameSync(writeJournal(join(rig.root, "new.sqlite"), [run]), rig.path));
    await add((run) => writeJournal(join(rig.folder, "deep", "er", "traces.sqlite"), [run]));
    await add((run) => writeFileSync(join(rig.folder, "deep", "run.json"), textOf(run)));
  });
});

describe("a run that goes silent", () => {
  test("has its open spans sent as incomplete, and when it wakes their late ends, the rest and its outcome follow", async () => {
    const rig = await Rig.create();
    const run = order({ startMs: DEFAULT_START_MS });
    const journal = rig.journal();
    begin(journal, run, upTo(run, "Charge"));
    journal.open(order());
    const first = await rig.watch();
    expect((await rig.settled()).counters.abandoned_runs).toBe(1);
    expect(outcomes(rig.backend.spans)).toEqual(CRASHED_IN_CHARGE);
    assertWellFormed(rig.backend.spans);
    await first.stop();
    const second = await rig.watch();
    await rig.settled();
    journal.append(run.id, run.events.slice(upTo(run, "Charge")));
    await second.stop();
    expect(rig.backend.spans).toHaveLength(9);
    expect(outcomes(rig.backend.spans.slice(4))).toEqual(WOKEN);
    const nameOf = (id) => rig.backend.spans.find(({ spanId }) => spanId === id).name;
    for (const { name, parentSpanId } of rig.backend.spans.slice(4))
      expect(nameOf(parentSpanId)).toBe(/(.*) \(late end\)/.exec(name)?.[1] ?? "invoke_workflow Order");
  });

  test("is timed by our own clock once it has been met", async () => {
    const rig = await Rig.create();
    const run = order({ startMs: Date.now() + 86_400_000 });
    begin(rig.journal(), run, upTo(run, "Charge"));
    await rig.watch(["--abandon-after", "300ms"]);
    await until(() => rig.backend.spans.length === 4);
    expect(outcomes(rig.backend.spans)).toEqual(CRASHED_IN_CHARGE);
  });

  test("is not made to look alive by a shorter copy in an archive", async () => {
    const rig = await Rig.create();
    const run = order({ startMs: DEFAULT_START_MS });
    begin(rig.journal([], join(rig.folder, "archive.sqlite")), run, upTo(run, "Reserve"));
    begin(rig.journal(), run, upTo(run, "Charge"));
    await rig.once();
    expect(outcomes(rig.backend.spans)).toEqual(CRASHED_IN_CHARGE);
  });

  test("is not judged on a scan that waited long for room", async () => {
    const rig = await Rig.create();
    const [run, other] = [order({ startMs: Date.now() + 86_400_000 }), order()];
    const journal = rig.journal();
    begin(journal, run, upTo(run, "Charge"));
    // The journal's commit finds room, and the file's commit must wait for it.
    let [commits, isMended] = [0, false];
    const diskSpace = () => ({ free: commits++ && !isMended ? 0 : 1e12, total: 1e12 });
    const { daemon } = await rig.embed({ "abandon-after": "1s" }, { diskSpace });
    await until(() => commits);
    writeFileSync(join(rig.folder, "run.json"), textOf(other));
    await until(() => commits > 7);
    journal.append(run.id, run.events.slice(upTo(run, "Charge")));
    isMended = true;
    await rig.receives([run, other]);
    expect(daemon.health.counters.abandoned_runs).toBe(0);
  });

  test("keeps its newest open span through a reload of the mappings", async () => {
    const rig = await Rig.create();
    const run = order();
    const journal = rig.journal();
    writeFileSync(join(rig.root, "mappings.json"), "{}");
    const daemon = await rig.watch(["--abandon-on-exit", "--mappings", join(rig.root, "mappings.json")]);
    begin(journal, run, upTo(run, "Pay"));
    await rig.settled();
    journal.append(run.id, run.events.slice(upTo(run, "Pay"), upTo(run, "Charge")));
    await rig.settled();
    process.kill(daemon.pid, "SIGHUP");
    await logged(daemon, "reloaded");
    await daemon.stop();
    expect(outcomes(rig.backend.spans)).toEqual(CRASHED_IN_CHARGE);
  });
});

describe("rows that vanished unread are counted", () => {
  test("by the gap that they leave, even if the last row read went with them", async () => {
    const rig = await Rig.create();
    const journal = rig.journal(runs(2));
    await rig.once();
    journal.write(runs(3));
    begin(journal, order(), 1);
    journal.archive(join(rig.root, "archive.sqlite"));
    const reports = async () => logOf(await rig.once()).filter(({ event }) => event === "segments_vanished");
    expect(await reports()).toMatchObject([{ count: 3, source: rig.path }]);
    expect(await reports()).toEqual([]);
  });

  test("for a run that was open, whose spans still get their parents, and the rest from the archive", async () => {
    const rig = await Rig.create();
    const run = order();
    const journal = rig.journal();
    begin(journal, run, upTo(run, "Charge"));
    await rig.once();
    journal.append(run.id, run.events.slice(upTo(run, "Charge")));
    journal.archive(join(rig.root, "archive.sqlite"));
    await rig.once(["--abandon-on-exit"]);
    expect((await rig.status()).counters.vanished_segments).toBe(1);
    assertWellFormed(rig.backend.spans);
    rig.paths.push(join(rig.root, "archive.sqlite"));
    await rig.once();
    expect(outcomes(rig.backend.spans.slice(4))).toEqual(WOKEN);
  });

  test("but not those that were archived before the first start, or gaps in a journal that replaces another", async () => {
    const rig = await Rig.create();
    const withGaps = (path, count) => {
      const journal = rig.journal(runs(count), path);
      begin(journal, order(), 1);
      journal.archive(join(rig.root, `archive-${count}.sqlite`));
      return path;
    };
    withGaps(rig.path, 2);
    expect((await rig.once(["--abandon-on-exit"])).stderr).not.toContain("vanished");
    const next = withGaps(join(rig.root, "next.sqlite"), 6);
    rmSync(rig.path);
    renameSync(next, rig.path);
    expect((await rig.once()).stderr).not.toContain("vanished");
  });
});
