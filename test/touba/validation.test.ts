import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runCli, tempFolder } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { project } from "../support/project.js";
import { spansFromJsonLines } from "../support/spans.js";
import { PRIVATE, strategy, tool, type Fields } from "../support/standin/index.js";
import { eventOf, insertAfter, MODES, outline, renumber, spansOf, traceOf } from "./documents.js";
import { INNER_KINDS } from "./kinds.js";

/** Events: 0 run_started, 1 scope_entered, 2 call_started, 3 failure_detected, 4 run_completed. */
const ordinary = () =>
  traceOf(strategy("Main", tool("Pay", 5, { error: "ToolHandlerFailed", unbound: true })), { generation: "C" });

const admission = () => ({
  ...ordinary(),
  run: {
    run_id: "admission:5b0c1f0e-6a55-4f0b-9d59-0f3a1c2d4e6f",
    air_schema_version: null,
    air_digest: null,
    module_ref: null,
    entry_ref: null,
    admission: "refused",
  },
  events: [
    {
      event_id: "event:admission:1",
      run_id: "admission:5b0c1f0e-6a55-4f0b-9d59-0f3a1c2d4e6f",
      sequence_index: 0,
      kind: "admission_refused",
      payload: { code: "ManifestInvalid", stage: "manifest" },
    },
  ],
});

/** Sets the value at a JSON path. `undefined` removes it. */
function changed(document: Fields, path: string, value: unknown): any {
  const keys = path.match(/[^$.[\]]+/g) ?? [];
  if (keys.length === 0) return value;
  const parent = keys.slice(0, -1).reduce((node, key) => (node[key] ??= {}), document);
  if (value === undefined) delete parent[keys.at(-1)!];
  else parent[keys.at(-1)!] = value;
  return document;
}

const TYPE = "MachineTypeMismatch";
const VERSION = "MachineVersionUnsupported";
const EXTENSION = "MachineExtensionUnknown";
const ENUM = "MachineEnumUnknown";
const CONTEXT = "$.events[2].payload.trace_context";

/** The refusal is expected at the path that was changed, unless a last column says otherwise. */
type Case = [rule: string, path: string, value: unknown, code: string, reportedAt?: string | RegExp];

