import { appendFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { codesOf, expectRuns, logged, logOf, order, Rig, runs, textOf } from "./rig.js";

const HOUR = 3_600_000;

describe("files and folders", () => {
  test("are waited for when they do not exist yet, or no longer do", async () => {
    const rig = await Rig.create();
    const [folder, file, journal] = (rig.paths = ["a/traces", "run.json", "b/traces.sqlite"].map((name) =>
      join(rig.root, name),
    ));
    const daemon = await rig.watch();
    expect(codesOf(await rig.settled())).toEqual(["SourceMissing", "SourceMissing", "SourceMissing"]);
    const all = runs(4);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "one.json"), textOf(all[0]));
    writeFileSync(join(folder, "notes.txt"), "not a trace");
    writeFileSync(file, textOf(all[1]));
    writeJournal(journal, [all[2]]);
    await rig.receives(all.slice(0, 3));
    rmSync(folder, { recursive: true });
    await rig.settled();
    mkdirSync(folder);
    writeFileSync(join(folder, "one.json"), textOf(all[3]));
    await rig.receives(all);
    expect(await rig.settled()).toMatchObject({ ok: true });
    await rig.finish(daemon, all);
  });

  test("a half-written file is waited for, and one that is renamed or replaced sends nothing twice", async () => {
    const rig = await Rig.create();
    const [a, b] = runs(2);
    const path = join(rig.folder, "run.json");
    writeFileSync(path, textOf(a).slice(0, 900));
    const daemon = await rig.watch();
    expect(await rig.settled()).toMatchObject({ ok: true, counters: { runs: 0 } });
    appendFileSync(path, textOf(a).slice(900));
    await rig.receives([a]);
    renameSync(path, join(rig.folder, "kept.json"));
    writeFileSync(path, textOf(b));
    await rig.finish(daemon, [a, b]);
  });

  test.each([0, 1])("a file cut short after %i whole traces is quarantined only until it is whole", async (whole) => {
    const rig = await Rig.create();
    const segments = runs(whole + 1);
    const text = segments.map((segment) => `${textOf(segment)}\n`).join("");
    const path = join(rig.folder, "runs.jsonl");
    writeFileSync(path, text.slice(0, -200));
    const daemon = await rig.watch(["--abandon-after", "100ms"]);
    await logged(daemon, "JsonIncomplete");
    appendFileSync(path, text.slice(-200));
    expect(await rig.settled()).toMatchObject({ ok: true, quarantined_runs: 0 });
    expectRuns(
      rig.backend.spans.filter(({ name }) => name !== "quarantined run"),
      segments,
    );
  });

  test("the daemon's own output and state are not read back from a watched folder", async () => {
    const rig = await Rig.create();
    rig.paths = [rig.root];
    const daemon = await rig.watch(["--out", join(rig.root, "spans.jsonl")]);
    const segments = runs(2);
    writeJournal(rig.path, segments);
    await rig.receives(segments);
    expect(await rig.settled()).toMatchObject({ ok: true, journals: [{ path: rig.path }] });
    await rig.finish(daemon, segments);
  });
});

describe("history", () => {
  test("is announced at the first start only, within --since", async () => {
    const rig = await Rig.create();
    const recent = order();
    writeJournal(rig.path, [...runs(3), recent]);
    const history = async () => logOf(await rig.once(["--since", "1h"])).filter(({ event }) => event === "history");
    expect(await history()).toMatchObject([{ segments: 1, events: recent.events.length }]);
    expect(await history()).toEqual([]);
    expectRuns(rig.backend.spans, [recent]);
  });

  test("a relative --since does not move with a restart, so a time when we were down is not skipped", async () => {
    const rig = await Rig.create();
    await rig.once(["--since", "1s"]);
    const whileDown = order();
    writeJournal(rig.path, [whileDown, order({ startMs: Date.now() - HOUR })]);
    await until(() => Date.now() > whileDown.tree.end + 1000);
    await rig.once(["--since", "1s"]);
    expectRuns(rig.backend.spans, [whileDown]);
  });

  test("a wider --since sends what was left out, from journals and from files", async () => {
    const rig = await Rig.create();
    const [recent, inJournal, inFile] = [0, 3, 4].map((hours) => order({ startMs: Date.now() - hours * HOUR }));
    writeJournal(rig.path, [inJournal, recent]);
    writeFileSync(join(rig.folder, "run.json"), textOf(inFile));
    await rig.once(["--since", "1h"]);
    expectRuns(rig.backend.spans, [recent]);
    await rig.once();
    expectRuns(rig.backend.spans, [recent, inJournal, inFile]);
  });
});
