import { describe, expect, test } from "vitest";
import pilotageMapping from "../../mappings/pilotage.json";
import { mappingSchema } from "../../src/mapping/schema.js";
import { asMcpResult, asReply, decisions, generateResponses, outcome, response, step } from "../support/pilotage.js";
import { FILE_TIME } from "../support/project.js";
import { mappingsWith, readOnce } from "../support/read-text.js";
import { PRIVATE } from "../support/standin/index.js";
import { assertWellFormed, notation, treesOf } from "../support/trees.js";

const read = (body, options?) => readOnce(JSON.stringify(body), options);
const treeOf = (body, options?) => {
  const { spans } = read(body, options);
  assertWellFormed(spans);
  return notation(treesOf(spans)[0], options).split("\n");
};
const idsOf = ({ runs }) => runs.map(({ traceId }) => traceId);
const nested = (depth) => response(Array.from({ length: depth }, (_, i) => step("a/".repeat(i) + "a")));
const simple = response([step("open", { calls: "valve.north" })]);

test("the mapping fits its schema", () => {
  expect(mappingSchema.safeParse(pilotageMapping).error).toBeUndefined();
});

describe("spans", () => {
  test.each(["summary", "full"])("generated responses give their trees and no private value, at level %s", (level) => {
    for (const { body, tree } of generateResponses(5, 150)) {
      const result = read(body, { level, strict: true });
      assertWellFormed(result.spans);
      expect(notation(treesOf(result.spans)[0])).toBe(tree);
      expect(JSON.stringify(result)).not.toContain(PRIVATE);
    }
  });

  test("loops and sub-programs nest by their ids, and a branch's arm follows it", () => {
    const steps = [
      step("rows", decisions("rows", "continue", "continue", "exit")),
      step("cells#1", decisions("cells", "continue", "exit")),
      step("wet#1#1", decisions("wet", "else")),
      step("flush#1#1", { calls: "stored.flush" }),
      step("flush#1#1/again", decisions("again", "continue", "exit")),
      step("flush#1#1/pump#1", { calls: "pump.main" }),
      step("flush#1#1/note"),
      step("cells#2", decisions("cells", "exit")),
      step("other", decisions("other", "ran 1 time")),
      step("count#1"),
      step("done"),
    ];
    expect(treeOf(response(steps))).toEqual([
      "invoke_workflow",
      "  loop rows",
      "    loop cells",
      "      branch wet",
      "      execute_tool stored.flush",
      "        loop again",
      "          execute_tool pump.main",
      "        step note",
      "    loop cells",
      "  loop other",
      "    step count",
      "  step done",
    ]);
    const { spans } = read(response(steps));
    const loops = spans.filter(({ name }) => name.startsWith("loop"));
    expect(loops.map(({ attributes }) => attributes["pilotage.loop.iterations"])).toEqual([1, 1, 0, 2, undefined]);
    expect(spans.find(({ name }) => name === "branch wet").attributes).toMatchObject({
      "pilotage.branch.took": "else",
      "pilotage.step.id": "wet#1#1",
      "pilotage.step.iteration": 1,
    });
  });

  test("a step whose loop or caller is not listed stays under the run", () => {
    const steps = [step("a"), step("b#3"), step("gone/c"), step("/"), step("#")];
    expect(treeOf(response(steps))).toEqual([
      "invoke_workflow",
      "  step a",
      "  step b",
      "  step c",
      "  step",
      "  step",
    ]);
  });

  test("steps lie end to end before the file's time, and are marked as invented", () => {
    const body = response([
      step("a", { calls: "x", t_ms: 40 }),
      step("a/in", { t_ms: 15 }),
      step("b"),
      step("c", { t_ms: 0 }),
    ]);
    expect(treeOf(body, { times: true })).toEqual([
      "invoke_workflow @0..41",
      "  execute_tool x @0..40",
      "    step in @0..15",
      "  step b @40..41",
      "  step c @41..41",
    ]);
    const { spans, runs } = read(body);
    expect(spans.at(-1).end).toBe(FILE_TIME);
    expect(runs[0].summary).toMatchObject({ timed: false, status: "success", tools: ["x"] });
    for (const { attributes } of spans) expect(attributes["touba.event.time_source"]).toBe("sequence_projection");
  });

  test.each(["catalog_drift", "promotion_drift", "timeout", "running"])("%s is a lone root in error", (status) => {
    const body = { run_id: "run_0003", outcome: outcome(status) };
    expect(treeOf(body)).toEqual([`invoke_workflow !${status}`]);
    expect(read(body).runs[0].summary.status).toBe(status === "running" ? "partial" : status);
  });

  test("a missing trace is no failure", () => {
    expect(treeOf({ run_id: "r", outcome: outcome(), trace: null })).toEqual(["invoke_workflow"]);
  });

  test("diagnostics give their code and severity alone", () => {
    const diagnostics = [{ severity: "error", code: "constraint", path: PRIVATE, message: PRIVATE, hint: PRIVATE }];
    const { spans } = read({ run_id: "r", outcome: outcome("validation_error"), diagnostics }, { strict: true });
    expect(spans[0].events.map(({ name, attributes }) => [name, attributes])).toEqual([
      ["diagnostic", { "pilotage.event.code": "constraint", "pilotage.event.severity": "error" }],
    ]);
  });

  test.each([`/home/${PRIVATE}/x`, `see ${PRIVATE}`, `sk-live-${PRIVATE}`, `https://a.example/${PRIVATE}`])(
    "%s is left out wherever it stands",
    (text) => {
      const steps = [
        step(text, { outcome: outcome(text) }),
        step("a", { calls: text }),
        step("b", decisions(text, text)),
      ];
      const result = read(response(steps, { runId: text, status: text }), { level: "full" });
      expect(notation(treesOf(result.spans)[0])).toBe(
        "invoke_workflow !_OTHER\n  step !_OTHER\n  execute_tool\n  branch b",
      );
      expect(JSON.stringify(result)).not.toContain(PRIVATE);
      expect(result.runs[0].omitted).toBeGreaterThan(0);
    },
  );

  test("a type that the mappings keep for level full hands its children and events to its parent", () => {
    const mappings = mappingsWith("pilotage", "refs", { loop: { level: "full" } });
    const body = response([step("each", decisions("each", "continue", "exit")), step("a#1")]);
    expect(treeOf(body, { mappings })).toEqual(["invoke_workflow", "  step a"]);
    expect(read(body, { mappings }).spans.at(-1).attributes["pilotage.count.decision"]).toBe(2);
    expect(treeOf(body, { mappings, level: "full" })).toHaveLength(3);
  });

  test("a long run comes whole", () => {
    const [{ body, tree }] = generateResponses(1, 1, 3000);
    expect(treeOf(body).join("\n")).toBe(tree);
  });

  test("nesting is taken up to the limit", () => {
    expect(read(nested(2000)).spans).toHaveLength(2001);
    expect(read(nested(2001)).refusals).toMatchObject([{ code: "NestingLimitExceeded" }]);
  });
});

