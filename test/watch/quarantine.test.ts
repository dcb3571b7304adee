import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Store } from "../../src/store/store.js";
import { startReceiver, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { spansFromJsonLines } from "../support/spans.js";
import { documentOf, PRIVATE } from "../support/standin/index.js";
import { assertWellFormed } from "../support/trees.js";
import { begin, codesOf, expectRuns, logged, order, Rig, runs, tamper, textOf, upTo } from "./rig.js";

const isMarker = ({ attributes }) => attributes["touba.span.type"] === "quarantine";
const ofRuns = (spans) => spans.filter((span) => !isMarker(span));

/** A run whose event at `index` is changed before it is stored, so that its digest holds. */
function edited(edit, index = 2) {
  const run = order();
  const { events } = documentOf(run);
  edit(events[index]);
  return { ...run, events };
}

/** Only --strict refuses it. */
const withNewKey = () => edited((event) => (event[`${PRIVATE}_key`] = PRIVATE));

function entriesOf(rig) {
  const store = Store.visit(rig.stateDir);
  const entries = store.quarantine.list(100);
  store.close();
  return entries;
}

describe("quarantine", () => {
  test("a finished run that breaks a rule gives one marker and none of its spans, once, and others go on", async () => {
    const rig = await Rig.create();
    const [good, bad] = [runs(2), order()];
    tamper(rig.journal([good[0], bad, good[1]]), bad, bad.events.length - 2);
    const first = await rig.once();
    expect(first.code).toBe(1);
    const runId = bad.header.run.run_id;
    expect(await logged(first, "run_quarantined")).toMatchObject({
      code: "TraceStorageCorrupt",
      run_id: runId,
      source: rig.path,
    });
    expect((await rig.once()).stderr).not.toContain("run_quarantined");
    expectRuns(ofRuns(rig.backend.spans), good);
    expect(rig.backend.spans.filter(isMarker)).toMatchObject([
      { status: { code: "ERROR" }, attributes: { "touba.run.id": runId, "error.type": "TraceStorageCorrupt" } },
    ]);
  });

  test("a live run stops at the fault, with its open spans in error", async () => {
    const rig = await Rig.create();
    const at = upTo(order(), "Charge");
    const run = edited((event) => (event.run_id = PRIVATE), at);
    const journal = rig.journal();
    begin(journal, run, at);
    const daemon = await rig.watch();
    await rig.settled();
    journal.append(run.id, run.events.slice(at));
    await daemon.stop();
    assertWellFormed(rig.backend.spans);
    const codes = ofRuns(rig.backend.spans).map(({ attributes }) => attributes["error.type"]);
    expect(codes).toEqual([undefined, ...Array(3).fill("TraceStorageCorrupt")]);
  });

  test("a diagnostic is bounded, and no private value reaches the state, the log, the status or the backend", async () => {
    const rig = await Rig.create();
    const wide = Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`${PRIVATE}${i}`, Array(20).fill(PRIVATE)]));
    const bad = [withNewKey(), edited((event) => Object.assign(event, { kind: PRIVATE, payload: wide }))];
    writeJournal(rig.path, [...bad, ...runs(30, { failures: true, pauses: true })]);
    writeFileSync(join(rig.folder, "a.json"), textOf(edited((event) => (event.sequence_index = PRIVATE))));
    writeFileSync(join(rig.folder, "b.json"), `{"trace_protocol_version": ${PRIVATE}}`);
    const daemon = await rig.watch(["--strict", "--level", "full", "--log-level", "debug"]);
    await rig.settled();
    const shown = [await rig.run("status"), await rig.run("status", "--json"), await rig.run("replay")];
    await daemon.stop("SIGKILL");
    const written = [
      rig.stateText(),
      daemon.stderr,
      JSON.stringify(shown),
      ...rig.backend.requests.map(({ body }) => body),
    ];
    expect(written.join().includes(PRIVATE)).toBe(false);
    const entries = entriesOf(rig);
    expect(entries.length).toBeGreaterThanOrEqual(4);
    for (const { diagnostic } of entries) expect(JSON.stringify(diagnostic).length).toBeLessThanOrEqual(8192);
    expect(entries.find(({ run_id }) => run_id === bad[1].header.run.run_id)).toMatchObject({
      path: "$.events[2].kind",
      diagnostic: { version: 1, truncated: true, value: { kind: "string" } },
    });
  });

  test.each([
    ["EventSizeLimitExceeded", (event) => (event.message = "x".repeat(2 ** 24))],
    ["NestingLimitExceeded", (event) => (event.payload.deep = JSON.parse("[".repeat(300) + "]".repeat(300)))],
  ])("a run past a limit is refused with %s", async (code, edit) => {
    const good = runs(1);
    const rig = await Rig.withRuns([edited(edit), ...good]);
    expect(await logged(await rig.once(), "run_quarantined")).toMatchObject({ code });
    expectRuns(ofRuns(rig.backend.spans), good);
  });
});