const CASES: Case[] = [
  ["H2", "$.trace_protocol_version", "trace-minimal-v0.1", VERSION],
  ["H3", "$.trace_capability_profile", undefined, VERSION],
  ["H5", "$.run", [], TYPE],
  ["H5", "$.run", null, TYPE],
  ["H7", "$.run.segment_id", "5B0C1F0E-6A55-4F0B-9D59-0F3A1C2D4E6F", "TraceSegmentInvalid"],
  ["H7", "$.run.segment_id", null, "TraceSegmentInvalid"],
  ["H8", "$.run.pure_function_detail", "none", "TraceDetailInvalid"],
  ["H9", "$.run.run_id", " \t", TYPE],
  ["H9", "$.run.run_id", 7, TYPE],
  ["R1", "$.run.air_digest", undefined, "TraceAirCommitmentInvalid"],
  ["R1", "$.run.air_digest", `sha256:${"A".repeat(64)}`, "TraceAirCommitmentInvalid"],
  ["R1", "$.run.air_digest", [`sha256:${"a".repeat(64)}`], "TraceAirCommitmentInvalid"],
  ["R2", "$.run.air_schema_version", "touba-air-v2", VERSION],
  ["R3", "$.run.module_ref", "", TYPE],
  ["R3", "$.run.entry_ref", null, TYPE],
  ["E1", "$.events[1]", "scope_entered", TYPE],
  ["E1", "$.events[0]", null, TYPE],
  ["E2", "$.events[0].sequence_index", -1, "TraceSequenceInvalid"],
  ["E2", "$.events[0].sequence_index", 0.5, "TraceSequenceInvalid"],
  ["E2", "$.events[0].sequence_index", 2 ** 53, "TraceSequenceInvalid"],
  ["E3", "$.events[0].kind", "scope_entered", "TraceStartInvalid"],
  ["E4", "$.events[5]", { kind: "scope_exited" }, "TraceTerminalInvalid", /^\$\.events\[[45]\]/],
  ["E6", "$.events[1].observed_at", "2025-06-02T09:00:00Z", "TraceTimestampInvalid"],
  ["E6", "$.events[1].observed_at", "2025-06-02T09:00:00.000+00:00", "TraceTimestampInvalid"],
  ["E6", "$.events[1].observed_at", "2025-02-30T09:00:00.000Z", "TraceTimestampInvalid"],
  ["E6", "$.events[1].observed_at", "2025-06-02T24:00:00.000Z", "TraceTimestampInvalid"],
  ["E6", "$.events[1].observed_at", "2025-06-02T09:00:60.000Z", "TraceTimestampInvalid"],
  ["E6", "$.events[1].observed_at", null, "TraceTimestampInvalid"],
  ["E7", "$.events[1].kind", 7, ENUM],
  ["E8", "$.events[1].kind", "admission_refused", "TraceAdmissionInvalid"],
  ["E9", "$.events[2].payload.secret_value", null, "TraceSensitiveFieldForbidden"],
  ["E9", "$.events[2].payload.secret_values", [], "TraceSensitiveFieldForbidden"],
  ["E9", "$.events[2].payload.payload_raw", false, "TraceSensitiveFieldForbidden"],
  [
    "E9",
    `$.events[2].payload.${PRIVATE}`,
    [[{ raw_payload: PRIVATE }]],
    "TraceSensitiveFieldForbidden",
    "$.events[2].payload.*[0][0].raw_payload",
  ],
  ["E10", CONTEXT, "span:1", TYPE],
  ["E10", CONTEXT, null, TYPE],
  ["E12", `${CONTEXT}.span_id`, undefined, TYPE],
  ["E12", `${CONTEXT}.target_ref`, " ", TYPE],
  ["E12", `${CONTEXT}.agent_ref`, null, TYPE],
  ["E13", `${CONTEXT}.span_id`, "1", "TraceCorrelationInvalid", /^\$\.events\[2\]\.payload\.trace_context/],
  [
    "E13",
    CONTEXT,
    { span_id: "span:1", parent_span_id: "span:1", target_ref: "tool:shop/Pay" },
    "TraceCorrelationInvalid",
    /^\$\.events\[2\]\.payload\.trace_context/,
  ],
  ["E14", "$.events[1].payload.call_started_event_id", 3, TYPE],
  ["E15", "$.events[3].payload.runtime_error_code", "", TYPE],
  ["E15", "$.events[3].payload", undefined, TYPE, "$.events[3].payload.runtime_error_code"],
  ["E16", "$.events[3].payload.failure_family", "network", ENUM],
  ["E17", "$.events[2].event_id", undefined, TYPE],
  ["E19", "$.events[2].run_id", "run-2", VERSION],
  ["E20", "$.events[2].sequence_index", 3, "TraceSequenceInvalid"],
  ["E20", "$.events[2].sequence_index", "2", "TraceSequenceInvalid"],
  ["T3", "$.events[4].payload.status", "paused", ENUM],
  ["T3", "$.events[4].payload", undefined, ENUM, "$.events[4].payload.status"],
  ["T4", "$.events[4].payload.reason", undefined, TYPE],
];

const DOCUMENT_CASES: Case[] = [
  ["H1", "$", [], TYPE],
  ["H1", "$", null, TYPE],
  ["D1", "$.events", undefined, TYPE],
  ["D1", "$.events", {}, TYPE],
  ["E18", "$.events[2].event_id", ordinary().events[0]!.event_id, "DuplicateTraceEventId"],
  ["T1", "$.events", [], "TraceTerminalInvalid"],
  ["T1", "$.events", ordinary().events.slice(0, 1), "TraceTerminalInvalid", /^\$\.events/],
  ["T2", "$.events", ordinary().events.slice(0, 4), "TraceTerminalInvalid", /^\$\.events/],
];

