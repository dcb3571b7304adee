// Every front takes the one ingest path, or for `audit` the same rules, and so must say the same of the same input.
import { join } from "node:path";
import { expect, test } from "vitest";
import { validate } from "../../src/index.js";
import { runCli } from "../support/cli.js";
import { folderWith, lineOf, runsOf, treesIn, withBadTime } from "../support/conversions.js";
import { Journal, writeJournal } from "../support/journal.js";
import { execute, generateRuns, strategy, tool } from "../support/standin/index.js";
import { assertTrees } from "../support/trees.js";
import { byAudit, byConvert, byLibrary, byLibraryValidate, byPost, byValidate, byWatch } from "./fronts.js";

const SOUND = [...generateRuns(11, 8)];
const [PAUSE, RESUME] = execute(strategy("Main", tool("Before"), { do: "approve", pauseMs: 5000 }, tool("After")), {
  seed: 12,
});
const [VICTIM] = runsOf(13, 1);
const VICTIM_ID = VICTIM.header.run.run_id;

const BROKEN = withBadTime(VICTIM);
const BROKEN_VERDICT = `${VICTIM_ID} TraceTimestampInvalid $.events[${VICTIM.events.length - 2}].observed_at`;

const filesOf = (segments) => Object.fromEntries(segments.map((segment, nth) => [`${nth}.json`, lineOf(segment)]));
const journalOf = (segments) => writeJournal(join(folderWith({}), "traces.sqlite"), segments);
const linesOf = (segments) => join(folderWith({ "runs.jsonl": segments.map(lineOf).join("") }), "runs.jsonl");

/** `bodies` hold the same runs as `path`. Damage to a journal's rows has no such form. */
async function expectAgreement(path, { sound, verdicts = [], bodies }) {
  const [converted, watched, exported, posted, validated, checked, audited] = await Promise.all([
    byConvert(path),
    byWatch(path),
    byLibrary(path),
    bodies && byPost(bodies),
    byValidate(path),
    byLibraryValidate(path),
    byAudit(path),
  ]);
  const verdict = { isValid: !verdicts.length, verdicts };
  const { spans } = converted;
  assertTrees(spans, treesIn(sound));
  for (const [front, result] of Object.entries({ converted, watched, exported, ...(bodies && { posted }) }))
    expect(result, front).toEqual({ ...verdict, spans });
  for (const [front, result] of Object.entries({ validated, checked }))
    expect(result, front).toEqual({ ...verdict, spanCount: spans.length });
  expect(audited).toEqual(verdict);
  return spans;
}

const FORMS = {
  "a journal": journalOf,
  "a file of lines": linesOf,
  "a folder of files": (segments) => folderWith(filesOf(segments)),
  "a folder with a journal, files, and runs that are in both": (segments) => {
    const folder = folderWith(filesOf(segments.slice(2)));
    writeJournal(join(folder, "deep", "traces.sqlite"), segments.slice(0, 4));
    return folder;
  },
};

test.each(Object.keys(FORMS))("sound runs in %s", async (form) => {
  await expectAgreement(FORMS[form](SOUND), { sound: SOUND, bodies: SOUND.map(lineOf) });
});

test.each(Object.keys(FORMS))("a run that breaks a rule, among sound ones in %s", async (form) => {
  const all = SOUND.toSpliced(5, 0, BROKEN);
  await expectAgreement(FORMS[form](all), { sound: SOUND, verdicts: [BROKEN_VERDICT], bodies: all.map(lineOf) });
});

test.each([
  ["whose `kind` column was changed", "UPDATE touba_trace_events SET kind = 'call_completed'"],
  ["that differs from its digest", "UPDATE touba_trace_events SET body = body || ' '"],
  ["that is missing", "DELETE FROM touba_trace_events"],
])("a journal with a row %s", async (_, damage) => {
  const journal = new Journal(journalOf(SOUND.toSpliced(5, 0, VICTIM)));
  journal.db.prepare(`${damage} WHERE segment_id = ? AND sequence_index = 1`).run(VICTIM.id);
  journal.close();
  await expectAgreement(journal.path, { sound: SOUND, verdicts: [`${VICTIM_ID} TraceStorageCorrupt $.events[1]`] });
});

test("a resume whose file sorts before its pause's is linked to it", async () => {
  const spans = await expectAgreement(folderWith(filesOf([RESUME, PAUSE])), {
    sound: [PAUSE, RESUME],
    bodies: [lineOf(RESUME) + lineOf(PAUSE)],
  });
  const [paused, resumed] = spans.filter((span) => !span.parentSpanId).toSorted((a, b) => a.start - b.start);
  expect(resumed.links).toMatchObject([{ traceId: paused.traceId, spanId: paused.spanId }]);
});

test.each([
  ["nothing", {}],
  ["only other files", { "package.json": { name: "shop" }, "notes.txt": "No trace here.\n" }],
])("a folder with %s passes no gate", async (_, files) => {
  const folder = folderWith(files);
  const [validated, audited] = await Promise.all([runCli(["validate", folder]), runCli(["audit", folder])]);
  expect(validated).toMatchObject({ code: 1, stdout: expect.stringContaining("no run was found") });
  expect(await validate(folder)).toMatchObject({ valid: false, runs: 0, refusals: [] });
  expect(audited).toMatchObject({ code: 1, stdout: expect.stringContaining("TraceMissing") });
});
