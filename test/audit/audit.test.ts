import { hash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import stringify from "fast-json-stable-stringify";
import { expect, test } from "vitest";
import { holdsCredential, holdsLocalPath } from "../../src/formats/touba/audit/shapes.js";
import { runCli, tempFolder } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { put } from "../support/shapes.js";
import { documentOf, execute, generateRuns, loop, PRIVATE, strategy, tool } from "../support/standin/index.js";

const KEY = `ghp_${PRIVATE}${PRIVATE}`;
const FLAGS = ["--trace", "trace.json", "--air", "air.json", "--source", "src/main.tb", "--manifest", "manifest.json"];

function program() {
  const source_ref = { source_id: "src/main.tb" };
  const graph = { id: "graph:g", owner_ref: "strategy:m/Main", entry_node_id: "node:1", edges: [] };
  const air = {
    air_schema_version: "touba-air-v1",
    air_capability_profile: "touba-air-capabilities-v1",
    air_json_profile: "touba-air-json-canonical-v1",
    module: { id: "module:m", name: "m", source_ref },
    definitions: { strategies: [{ id: "strategy:m/Main" }], tools: [{ id: "tool:m/Step" }] },
    execution_graphs: [{ ...graph, nodes: [{ id: "node:1", kind: "give" }] }],
    trace_points: [],
  };
  const trace = documentOf(execute(strategy("Main", tool("Step")))[0]);
  const air_digest = `sha256:${hash("sha256", stringify(air))}`;
  Object.assign(trace.run, { air_digest, module_ref: "module:m", entry_ref: "strategy:m/Main" });
  for (const event of trace.events) event.air_ref &&= { flow_graph_ref: "graph:g", node_id: "node:1", source_ref };
  const manifest = { manifest_version: "touba-manifest-v1", handler: "./handlers/step.mjs" };
  return { air, trace, manifest, source: "module m\n", event: trace.events.find((event) => event.air_ref) };
}

function folderOf({ air, trace, manifest, source }) {
  const cwd = tempFolder();
  const files = { "air.json": air, "trace.json": trace, "manifest.json": manifest, "src/main.tb": source };
  for (const [name, content] of Object.entries(files)) put(cwd, name, content);
  return cwd;
}

async function audit(cwd, ...flags) {
  const { code, stdout, stderr } = await runCli(["audit", "--output", "json", ...flags], { cwd });
  expect(stdout + stderr).not.toContain(PRIVATE);
  const { traceAuditManifest: manifest, validationReport: report } = JSON.parse(stdout);
  return { code, manifest, report, codes: [...new Set(report.diagnostics.map((each) => each.code))].sort() };
}

test("a coherent run passes, and its export can be converted", async () => {
  const files = program();
  const cwd = folderOf(files);
  const outputs = ["--export", "e.json", "--report-out", "r.trace-audit-report.json"];
  const { code, manifest, report } = await audit(cwd, ...FLAGS, ...outputs, "--timeline-out", "t.trace-timeline.json");
  const read = (name) => readFileSync(join(cwd, name), "utf8");
  expect([code, report.status, report.diagnostics]).toEqual([0, "ok", []]);
  expect(manifest.artifacts).toMatchObject({
    trace_digest: { kind: "sha256", value: hash("sha256", read("trace.json")) },
    sources_digest: {
      value: hash("sha256", `[{"source_id":"src/main.tb","digest":"${hash("sha256", files.source)}"}]`),
    },
  });
  expect(JSON.parse(read("r.trace-audit-report.json")).validationReport).toEqual(report);
  expect(JSON.parse(read("t.trace-timeline.json")).events).toHaveLength(files.trace.events.length);
  expect(read("e.json")).not.toContain(cwd);
  expect((await runCli(["convert", "e.json"], { cwd })).stderr).toContain("1 run, ");
});

test.each([
  [({ air }) => (air.module.name = "other"), "TraceAirDigestMismatch"],
  [({ air }) => (air.execution_graphs[0].entry_node_id = PRIVATE), "AirReferenceUnresolved TraceAirDigestMismatch"],
  [({ trace }) => (trace.run.module_ref = "module:x"), "TraceAirModuleMismatch"],
  [({ trace }) => (trace.run.entry_ref = "strategy:m/X"), "TraceAirEntryMissing"],
  [({ trace }) => delete trace.run.air_digest, "TraceAirCommitmentInvalid TraceAirCommitmentMissing"],
  [({ trace }) => trace.events.pop(), "TraceTerminalInvalid"],
  [({ trace }) => (trace.run.run_id = KEY), "MachineVersionUnsupported TraceAuditSecretLeakDetected"],
  [({ event }) => (event.sequence_index = 0), "TraceSequenceInvalid"],
  [({ event }) => (event.air_ref.flow_graph_ref = "graph:tool-approval:tool:m/Other"), "TraceAirRefMissing"],
  [({ event }) => (event.air_ref.source_ref = { source_id: "main.tb" }), "SourceRefAmbiguous"],
  [({ event }) => (event.air_ref.node_id = PRIVATE), "TraceAirRefMissing"],
  [({ event }) => (event.air_ref.source_ref = { source_id: "rc/main.tb" }), "SourceRefMismatch"],
  [({ event }) => (event.payload = { [PRIVATE]: { Token: PRIVATE } }), "TraceAuditSecretLeakDetected"],
  [
    ({ event }) => (event.payload = { raw_payload: 1, messages: [] }),
    "TraceAuditPromptLeakDetected TraceSensitiveFieldForbidden",
  ],
  [({ event }) => (event.message = `used ${KEY}`), "TraceAuditSecretLeakDetected"],
  [({ event }) => (event.message = `read /srv/${PRIVATE}/x`), "TraceAuditHostPathLeakDetected"],
  [({ manifest }) => (manifest.handler = `/home/${PRIVATE}/x.mjs`), "TraceAuditHostPathLeakDetected"],
  [({ manifest }) => (manifest.compliant = true), "TraceAuditComplianceClaimUnsupported"],
  [({ manifest }) => (manifest.manifest_version = PRIVATE), "TraceAuditManifestInvalid"],
  [(files) => (files.source += `sk-live-${PRIVATE}`), "TraceAuditSecretLeakDetected"],
])("%s fails, and exports nothing", async (change, expected) => {
  const files = program();
  change(files);
  const cwd = folderOf(files);
  const { code, codes } = await audit(cwd, ...FLAGS, "--export", "e.json");
  expect([code, codes.join(" "), existsSync(join(cwd, "e.json"))]).toEqual([1, expected, false]);
});

test("sources must be exactly those referred to", async () => {
  const cwd = folderOf(program());
  const more = ["--source", put(cwd, "copy/src/main.tb", "a"), "--source", put(cwd, "other.tb", "b")];
  expect((await audit(cwd, ...FLAGS, ...more)).codes).toEqual(["SourceArtifactUnused", "SourceRefAmbiguous"]);
});

test("an earlier manifest reveals a changed file, and is not repeated if it leaks", async () => {
  const cwd = folderOf(program());
  const { manifest } = await audit(cwd, ...FLAGS);
  const against = (sealed) => audit(cwd, ...FLAGS, "--audit-manifest", put(cwd, "sealed.json", sealed));
  expect(await against(manifest)).toMatchObject({ code: 0, manifest });
  put(cwd, "src/main.tb", "module changed\n");
  const artifacts = { ...manifest.artifacts, air_digest: undefined };
  expect((await against({ ...manifest, artifacts, run_id: "other", password: PRIVATE })).codes).toEqual(
    ["DigestMismatch", "DigestMissing", "RunMismatch", "SecretLeakDetected"].map((name) => `TraceAudit${name}`),
  );
});

test("an admission refusal is a warning", async () => {
  const files = program();
  const nothing = { air_schema_version: null, air_digest: null, module_ref: null, entry_ref: null };
  const ids = { run_id: "admission:1", event_id: "event:admission:1:1", sequence_index: 0 };
  files.trace.run = { run_id: ids.run_id, admission: "refused", ...nothing };
  files.trace.events = [{ ...ids, kind: "admission_refused", payload: { code: "No", stage: "runtime" } }];
  const expected = { code: 1, codes: ["AdmissionRefused"], report: { status: "warning" } };
  expect(await audit(folderOf(files), ...FLAGS)).toMatchObject(expected);
});

test("a journal is audited whole, with bounded diagnostics", async () => {
  const [clean, open, damaged, leaky] = [1, 1, 1, 400].map(
    (times, seed) => execute(strategy("Main", loop(times, tool("Step"))), { seed })[0],
  );
  const events = leaky.events.map((event) => ({ ...event, message: KEY }));
  const segments = [clean, { ...open, events: open.events.slice(0, 2) }, damaged, { ...leaky, events }];
  const cwd = tempFolder();
  const journal = new Journal(writeJournal(join(cwd, "j.sqlite"), segments));
  journal.db.prepare("UPDATE touba_trace_events SET digest = 'x' WHERE segment_id = ?").run(damaged.id);
  journal.close();
  const { codes, report } = await audit(cwd, "j.sqlite");
  expect(codes).toEqual(["TraceAuditSecretLeakDetected", "TraceStorageCorrupt"]);
  expect(report).toMatchObject({
    unlisted_diagnostics: events.length - 100,
    journal: { runs: 4, segments: 4, open_segments: 1 },
  });
  expect((await audit(cwd, "j.sqlite", "--run", clean.header.run.run_id)).code).toBe(0);
});

test.each([
  ["B", () => "run-1"],
  ["D", () => "run-1"],
  ["D", undefined],
] as const)("a resumed run of generation %s counts once", async (generation, runId) => {
  const segments = [...generateRuns(1, 30, { generation, runId })];
  const journal = writeJournal(join(tempFolder(), "j.sqlite"), segments);
  expect((await runCli(["audit", journal])).stdout).toContain(`Read 30 runs in ${segments.length} segments (0 open)`);
});

test("an export never takes the place of a journal", async () => {
  const cwd = folderOf(program());
  const before = readFileSync(writeJournal(join(cwd, "archive"), []));
  const result = await runCli(["audit", ...FLAGS, "--export", "archive"], { cwd });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("--export archive is a database") });
  expect(readFileSync(join(cwd, "archive"))).toEqual(before);
});