const STREAM_CASES: Case[] = [
  ["S1", "$.run.admission", "refused", "TraceStreamInvalid", /^\$(\.run(\.admission)?)?$/],
  ["E21", "$.events[2].event_id", "third", "TraceEventIdentityInvalid"],
  ["E21", "$.events[2].event_id", ordinary().events[0]!.event_id, "TraceEventIdentityInvalid"],
  [
    "E21",
    "$.run.segment_id",
    "00000000-0000-0000-0000-000000000000",
    "TraceEventIdentityInvalid",
    "$.events[0].event_id",
  ],
];

const ADMISSION_CASES: Case[] = [
  ["A1", "$.run.admission", "accepted", VERSION],
  ["A2", "$.run.air_schema_version", "touba-air-v1", VERSION],
  ["A2", "$.run.air_digest", undefined, VERSION],
  ["A2", "$.run.module_ref", "module:shop", VERSION],
  ["A2", "$.run.entry_ref", "", VERSION],
  ["A3", "$.events", null, TYPE],
  ["A4", "$.events", [], "TraceAdmissionInvalid"],
  ["A4", "$.events", [null, null], "TraceAdmissionInvalid"],
  ["A5", "$.events[0]", [], TYPE],
  ["A7", "$.events[0].event_id", "", TYPE],
  ["A8", "$.events[0].run_id", "run-1", VERSION],
  ["A9", "$.events[0].sequence_index", 1, VERSION],
  ["A10", "$.events[0].kind", "run_started", VERSION],
  ["A11", "$.events[0].payload", undefined, TYPE],
  ["A13", "$.events[0].payload.code", "9Lives", "TraceAdmissionInvalid"],
  ["A13", "$.events[0].payload.code", "A".repeat(81), "TraceAdmissionInvalid"],
  ["A13", "$.events[0].payload.stage", "run plan", "TraceAdmissionInvalid"],
  ["A13", "$.events[0].payload.stage", undefined, "TraceAdmissionInvalid"],
];

describe.each([
  { title: "a document", mode: "document", base: ordinary, cases: [...CASES, ...DOCUMENT_CASES] },
  { title: "a stream", mode: "stream", base: ordinary, cases: [...CASES, ...STREAM_CASES] },
  { title: "an admission refusal", mode: "document", base: admission, cases: ADMISSION_CASES },
] as const)("$title", ({ mode, base, cases }) => {
  test("passes as it is, even when strict", () => {
    const { refusal, notices, jsonLines } = project(base(), { mode, strict: true });
    expect([refusal, notices]).toEqual([undefined, {}]);
    expect(jsonLines).toContain("invoke_workflow");
  });

  test.for(cases)("%s: is refused with %s set to %j", ([, path, value, code, reportedAt = path]) => {
    const expected = { code, path: typeof reportedAt === "string" ? reportedAt : expect.stringMatching(reportedAt) };
    for (const strict of [false, true]) {
      const { refusal, jsonLines } = project(changed(base(), path, value), { mode, strict });
      expect(refusal).toMatchObject(expected);
      if (mode === "document") expect(jsonLines).toBe("");
    }
  });
});