describe("shapes and identity", () => {
  test("wrapping, key order, layout and level do not change the id", () => {
    const reordered = Object.fromEntries(Object.entries(simple).toReversed());
    const textOnly = { content: asMcpResult(simple).content };
    const ids = [reordered, asMcpResult(simple), asReply(simple), textOnly].flatMap((body) =>
      idsOf(readOnce(JSON.stringify(body, null, 2), { level: "full" })),
    );
    expect(ids).toEqual(Array(4).fill(idsOf(read(simple))[0]));
  });

  test("equal bodies in two places are two runs, and so are two bodies in one place", () => {
    const line = `${JSON.stringify(simple)}\n`;
    const ids = [readOnce(line + line), readOnce(line, { source: "other" }), read(response([]))].flatMap(idsOf);
    expect(new Set(ids).size).toBe(4);
  });

  test("what is not a run is passed over with its reason", () => {
    const values = [
      { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: PRIVATE } },
      asReply({ error: { kind: "not_found", message: PRIVATE } }),
      { error: { kind: PRIVATE, message: PRIVATE } },
      { jsonrpc: "2.0", id: 2, error: { code: -32602, message: PRIVATE } },
      asReply({ valid: true, plan: { steps: [] } }),
      asReply(simple),
    ];
    const result = readOnce(values.map((value) => JSON.stringify(value)).join("\n"), { named: false });
    expect(result.skipped).toEqual([
      "JSON-RPC message that holds no run",
      "Pilotage request error (not_found), which is not a run",
      "Pilotage request error (internal), which is not a run",
      "JSON-RPC error, which is not a run",
      "MCP result that holds no run",
    ]);
    expect([result.runs.length, result.refusals]).toEqual([1, []]);
  });

  test.each([
    { run_id: 7, outcome: "passed" },
    { trace_id: "a", format: "touba", run_id: "r", outcome: outcome() },
  ])("%j is not taken for a response", (value) => {
    expect(read(value, { named: false })).toMatchObject({ runs: [], refusals: [] });
  });
});

describe("validation", () => {
  const damaged = (damage) => {
    const body = structuredClone(simple);
    damage(body, body.trace.steps[0]);
    return body;
  };

  test.each([
    [".run_id", (body) => delete body.run_id],
    [".outcome", (body) => delete body.outcome],
    [".outcome.ok", (body) => (body.outcome.ok = PRIVATE)],
    [".outcome.status", (body) => (body.outcome.status = 3)],
    [".diagnostics", (body) => (body.diagnostics = PRIVATE)],
    [".trace", (body) => (body.trace = PRIVATE)],
    [".trace.run_id", (body) => (body.trace.run_id = PRIVATE)],
    [".trace.level", (body) => (body.trace.level = "none")],
    [".trace.steps", (body) => (body.trace.steps = {})],
    [".trace.steps[1]", (body) => body.trace.steps.push(null)],
    [".trace.steps[0].id", (_, first) => (first.id = "")],
    [".trace.steps[0].outcome", (_, first) => delete first.outcome],
    [".trace.steps[0].calls", (_, first) => (first.calls = [PRIVATE])],
    [".trace.steps[0].t_ms", (_, first) => (first.t_ms = -1)],
    [".trace.steps[0].decisions[0].took", (_, first) => (first.decisions = [{ at: PRIVATE }])],
  ])("a fault at %s refuses the run", (path, damage) => {
    const result = read(asReply(damaged(damage)), { named: false });
    expect(result.refusals).toMatchObject([
      { code: "PilotageResponseInvalid", path: `$.result.structuredContent${path}` },
    ]);
    expect(result.spans).toEqual([]);
    expect(JSON.stringify(result)).not.toContain(PRIVATE);
  });

  test.each([
    (body) => delete body.outcome.error,
    (body) => (body.outcome.status = "partial"),
    (body) => (body.outcome = outcome("catalog_drift")),
    (_, first) => (first.decisions = [{ at: "open", took: "then" }]),
  ])("%s is a notice, and refused when strict", (damage) => {
    expect(read(damaged(damage)).notices).toEqual({ PilotageResponseIrregular: 1 });
    expect(read(damaged(damage), { strict: true }).refusals).toMatchObject([{ code: "PilotageResponseIrregular" }]);
  });

  test("unknown members are ignored even when strict", () => {
    const body = damaged((all, first) => (all[PRIVATE] = all.trace.extra = first.extra = PRIVATE));
    expect(read(body, { strict: true }).spans).toHaveLength(2);
  });
});