test.each([
  [["--report-out", "r.json"], ".trace-audit-report.json"],
  [["--export", "air.json"], "also an input"],
  [["--source", "./src/main.tb"], "SourceArtifactDuplicate"],
  [["--audit-manifest", "src/main.tb"], "not one valid JSON value"],
])("%j is bad usage", async (flags, message) => {
  const result = await runCli(["audit", ...FLAGS, ...flags], { cwd: folderOf(program()) });
  expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});

test("a tool's approval graph is in no AIR, and a manifest of 0.1.0 still matches its sources", async () => {
  const files = program();
  const graph = "graph:tool-approval:tool:m/Step";
  Object.assign(files.event.air_ref, { flow_graph_ref: graph, node_id: `${graph}:approval` });
  const cwd = folderOf(files);
  const { codes, manifest } = await audit(cwd, ...FLAGS);
  manifest.artifacts.sources_digest.value = hash(
    "sha256",
    `[{"source_id":"main.tb","digest":"${hash("sha256", files.source)}"}]`,
  );
  const sealed = await audit(cwd, ...FLAGS, "--audit-manifest", put(cwd, "sealed.json", manifest));
  expect([codes, sealed.codes]).toEqual([[], []]);
});

test("routes, addresses and mentions are no leaks, and paths and credentials are", () => {
  const harmless = [
    "Calls GET /v1/orders",
    "/v1/orders/{id}",
    "GET /Users/123",
    "see https://example.com/home/docs/app.js",
    "{base}/private/orders",
    "#/definitions/order",
    "type /help, and/or wait",
    "./handlers/step.mjs",
    "mailto:ann@example.com",
    "user:josé@mail.example.co.uk",
    "Uses Bearer authentication.",
    "/items?page_token={token}",
  ];
  const paths = [
    "/home/ann/x",
    "at (/app/src/main.js:3)",
    "cwd:/var/lib/x",
    "C:\\work",
    "~/notes",
    "file:///x",
    "GET /a read /etc/hosts",
  ];
  const credentials = [
    KEY,
    `${KEY}@example.com`,
    "postgres://ann:pw@db.example.com",
    "ann:pw@db.example.com:5432",
    "Bearer a1b2c3d4e5",
    "token=abc",
  ];
  const all = [...harmless, ...paths, ...credentials];
  expect([all.filter(holdsLocalPath), all.filter(holdsCredential)]).toEqual([paths, credentials]);
});

