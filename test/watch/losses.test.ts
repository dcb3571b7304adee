// Status tells the truth: what is known to be lost stays a problem, and each remedy works as it is printed.
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { JournalFile } from "../../src/formats/touba/journal/journal-file.js";
import { JournalQueries } from "../../src/formats/touba/journal/journal-queries.js";
import { RowScan } from "../../src/formats/touba/journal/row-scan.js";
import { identityOf } from "../../src/sources/file-entry.js";
import { startReceiver, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { partialSuccess } from "../support/receiver.js";
import { generateRuns } from "../support/standin/index.js";
import {
  begin,
  codesOf,
  expectRuns,
  logged,
  logOf,
  order,
  paste,
  Rig,
  runs,
  spanCount,
  tamper,
  textOf,
  upTo,
} from "./rig.js";

const messageOf = (status, code) => status.problems.find((problem) => problem.code === code).message;

test("rejected spans are a problem across restarts, until the printed command acknowledges them", async () => {
  const rig = await Rig.withRuns([order()]);
  rig.stateDir = join(rig.root, "it's a state");
  rig.backend.answer = (request) => partialSuccess(request, 5, "over quota");
  expect((await rig.once()).code).toBe(1);
  rig.backend.answer = undefined;
  const daemon = await rig.watch();
  await logged(daemon, "SpansRejected");
  for (const flags of [[], ["--wait"]])
    expect(await rig.run("status", ...flags)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/5 spans.*over quota/),
    });
  const status = await rig.status();
  expect(status.losses).toMatchObject([{ code: "SpansRejected", subject: "otlp", count: 5 }]);
  expect(await paste(messageOf(status, "SpansRejected"))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("5 spans"),
  });
  expect((await rig.run("status", "--wait")).code).toBe(0);
});

