// What the state keeps for ever of a segment, so that it is never sent again.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { KIB } from "../../src/limits.js";
import { Store } from "../../src/store/store.js";
import { until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { execute, generateRuns, strategy, tool } from "../support/standin/index.js";
import { assertWellFormed } from "../support/trees.js";
import { begin, expectRuns, order, Rig, textOf, upTo } from "./rig.js";

const NO_RETENTION = ["--retention", "none"];

function usedBytes(rig) {
  const store = Store.visit(rig.stateDir);
  const bytes = store.db.usedBytes;
  store.close();
  return bytes;
}

/** Puts the runs where no mark or bookmark speaks for them: in a journal under a new name, and in files. */
function copyElsewhere(rig, segments) {
  copyFileSync(rig.path, join(rig.folder, "copy.sqlite"));
  for (const segment of segments) writeFileSync(join(rig.folder, `${segment.id}.json`), textOf(segment));
}

test("finished segments take little room, none under the cap, and are not sent again after a restart", async () => {
  const many = Array.from({ length: 3000 }, (_, seed) => execute(strategy("Main", tool("Only")), { seed })[0]);
  const rig = await Rig.withRuns([]);
  await rig.once(NO_RETENTION);
  const emptyBytes = usedBytes(rig);
  writeJournal(rig.path, many);
  await rig.once(NO_RETENTION);
  const cap = emptyBytes + 64 * KIB;
  expect((usedBytes(rig) - emptyBytes) / many.length).toBeLessThan(60);
  expect(usedBytes(rig)).toBeGreaterThan(cap);

  // Progress alone is over this cap. If it counted, nothing would be read once one run waited for delivery.
  rig.backend.answer = () => ({ status: 503 });
  const daemon = await rig.watch([...NO_RETENTION, "--max-store-size", `${cap / KIB}KiB`, "--drain-timeout", "0s"]);
  const late = [order(), order()];
  for (const [nth, run] of late.entries()) {
    writeJournal(rig.path, [run]);
    await until(async () => (await rig.status()).destinations[0].queued_spans === 5 * (nth + 1));
  }
  await daemon.stop();

  rig.backend.answer = undefined;
  copyElsewhere(rig, many.slice(0, 20));
  expect((await rig.once(NO_RETENTION)).code).toBe(0);
  expectRuns(rig.backend.spans, [...many, ...late]);
});

// claims.test.ts says how 0.1.0 made the fixture. It delivered the runs of seed 1.
test.each([
  ["still retained", "UPDATE retained SET expires_at = 9e15; UPDATE chunks SET expires_at = 9e15"],
  ["no longer retained", "DELETE FROM retained"],
])("runs that a state of format 1 had delivered, %s, are not sent again", async (_, sql) => {
  const [delivered, fresh] = [[...generateRuns(1, 3, { failures: false, pauses: false })], order()];
  const rig = await Rig.withRuns([...delivered, fresh]);
  copyElsewhere(rig, delivered);
  const path = join(rig.stateDir, "state.sqlite");
  mkdirSync(rig.stateDir);
  writeFileSync(path, gunzipSync(readFileSync(new URL("shared-state.sqlite.gz", import.meta.url))));
  const db = new Database(path);
  expect(db.pragma("user_version", { simple: true })).toBe(1);
  db.exec(sql).close();
  await rig.once();
  const runIds = [...delivered, fresh].map(({ header }) => header.run.run_id);
  const ofThese = rig.backend.spans.filter(({ attributes }) => runIds.includes(attributes["touba.run.id"]));
  expectRuns(ofThese, [fresh]);
});

test.each([
  ["hide", false, true],
  ["show", true, false],
])("a restart in mid-run, under mappings that %s an open span, leaves none without its parent", async (_, ...hides) => {
  const rig = await Rig.create();
  const [run, journal, mappings] = [order(), rig.journal(), join(rig.root, "mappings.json")];
  writeFileSync(mappings, JSON.stringify({ refs: { skill: { level: "full" } } }));
  const [before, after] = hides.map((isHidden) => (isHidden ? ["--mappings", mappings] : []));
  // Charge has ended and is sent, while the skill around it is still open.
  const cut =
    upTo(run, "Charge") + run.events.slice(upTo(run, "Charge")).findIndex(({ kind }) => kind === "call_completed") + 1;
  begin(journal, run, cut);
  await rig.once(before);
  expect(rig.backend.spans.map(({ name }) => name)).toEqual(["execute_tool Reserve", "execute_tool Charge"]);
  journal.append(run.id, run.events.slice(cut));
  expect((await rig.once(after)).code).toBe(0);
  assertWellFormed(rig.backend.spans);
  expect(rig.backend.spans.filter(({ name }) => name.startsWith("execute_tool"))).toHaveLength(3);
  expect(rig.backend.spans.filter(({ status }) => status.code === "ERROR")).toEqual([]);
});