test.each(["kind = 'binding_created'", "event_id = 'event:x'", "sequence_index = 999"])(
  "a row with %s is refused, as validate refuses it",
  async (change) => {
    const cwd = tempFolder();
    const journal = new Journal(writeJournal(join(cwd, "traces.sqlite"), execute(strategy("Main", tool("Step")))));
    journal.db.exec(`UPDATE touba_trace_events SET ${change} WHERE sequence_index = 1`);
    journal.close();
    expect((await audit(cwd, ".")).report.diagnostics).toMatchObject([
      { code: "TraceStorageCorrupt", file: "traces.sqlite", path: "$.events[1]" },
    ]);
    expect((await runCli(["validate", "."], { cwd })).stdout).toContain("TraceStorageCorrupt");
  },
);

test("a folder's journals and traces are audited, however they were saved", async () => {
  const cwd = tempFolder();
  expect((await audit(cwd, ".")).codes).toEqual(["TraceMissing"]);
  const { trace, air } = program();
  const [line, laidOut] = [JSON.stringify(trace), JSON.stringify(trace, null, 2)];
  writeJournal(join(cwd, "traces.sqlite"), execute(strategy("Main", tool("Step"))));
  writeFileSync(join(cwd, "packed.json.gz"), gzipSync(line));
  const files = {
    "runs/marked.json": `\ufeff${laidOut.replaceAll("\n", "\r\n")}`,
    "runs/lines.jsonl": `${line}\n${line}\n`,
    "runs/banner.txt": `> npm start\n\n${laidOut}\ndone\n`,
    "result.json": { schema_version: "touba-run-result-v1", trace, result: { password: PRIVATE } },
    "air.json": air,
    "notes.md": 'A trace has a "trace_protocol_version".',
  };
  for (const [name, content] of Object.entries(files)) put(cwd, name, content);
  expect(await audit(cwd, ".")).toMatchObject({ code: 0, report: { journal: { segments: 7 } } });
  expect((await audit(cwd, "result.json")).code).toBe(0);
  put(cwd, "cut.json", line.slice(0, -9));
  put(cwd, "leaky.json", { ...trace, events: trace.events.with(1, { ...trace.events[1], message: KEY }) });
  expect((await audit(cwd, ".")).report.diagnostics).toMatchObject([
    { code: "JsonInvalid", file: "cut.json" },
    { code: "TraceAuditSecretLeakDetected", file: "leaky.json" },
  ]);
});
