import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { DEFAULT_START_MS } from "../support/standin/index.js";
import { assertWellFormed } from "../support/trees.js";
import { begin, codesOf, expectRuns, order, Rig, runs, upTo } from "./rig.js";

/** Each lasts to the end of the test, so whatever waited for it would never arrive. */
const TROUBLES = {
  JournalBusy: (rig, path) => rig.journal(runs(1), path).db.exec("BEGIN EXCLUSIVE"),
  TraceStorageCorrupt: (_, path) => writeFileSync(path, readFileSync(writeJournal(path, runs(1))).subarray(0, 5000)),
  JournalInWalMode: (_, path) => writeFileSync(path, readFileSync(writeJournal(path, runs(1))).fill(2, 18, 20)),
};

test.each(Object.keys(TROUBLES))("beside a journal with %s, the others go on as if alone", async (code) => {
  const rig = await Rig.create();
  // Its name puts it first.
  TROUBLES[code](rig, join(rig.folder, "a", "traces.sqlite"));
  const [crashed, live] = [order({ startMs: DEFAULT_START_MS }), order()];
  const journal = rig.journal();
  begin(journal, crashed, upTo(crashed, "Charge"));
  begin(journal, live, upTo(live, "Charge"));
  const { daemon, log } = await rig.embed();
  const spansOf = ({ header }) =>
    rig.backend.spans.filter(({ attributes }) => attributes["touba.run.id"] === header.run.run_id);

  await until(() => spansOf(crashed).length === 4 && log.some((entry) => entry.code === code));
  assertWellFormed(spansOf(crashed));
  expect(spansOf(crashed).filter(({ attributes }) => attributes["error.type"] === "Incomplete")).toHaveLength(3);
  expect(codesOf(await rig.status())).toEqual([code]);

  // The live run is read on from where it was, not again from its start.
  const before = daemon.intake.bytesRead;
  const rest = live.events.slice(upTo(live, "Charge"));
  journal.append(live.id, rest);
  await until(() => spansOf(live).length === 5);
  expectRuns(spansOf(live), [live]);
  expect(daemon.intake.bytesRead - before).toBeLessThan(1.1 * JSON.stringify(rest).length);
});