describe("segments that vanish", () => {
  /** Three runs come and are archived while no daemon runs. */
  async function archivedUnread() {
    const rig = await Rig.create();
    const [kept, archived] = [[order()], runs(3)];
    const journal = rig.journal(kept);
    await rig.once();
    const archive = join(rig.root, "archives", "1.sqlite");
    mkdirSync(join(rig.root, "archives"));
    journal.write(archived);
    journal.db.prepare("VACUUM INTO ?").run(archive);
    kept.push(order());
    journal.write(kept.slice(1));
    for (const { id } of archived) journal.db.prepare("DELETE FROM touba_trace_segments WHERE id = ?").run(id);
    return { rig, archive, all: [...kept, ...archived] };
  }

  test("are a problem until their archive is watched", async () => {
    const { rig, archive, all } = await archivedUnread();
    expect((await rig.once()).code).toBe(1);
    const daemon = await rig.watch();
    expect(messageOf(await rig.settled(), "SegmentsVanished")).toContain(`3 segments vanished from ${rig.path}`);
    expect((await rig.run("status", "--wait")).code).toBe(1);
    renameSync(archive, join(rig.folder, "1.sqlite"));
    expect(await rig.settled()).toMatchObject({ ok: true, losses: [] });
    await rig.finish(daemon, all);
  });

  test("are no loss when the archive is watched already", async () => {
    const { rig, archive, all } = await archivedUnread();
    rig.paths.unshift(archive);
    const result = await rig.once();
    expect([result.code, (await rig.status()).losses]).toEqual([0, []]);
    expect(result.stderr).not.toContain("vanished");
    expectRuns(rig.backend.spans, all);
  });

  /** As the daemon finds a journal whose three runs were archived, with one run before them and one after. */
  async function afterFirstRun() {
    const rig = await Rig.create();
    const journal = rig.journal([order()]);
    await rig.once();
    const remove = (segments) =>
      segments.forEach(({ id }) => journal.db.prepare("DELETE FROM touba_trace_segments WHERE id = ?").run(id));
    const copy = (name, folder = rig.folder) => journal.db.prepare("VACUUM INTO ?").run(join(folder, name));
    return { rig, journal, remove, copy };
  }

  test("are no loss when their archive was read before they were missed, whatever the clock says", async () => {
    const { rig, journal, remove, copy } = await afterFirstRun();
    const archived = [...generateRuns(5, 3, { startMs: Date.now() + 864e5, pauses: false })];
    journal.write([...archived, order()]);
    copy("1.sqlite", rig.root);
    remove(archived);
    rig.paths = [join(rig.root, "1.sqlite")];
    await rig.once();
    rig.paths.push(rig.folder);
    expect([(await rig.once()).code, (await rig.status()).losses]).toEqual([0, []]);
  });

  test("are no loss when two archives took them, of which only the later holds the next run", async () => {
    const { rig, journal, remove, copy } = await afterFirstRun();
    const [first, second] = [runs(2), runs(1)];
    journal.write([...first, ...second]);
    copy("1.sqlite", rig.root);
    remove(first);
    journal.write([order()]);
    copy("2.sqlite");
    remove(second);
    await rig.once();
    expect((await rig.status()).losses).toMatchObject([{ code: "SegmentsVanished", count: 2 }]);
    renameSync(join(rig.root, "1.sqlite"), join(rig.folder, "1.sqlite"));
    expect([(await rig.once()).code, (await rig.status()).losses]).toEqual([0, []]);
  });

  test.each(["an archive", "a file"])(
    "are no loss if one was half read, and %s has the rest at once",
    async (holder) => {
      const { rig, journal, remove, copy } = await afterFirstRun();
      const run = order();
      begin(journal, run, upTo(run, "Charge"));
      const daemon = await rig.watch();
      await rig.settled();
      // A frozen daemon then meets both changes in one poll. Our lock keeps it from being frozen with one of its own.
      journal.db.exec("BEGIN EXCLUSIVE");
      process.kill(daemon.pid, "SIGSTOP");
      await until(() => / T /.test(readFileSync(`/proc/${daemon.pid}/stat`, "utf8")));
      journal.db.exec("ROLLBACK");
      journal.append(run.id, run.events.slice(upTo(run, "Charge")));
      if (holder === "a file") writeFileSync(join(rig.folder, "run.json"), textOf(run));
      else copy("1.sqlite");
      remove([run]);
      process.kill(daemon.pid, "SIGCONT");
      expect(await rig.settled()).toMatchObject({ ok: true, losses: [] });
    },
  );

  test("are no loss if one was quarantined from its archive before it was missed", async () => {
    const { rig, journal, remove, copy } = await afterFirstRun();
    const run = order();
    begin(journal, run, upTo(run, "Charge"));
    const daemon = await rig.watch();
    await rig.settled();
    copy("1.sqlite", rig.root);
    const archive = rig.journal([], join(rig.root, "1.sqlite"));
    archive.append(run.id, run.events.slice(upTo(run, "Charge")));
    tamper(archive, run, 1);
    archive.close();
    renameSync(join(rig.root, "1.sqlite"), join(rig.folder, "1.sqlite"));
    await logged(daemon, "run_quarantined");
    remove([run]);
    expect(await rig.settled()).toMatchObject({ quarantined_runs: 1, losses: [] });
  });

  test("are no loss if one was open, was in no journal at a start, and turns up in the one that was moved", async () => {
    const { rig, journal } = await afterFirstRun();
    const run = order({ startMs: Date.now() });
    begin(journal, run, upTo(run, "Charge"));
    await rig.once();
    journal.close();
    renameSync(rig.path, join(rig.root, "moved.sqlite"));
    rig.journal([order()]);
    await rig.once(["--abandon-on-exit"]);
    expect((await rig.status()).losses).toMatchObject([{ code: "SegmentsVanished", count: 1 }]);
    renameSync(join(rig.root, "moved.sqlite"), join(rig.folder, "moved.sqlite"));
    expect([(await rig.once()).code, (await rig.status()).losses]).toEqual([0, []]);
  });

  test("are not looked for in a journal that took the path between a look and the first read", async () => {
    const { rig, journal } = await afterFirstRun();
    const file = new JournalFile(rig.path, identityOf(statSync(rig.path)));
    file.look();
    journal.close();
    renameSync(rig.path, join(rig.root, "moved.sqlite"));
    rig.journal([order()]);
    expect([file.open(0), file.hasMoved]).toEqual([undefined, true]);
  });

  test("are known by rows that an archive holds, if they were the end of a backlog", async () => {
    const { journal, remove } = await afterFirstRun();
    const queries = new JournalQueries(journal.db);
    const first = { rowid: 1, id: queries.idAt(1)! };
    const scan = new RowScan("journal", "file", { ...first, identity: "file" });
    scan.listNew(queries).advance();
    const backlog = runs(3);
    journal.write(backlog);
    scan.setAside(queries);
    remove(backlog);
    const { goneId, advance } = scan.listHistory(queries)!;
    expect(goneId).toBe(backlog[2].id);
    expect(advance().gaps).toEqual([{ journal: "journal", below: first, above: { rowid: 4, id: goneId } }]);
  });

  test("are not made good by an older archive, whose rows had the same rowids", async () => {
    const { rig, journal, remove, copy } = await afterFirstRun();
    const [older, lost] = [runs(3), runs(3)];
    journal.write(older);
    await rig.once();
    copy("old.sqlite", rig.root);
    remove(older);
    await rig.once();
    journal.write([...lost, order()]);
    remove(lost);
    renameSync(join(rig.root, "old.sqlite"), join(rig.folder, "old.sqlite"));
    await rig.once();
    expect((await rig.status()).losses).toMatchObject([{ code: "SegmentsVanished", count: 3 }]);
  });

  test("are not made good by another project's runs", async () => {
    const { rig } = await archivedUnread();
    writeJournal(join(rig.folder, "other.sqlite"), runs(5));
    await rig.once();
    expect((await rig.status()).losses).toMatchObject([{ code: "SegmentsVanished", count: 3 }]);
  });
});

