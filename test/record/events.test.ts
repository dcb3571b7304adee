import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, tempFolder } from "../support/cli.js";
import { convert, folderWith, lineOf, withBadTime } from "../support/conversions.js";
import { writeJournal } from "../support/journal.js";
import { documentOf, execute, generateRuns, loop, PRIVATE, strategy, tool } from "../support/standin/index.js";

const GOVERNED = /^human_approval_|_authorized$|_refused$/;
const fileOf = (...segments) => join(folderWith({ "runs.jsonl": segments.map(lineOf).join("") }), "runs.jsonl");
const approved = (options = {}) => execute(strategy("Main", tool("Pay", 1000), { do: "approve" }), options)[0];

async function events(...args: string[]) {
  const result = await runCli(["events", ...args, "--format", "jsonl"]);
  const lines = result.stdout.split("\n").slice(0, -1);
  return { ...result, rows: lines.map((line) => JSON.parse(line)) };
}

test.each(["summary", "full"])("at %s, each event is one row, which names a span of that level", async (level) => {
  const segments = [
    ...generateRuns(5, 40, { hardCases: true }),
    ...execute(strategy("Many", loop(300, { do: "approve" }, tool("Pay")))),
  ];
  const journal = writeJournal(join(tempFolder(), "traces.sqlite"), segments);
  const [{ rows, stdout, code }, { spans }] = await Promise.all([
    events(journal, "--level", level),
    convert([journal, "--level", level]),
  ]);
  const wanted = segments.flatMap((segment) => segment.events).filter(({ kind }) => GOVERNED.test(kind));
  const named = (list) => list.map(({ run_id, sequence_index, kind }) => `${run_id} ${sequence_index} ${kind}`).sort();
  expect(named(rows.filter(({ kind }) => GOVERNED.test(kind)))).toEqual(named(wanted));
  expect(rows.filter(({ kind }) => /^(call_|agent_decision_requested|budget_consumed)/.test(kind))).toEqual([]);
  const ids = new Set(spans.map(({ traceId, spanId }) => traceId + spanId));
  expect(rows.filter(({ trace_id, span_id }) => !ids.has(trace_id + span_id))).toEqual([]);
  expect(rows.filter(({ entry, target }) => entry === "Many" && !target)).toEqual([]);
  expect([code, stdout.includes(PRIVATE)]).toEqual([0, false]);
});

test("a grant says when, in which program, and for which tool", async () => {
  const segment = approved({ runId: "order-7" });
  const grant = segment.events.find(({ kind }) => kind === "tool_binding_authorized");
  expect((await events(fileOf(segment), "--kind", grant.kind)).rows).toMatchObject([
    {
      time: grant.observed_at,
      run_id: "order-7",
      entry: "Main",
      air_digest: documentOf(segment).run.air_digest,
      target: grant.payload.tool_ref,
    },
  ]);
});

test("rows are narrowed by kind, run and the event's own time", async () => {
  const [first, second] = [approved({ runId: "a" }), approved({ runId: "b", seed: 2 })];
  const decidedAt = first.events.find(({ kind }) => kind === "human_approval_decided").observed_at;
  const both = [fileOf(first, second), "--kind", "tool_binding_authorized,human_approval_decided", "--run", "a"];
  const kinds = async (...more) => (await events(...both, ...more)).rows.map(({ kind }) => kind);
  expect(await kinds("--since", decidedAt)).toEqual(["human_approval_decided"]);
  expect(await kinds("--until", decidedAt)).toEqual(["tool_binding_authorized"]);
  expect(await events(both[0], "--run", "none")).toMatchObject({ code: 1, rows: [] });
  expect(await events(both[0], "--kind", "aproval_decided")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/The nearest are human_approval_decided(?:, \w+){3}$/m),
  });
});

test("a refused run fails the command, and the others are listed", async () => {
  const { code, stderr, rows } = await events(fileOf(withBadTime(approved({ runId: "a" })), approved({ runId: "b" })));
  expect([code, [...new Set(rows.map(({ run_id }) => run_id))]]).toEqual([1, ["b"]]);
  expect(stderr).toContain("1 refused, whose events are missing");
});

test("in CSV, a formula stays text and a comma stays in its cell", async () => {
  const file = fileOf(approved({ runId: "@SUM,A1" }), approved({ runId: "-2+3", seed: 2 }));
  const { stdout } = await runCli(["events", file, "--kind", "human_approval_decided", "--format", "csv"]);
  const [header, quoted, plain] = stdout.split("\n");
  expect(quoted).toMatch(/^[^,]+,"'@SUM,A1",\d+,/);
  const row = Object.fromEntries(header.split(",").map((name, column) => [name, plain.split(",")[column]]));
  expect(row).toMatchObject({ run_id: "'-2+3", "touba.payload.decision": "approved" });
});

test("the privacy page's mapping lets the signer in", async () => {
  const segment = approved();
  segment.events.find(({ kind }) => kind === "human_approval_decided").payload.signer_ref = "user:awa";
  const [, mapping] = /## Signers.*?```yaml\n(.*?)```/s.exec(readFileSync("docs/privacy.md", "utf8"));
  const [file, mappings] = [fileOf(segment), join(folderWith({ "m.yaml": mapping }), "m.yaml")];
  expect((await runCli(["events", file])).stdout).not.toContain("awa");
  expect((await runCli(["events", file, "--mappings", mappings])).stdout).toContain("signer_ref=user:awa");
});

test("a run that was refused admission is a row, with no invented time", async () => {
  const nothing = { air_schema_version: null, air_digest: null, module_ref: null, entry_ref: null };
  const event = { event_id: "e", run_id: "admission:1", sequence_index: 0, kind: "admission_refused" };
  const refused = {
    ...approved().header,
    run: { run_id: "admission:1", admission: "refused", ...nothing },
    events: [{ ...event, payload: { code: "AirInvalid", stage: "load" } }],
  };
  expect((await events(folderWith({ "refused.json": refused }))).rows).toMatchObject([
    { time: null, kind: "admission_refused", "touba.payload.code": "AirInvalid" },
  ]);
});