describe.each(["running", "not running"])("replay, with the daemon %s", (mode) => {
  const refusePayment = ({ spans }) => (spans.some(({ name }) => name === "skill Pay") ? { status: 400 } : undefined);

  async function prepare(rig, flags = []) {
    const daemon = await rig.watch(flags);
    await rig.settled();
    if (mode === "not running") await daemon.stop();
    return daemon;
  }

  test("sends parked spans again, as the daemon would, and exits 1 while they are refused", async () => {
    const segments = [order()];
    const rig = await Rig.withRuns(segments);
    rig.backend.answer = refusePayment;
    await prepare(rig, ["--service-name", "billing"]);
    expect((await rig.run("replay")).code).toBe(1);
    rig.backend.answer = undefined;
    expect((await rig.run("replay", "--parked")).code).toBe(0);
    expectRuns(rig.backend.spans, segments);
    expect(rig.backend.spans.at(-1).resource["service.name"]).toBe("billing");
    expect(await rig.status()).toMatchObject({ paths: [rig.folder], destinations: [{ parked_spans: 0 }] });
  });

  test("reads quarantined runs again, only the one asked for, and sends those that now pass", async () => {
    const rig = await Rig.create();
    const [mended, broken] = [order(), order()];
    const journal = rig.journal([mended, broken]);
    for (const run of [mended, broken]) tamper(journal, run);
    await prepare(rig);
    journal.db.prepare("UPDATE touba_trace_events SET body = rtrim(body) WHERE segment_id = ?").run(mended.id);
    expect((await rig.run("replay", "--run", mended.header.run.run_id.slice(5, 12))).code).toBe(0);
    expectRuns(ofRuns(rig.backend.spans), [mended]);
    expect((await rig.run("replay")).code).toBe(1);
    expect(rig.backend.spans.filter(isMarker)).toHaveLength(2);
    expect(entriesOf(rig)).toMatchObject([{ run_id: broken.header.run.run_id }]);
  });

  test("discards both kinds for good", async () => {
    const rig = await Rig.create();
    const bad = order();
    tamper(rig.journal([order(), bad]), bad);
    rig.backend.answer = refusePayment;
    const daemon = await prepare(rig);
    expect((await rig.run("replay", "--discard")).stderr).toContain("discarded 1 parked span and 1 quarantined run");
    await daemon.stop();
    rig.backend.answer = undefined;
    rig.backend.requests.length = 0;
    expect((await rig.once()).code).toBe(0);
    expect([rig.backend.spans, codesOf(await rig.status())]).toEqual([[], ["NotRunning"]]);
  });

  test("keeps a run in quarantine, and exits 1, when its source is gone", async () => {
    const rig = await Rig.create();
    writeFileSync(join(rig.folder, "run.json"), textOf(withNewKey()));
    await prepare(rig, ["--strict"]);
    rmSync(join(rig.folder, "run.json"));
    expect((await rig.run("replay")).code).toBe(1);
    expect(entriesOf(rig)).toHaveLength(1);
  });
});

describe("replay with no daemon", () => {
  test("lets a run that is still open go on", async () => {
    const rig = await Rig.create();
    const run = withNewKey();
    const journal = rig.journal();
    begin(journal, run, upTo(run, "Charge"));
    await rig.once(["--strict"]);
    expect((await rig.run("replay")).code).toBe(0);
    journal.append(run.id, run.events.slice(upTo(run, "Charge")));
    await rig.once();
    expect(rig.backend.spans.map(({ name }) => name)).toContain("execute_tool Ship");
  });

  test("follows a quarantined run into an archive", async () => {
    const run = withNewKey();
    const rig = await Rig.withRuns([run]);
    await rig.once(["--strict"]);
    renameSync(rig.path, join(rig.folder, "archive.sqlite"));
    await rig.once(["--strict"]);
    expect((await rig.run("replay")).code).toBe(0);
    expectRuns(ofRuns(rig.backend.spans), [run]);
  });

  test("sends to no new destination, and one that it cannot reach is still owed the spans", async () => {
    const run = withNewKey();
    const rig = await Rig.withRuns([run]);
    const file = join(rig.root, "spans.jsonl");
    rig.configure({ destinations: { main: { endpoint: rig.backend.url }, copy: { file } }, retention: "none" });
    await rig.once(["--strict"]);
    rmSync(rig.sending[1]);
    const stranger = await startReceiver();
    const misdirected = await rig.run("replay", "--endpoint", stranger.url);
    expect([misdirected.code, stranger.requests]).toEqual([2, []]);
    expect(misdirected.stderr).toContain("(copy, main)");
    expect((await rig.run("replay")).code).toBe(1);
    expectRuns(ofRuns(spansFromJsonLines(readFileSync(file, "utf8"))), [run]);
    rig.configure({ destinations: { main: { endpoint: rig.backend.url }, copy: { file } }, retention: "none" });
    await rig.once(["--strict"]);
    expectRuns(ofRuns(rig.backend.spans), [run]);
    expect((await rig.status()).store.newest_run_at).toBeNull();
  });

  test("reads a run under the daemon's mappings, and not at all if they are gone", async () => {
    const run = withNewKey();
    const rig = await Rig.withRuns([run]);
    const mappings = ["--mappings", join(rig.root, "mappings.json")];
    writeFileSync(mappings[1], "{}");
    await rig.once(["--strict", ...mappings]);
    rmSync(mappings[1]);
    expect(await rig.run("replay")).toMatchObject({ code: 2, stderr: expect.stringContaining("--mappings") });
    expect(ofRuns(rig.backend.spans)).toEqual([]);
    writeFileSync(mappings[1], "{}");
    expect((await rig.run("replay")).code).toBe(0);
    await until(() => ofRuns(rig.backend.spans).length === 5);
  });
});