test("a frozen daemon is not called healthy", async () => {
  const rig = await Rig.withRuns([order()]);
  const daemon = await rig.watch();
  await rig.settled();
  process.kill(daemon.pid, "SIGSTOP");
  onTestFinished(() => void process.kill(daemon.pid, "SIGCONT"));
  for (const result of await Promise.all([rig.run("status"), rig.run("status", "--wait")]))
    expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/^Not answering\.[^]*DaemonUnresponsive/) });
  process.kill(daemon.pid, "SIGCONT");
  expect((await rig.run("status")).code).toBe(0);
});

test("the remedies for parked spans and quarantined runs work as printed, with the daemon's config file", async () => {
  const rig = await Rig.create();
  const [good, bad] = [order(), order()];
  tamper(rig.journal([good, bad]), bad);
  rig.configure({ destinations: { main: { endpoint: rig.backend.url, headers: { "x-key": "k" } } } });
  rig.backend.answer = ({ spans }) => (spans.some(({ name }) => name === "skill Pay") ? { status: 400 } : undefined);
  await rig.once();
  const status = await rig.status();
  rig.backend.answer = ({ headers }) => (headers["x-key"] ? undefined : { status: 401 });
  expect((await paste(messageOf(status, "SpansParked"))).code).toBe(0);
  expect((await paste(messageOf(status, "RunsQuarantined"), 1)).code).toBe(0);
  expect(rig.backend.spans).toHaveLength(spanCount([good]) + 1);
  expect(codesOf(await rig.status())).toEqual(["NotRunning"]);
});

describe("replay --resend", () => {
  const hintOf = (result) => logOf(result).find(({ event }) => event === "runs_sent_elsewhere")?.message;

  test("is named by a daemon whose URL has changed, and sends what went elsewhere, once", async () => {
    const [before, after] = [runs(300), runs(2)];
    const rig = await Rig.withRuns(before);
    await rig.once();
    const moved = await startReceiver();
    rig.sending = ["--endpoint", moved.url];
    writeJournal(rig.path, after);
    const hint = hintOf(await rig.once());
    expect(hint).toContain(`300 retained traces went to ${rig.backend.url}`);
    expect((await paste(hint)).code).toBe(0);
    expect((await paste(hint)).code).toBe(0);
    expectRuns(moved.spans, [...before, ...after]);
    expect(hintOf(await rig.once())).toBeUndefined();
  });

  test("is not named for spans that the old URL refused, which go to the new one anyway", async () => {
    const segments = runs(3);
    const rig = await Rig.withRuns(segments);
    rig.backend.answer = () => ({ headers: { "content-type": "text/html" }, body: "<p>Sign in" });
    const daemon = await rig.watch(["--drain-timeout", "0s"]);
    await logged(daemon, "spans_deferred");
    expect(codesOf(await rig.status())).toEqual(["DeliveryRefused"]);
    await daemon.stop();
    const moved = await startReceiver();
    rig.sending = ["--endpoint", moved.url];
    expect(hintOf(await rig.once())).toBeUndefined();
    expectRuns(moved.spans, segments);
  });

  test("sends one destination the runs that ended since a time, through a running daemon", async () => {
    const [old, recent] = [runs(3), [order(), order()]];
    const rig = await Rig.withRuns([old[0], recent[0], old[1], recent[1], old[2]]);
    const other = await startReceiver();
    rig.configure({ destinations: { main: { endpoint: rig.backend.url }, other: { endpoint: other.url } } });
    await rig.watch();
    await rig.settled();
    rig.backend.requests.length = 0;
    for (const flags of [
      ["--since", "1h"],
      ["--destination", "main"],
      ["--destination", "mian", "--since", "1h"],
    ])
      expect((await rig.run("replay", "--resend", ...flags)).code).toBe(2);
    expect((await rig.run("replay", "--resend", "--destination", "main", "--since", "1h")).code).toBe(0);
    expectRuns(rig.backend.spans, recent);
    expectRuns(other.spans, [...old, ...recent]);
  });
});

test("with the export switched off, the daemon stays up and says so, and --wait does not clear an archive", async () => {
  const rig = await Rig.withRuns(runs(2));
  rig.sending = [];
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: rig.backend.url, OTEL_SDK_DISABLED: "true" };
  const daemon = await rig.watch(["--retention", "none"], { env });
  await logged(daemon, "switched_off");
  expect(await rig.run("status", "--wait")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("OTEL_SDK_DISABLED"),
  });
  expect(await rig.run("status")).toMatchObject({ code: 0, stdout: expect.stringContaining("OTEL_SDK_DISABLED=true") });
  await rig.finish(daemon, []);
});
