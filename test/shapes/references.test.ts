import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { convert, validate } from "../../src/index.js";
import { runCli, tempFolder } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { put, referenceOf, sdkResultOf, serverValueOf } from "../support/shapes.js";
import { documentOf, execute, PRIVATE, strategy, tool } from "../support/standin/index.js";
import { faultsOf, long, paused, plain } from "./runs.js";

const journalOf = (...segments) => writeJournal(join(tempFolder(), "j.sqlite"), segments);
const reference = referenceOf(plain);
const trace = documentOf(plain);
const OTHER_DIGEST = `sha256:${"0".repeat(64)}`;

describe("every container gives the spans of the trace in it", () => {
  test.each(
    Object.entries({
      reference,
      "run reference": { schema_version: "touba-run-reference-v1", result: PRIVATE, trace_reference: reference },
      "SDK result in reference mode": sdkResultOf({ trace: null, traceReference: reference }),
      "Python result in reference mode": { result: PRIVATE, trace: null, trace_reference: reference },
      "SDK error in reference mode": { details: { exitCode: 1, trace: null, traceReference: reference } },
      "server index": serverValueOf([plain], "reference"),
      "server export": serverValueOf([plain]),
      "run result": { schema_version: "touba-run-result-v1", result: PRIVATE, trace },
      "SDK result": sdkResultOf({ trace }),
      "SDK error": Object.assign(new Error(PRIVATE), { details: { stdout: PRIVATE, trace } }),
      "audit export": { trace_audit_export_schema_version: "trace-audit-export-v1-local", artifacts: { trace } },
    }),
  )("%s", async (_, value) => {
    const converted = await convert(value, { journal: journalOf(long, plain) });
    expect(converted).toEqual(await convert(trace));
    expect(converted.spans).toHaveLength(3);
    expect(JSON.stringify(converted)).not.toContain(PRIVATE);
  });

  test("--output all, whose shown text imitates the markers", async () => {
    const text = `[show]\n${PRIVATE}\n[trace]\n{"no":1}\n\n[result]\n{\n  "a": 1\n}\n\n[trace]\n`;
    expect(await convert(put(tempFolder(), "all.txt", text, trace))).toEqual(await convert(trace));
  });
});

describe("a reference", () => {
  test("is read in pages, with the ids that its journal gives", async () => {
    const [counted] = execute(strategy("Main", tool("Only")), { runId: "run-1", seed: 9 });
    const journal = journalOf(long, counted);
    const { spans } = await convert([referenceOf(long), referenceOf(counted)], { journal });
    expect(spans).toEqual((await convert(journal)).spans);
    expect(spans).toHaveLength(603);
  });

  test("links a resume to its pause, in whichever order they are given", async () => {
    const { spans } = await convert(paused.map(referenceOf).reverse(), { journal: journalOf(...paused) });
    expect(spans.flatMap(({ links }) => links)).toHaveLength(1);
  });

  test.each(["convert", "validate", "inspect"])("is read from --journal by %s", async (command) => {
    const { code } = await runCli([command, "-", "--journal", journalOf(plain)], { stdin: JSON.stringify(reference) });
    expect(code).toBe(0);
  });

  test("finds the nearest journal above its file", async () => {
    const project = tempFolder();
    writeJournal(join(project, ".touba/traces.sqlite"), [plain, long]);
    const { code, stderr } = await runCli(["convert", put(project, "out/deep/ref.json", reference)]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("1 run, 3 spans")]);
  });

  test("finds a journal among the inputs, past a frozen copy, and its run comes once", async () => {
    const frozen = journalOf({ ...plain, events: plain.events.slice(0, 3) });
    const report = await validate([reference, frozen, journalOf(plain)]);
    expect(report).toMatchObject({ valid: true, runs: 1, spans: 3 });
  });

  test("says what it needs when there is no journal, or the wrong one", async () => {
    const file = put(tempFolder(), "ref.json", reference);
    expect((await validate(file)).refusals).toMatchObject([
      { code: "TraceReferenceUnresolved", run_id: reference.run_id, message: expect.stringContaining("--journal") },
    ]);
    expect(faultsOf(await validate(file, { journal: journalOf(long) }))).toEqual(["TraceSegmentMissing $"]);
    expect(faultsOf(await validate(file, { journal: `${file}.gone` }))).toEqual(["JournalUnreadable $"]);
  });

  test.each([
    [{ header_digest: OTHER_DIGEST }, "TraceReferenceMismatch $.header_digest"],
    [{ trace_digest: OTHER_DIGEST }, "TraceReferenceMismatch $.trace_digest"],
    [{ terminal: { ...reference.terminal, digest: OTHER_DIGEST } }, "TraceReferenceMismatch $.terminal.digest"],
    [{ terminal: { ...reference.terminal, status: "failure" } }, "TraceReferenceMismatch $.terminal.status"],
    [{ terminal: { ...reference.terminal, reason: PRIVATE } }, "TraceReferenceMismatch $.terminal.reason"],
    [{ start_index: 1, event_count: reference.event_count - 1 }, "TraceReferenceMismatch $"],
    [{ event_count: 3 }, "TraceReferenceInvalid $.terminal.event_id"],
    [{ segment_id: PRIVATE }, "TraceReferenceInvalid $.segment_id"],
    [{ [PRIVATE]: 1 }, "TraceReferenceInvalid $.*"],
  ])("is refused with %j", async (change, fault) => {
    const converted = await convert({ ...reference, ...change }, { journal: journalOf(plain) });
    expect([faultsOf(converted), converted.spans]).toEqual([[fault], []]);
    expect(JSON.stringify(converted)).not.toContain(PRIVATE);
  });

  test("reveals a journal that was rewritten together with its row digests", async () => {
    const events = documentOf(long).events;
    events[5].message = "rewritten";
    const converted = await convert(referenceOf(long), { journal: journalOf({ ...long, events }) });
    expect([faultsOf(converted), converted.spans]).toEqual([["TraceReferenceMismatch $.trace_digest"], []]);
  });

  test("reveals a damaged row", async () => {
    const journal = new Journal(journalOf(plain));
    journal.db.exec("DELETE FROM touba_trace_events WHERE sequence_index = 2");
    journal.close();
    expect(faultsOf(await validate(reference, { journal: journal.path }))).toEqual(["TraceStorageCorrupt $"]);
  });
});

test("an index whose chain is broken is refused whole", async () => {
  const index = serverValueOf(paused, "reference");
  index.segments[1].state = "paused";
  const report = await validate(index, { journal: journalOf(...paused) });
  expect([faultsOf(report), report.runs]).toEqual([["TraceExportDigestMismatch $.segments[1].digest"], 0]);
});

describe("what is not enough of a trace says what to use instead", () => {
  test.each([
    "touba-trace-timeline-v1",
    "touba-trace-explorer-report-v1",
    "touba-run-evidence-v1",
    "touba-run-summary-v1",
  ])("%s", async (version) => {
    const folder = tempFolder();
    const { refusals } = await validate(put(folder, "report.json", { schema_version: version, events: [] }));
    expect(refusals).toMatchObject([{ code: "TraceLossy", message: expect.stringContaining("--trace-out") }]);
    expect(Object.values((await validate(folder)).skipped)).toEqual([1]);
  });

  test("a trace from before air_digest", async () => {
    const old = documentOf(plain);
    delete old.run.air_digest;
    expect((await validate(old)).refusals[0].message).toContain("--trace-out");
  });

  test("an SDK error without a trace", async () => {
    expect(faultsOf(await validate({ details: { exitCode: 1, trace: null } }))).toEqual(["TraceMissing $"]);
  });
});