describe.each(MODES)("in %s mode", (mode) => {
  test.for<[string, string, string]>([
    ["H2 before H5", "$.trace_protocol_version", "$.run"],
    ["H7 before H9", "$.run.segment_id", "$.run.run_id"],
    ["H9 before R1", "$.run.run_id", "$.run.air_digest"],
    ["R1 before R2", "$.run.air_digest", "$.run.air_schema_version"],
    ["R3 before E1", "$.run.entry_ref", "$.events[0]"],
    ["E6 before E7", "$.events[1].observed_at", "$.events[1].kind"],
    ["E9 before E10", "$.events[2].payload.secret_value", CONTEXT],
    ["E15 before E16", "$.events[3].payload.runtime_error_code", "$.events[3].payload.failure_family"],
    ["E16 before E17", "$.events[3].payload.failure_family", "$.events[3].event_id"],
    ["E19 before E20", "$.events[2].run_id", "$.events[2].sequence_index"],
    ["E20 before T3", "$.events[4].sequence_index", "$.events[4].payload.status"],
  ])("the first broken rule is the one reported: %s", ([, first, second]) => {
    const document = changed(changed(ordinary(), second, false), first, false);
    expect(project(document, { mode }).refusal?.path).toBe(first);
  });

  test("E20: an index past the safe integers is refused", () => {
    const document = renumber(ordinary(), Number.MAX_SAFE_INTEGER - 3);
    const expected = { code: "TraceSequenceInvalid", path: "$.events[4].sequence_index" };
    expect(project(document, { mode }).refusal).toMatchObject(expected);
  });

  test.for<[string, unknown]>([
    ["$.run.pure_function_detail", "full"],
    ["$.events[1].observed_at", undefined],
    ["$.events[1].observed_at", "2024-02-29T23:59:59.999Z"],
    ["$.events[1].observed_at", "+012025-06-02T09:00:00.000Z"],
    ["$.events[1].payload", "text"],
    ["$.events[1].payload", null],
    ["$.events[1].air_ref", 4],
    ["$.events[1].message", {}],
    ["$.events[1].kind", "run_started"],
    ["$.events[1].air_ref.raw_payload", 1],
    ["$.events[1].payload.Raw_Payload", 1],
    ["$.events[1].payload.input_tokens", 1],
    ["$.events[1].payload.answer", 1],
    ["$.events[3].payload.failure_family", "cancelled"],
  ])("no rule forbids %s set to %j", ([path, value]) => {
    expect(project(changed(ordinary(), path, value), { mode, strict: true }).refusal).toBeUndefined();
  });

  test("E7: every kind that Touba accepts is known", () => {
    const known = (kind: string) =>
      !project(changed(ordinary(), "$.events[3].kind", kind), { mode, strict: true }).refusal;
    expect(INNER_KINDS.filter(known)).toEqual(INNER_KINDS);
  });

  test("a sequence may start above 0, and a run id may hold colons", () => {
    const document = renumber(changed(ordinary(), "$.run.run_id", "tenant:7:job"), 41);
    expect(spansOf(document, { mode, strict: true })).toHaveLength(2);
  });
});

test("a document's event ids may have any shape", () => {
  expect(spansOf(changed(ordinary(), "$.events[1].event_id", "second"), { strict: true })).toHaveLength(2);
});

test.for([0, 1, 2, 3, 4])("a prefix of %i events is valid, and has no root yet", (count) => {
  const document = ordinary();
  document.events.length = count;
  const { refusal, jsonLines } = project(document, { mode: "stream", strict: true });
  expect(refusal).toBeUndefined();
  expect(spansFromJsonLines(jsonLines).filter((span) => !span.parentSpanId)).toEqual([]);
});

test("S1: a journal's header may not hold events", async () => {
  const { events, ...header } = ordinary();
  const segment = { id: "5b0c1f0e-6a55-4f0b-9d59-0f3a1c2d4e6f", header: { ...header, events: [] }, events };
  const { code, stdout, stderr } = await runCli([
    "validate",
    writeJournal(join(tempFolder(), "traces.sqlite"), [segment]),
  ]);
  expect(code).toBe(1);
  expect(stdout + stderr).toContain("TraceStreamInvalid");
});

test("an admission refusal is a lone root in error", () => {
  expect(outline(spansOf(admission()), false)).toBe("invoke_workflow !ManifestInvalid");
});

const SECRET = "TraceAuditSecretLeakDetected";
const leakyKeys = (code: string, keys: string): Case[] =>
  keys.split(" ").map((key) => ["audit", `$.events[2].payload.${key}`, PRIVATE, code, /^\$\.events\[2\]\.payload\./]);

const TOLERATED: Case[] = [
  ["H4", `$.${PRIVATE}`, PRIVATE, EXTENSION, "$.*"],
  ["H6", `$.run.${PRIVATE}`, PRIVATE, EXTENSION, "$.run.*"],
  ["E5", `$.events[2].${PRIVATE}`, PRIVATE, EXTENSION, "$.events[2].*"],
  ["E7", "$.events[1].kind", PRIVATE, ENUM],
  ["E7", "$.events[1].kind", "kill_switch_disabled", ENUM],
  ["E7", "$.events[1].kind", "constructor", ENUM],
  ["E11", `${CONTEXT}.${PRIVATE}`, PRIVATE, EXTENSION, `${CONTEXT}.*`],
  ...leakyKeys(SECRET, "resolved_secret api_key token password credential credentials connection_string database_url"),
  ...leakyKeys(SECRET, "Secret_Value API_KEY"),
  ...leakyKeys("TraceAuditPromptLeakDetected", "raw_prompt prompt_text model_prompt raw_messages messages"),
  ...leakyKeys(
    "TraceAuditMemoryContentLeakDetected",
    "memory_content raw_memory_content document_content sql_row raw_row",
  ),
  ...leakyKeys("TraceAuditHostPathLeakDetected", "host_path workspace_path home_path"),
  ...leakyKeys("TraceAuditComplianceClaimUnsupported", "compliant legally_valid"),
  ...leakyKeys("TraceAuditSignatureClaimUnsupported", "signature_valid"),
  ["audit", "$.events[3].message", `The Secret Value is ${PRIVATE}`, SECRET],
  ["audit", "$.events[3].payload.provider_cause", `SK-LIVE-${PRIVATE}`, SECRET],
  ["audit", "$.events[3].payload.provider_cause", `database_url=${PRIVATE}`, SECRET],
  ["audit", "$.events[3].payload.provider_cause", `touba_should_not_leak ${PRIVATE}`, SECRET],
  ["audit", "$.events[3].payload.provider_cause", "Verified", "TraceAuditVerifiedClaimUnsupported"],
];

const TOLERATED_IN_ADMISSION: Case[] = [
  ["A6", `$.events[0].${PRIVATE}`, PRIVATE, EXTENSION, "$.events[0].*"],
  ["A6", "$.events[0].observed_at", "2025-06-02T09:00:00.000Z", EXTENSION, /^\$\.events\[0\]\.(observed_at|\*)$/],
  ["A12", `$.events[0].payload.${PRIVATE}`, PRIVATE, EXTENSION, "$.events[0].payload.*"],
];

describe.each([
  { title: "a document", mode: "document", base: ordinary, cases: TOLERATED },
  { title: "a stream", mode: "stream", base: ordinary, cases: TOLERATED },
  { title: "an admission refusal", mode: "document", base: admission, cases: TOLERATED_IN_ADMISSION },
] as const)("what only --strict refuses in $title", ({ mode, base, cases }) => {
  test.for(cases)("%s: %s set to %j", ([, path, value, code, reportedAt = path]) => {
    const document = changed(base(), path, value);
    const expected = { code, path: typeof reportedAt === "string" ? reportedAt : expect.stringMatching(reportedAt) };
    expect(project(document, { mode, strict: true }).refusal).toMatchObject(expected);

    const lenient = project(document, { mode, level: "full" });
    expect(lenient.notices[code]).toBe(1);
    expect(JSON.stringify(lenient)).not.toContain(PRIVATE);
    expect(outline(spansOf(document, { mode }), false)).toBe(outline(spansOf(base()), false));
  });
});

describe.each(MODES)("payload keys in %s mode", (mode) => {
  test("an unknown one is counted, but is neither exported nor refused", () => {
    const document = changed(ordinary(), `$.events[3].payload.${PRIVATE}`, PRIVATE);
    const result = project(document, { mode, strict: true, level: "full" });
    expect([result.refusal, result.notices]).toEqual([undefined, { PayloadKeyUnknown: 1 }]);
    expect(result.jsonLines).not.toContain(PRIVATE);
  });

  test.for(["answer", "value", "Response"])("%s is a leak in the answer to a question", (key) => {
    const document = traceOf(strategy("Main", { do: "ask" }));
    eventOf(document, "user_interaction_answered").payload[key] = PRIVATE;
    expect(project(document, { mode, strict: true }).refusal?.code).toBe("TraceAuditUserInputLeakDetected");
    expect(project(document, { mode }).notices.TraceAuditUserInputLeakDetected).toBe(1);
  });

  test("a forbidden one is refused in an event of an unknown kind too", () => {
    const document = ordinary();
    insertAfter(document, "scope_entered", ["cache_warmed", { secret_value: PRIVATE }]);
    expect(project(document, { mode }).refusal?.code).toBe("TraceSensitiveFieldForbidden");
  });
});
