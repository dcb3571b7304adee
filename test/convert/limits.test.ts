import { join } from "node:path";
import { expect, test } from "vitest";
import { KIB, LIMITS, MIB, SPAN_LIMITS } from "../../src/limits.js";
import { convert, folderWith, lineOf, runsOf } from "../support/conversions.js";
import { writeJournal } from "../support/journal.js";
import { asReply, response, step } from "../support/pilotage.js";
import { documentOf, execute, loop, strategy, tool } from "../support/standin/index.js";
import { assertTrees } from "../support/trees.js";
import { at, eventOf, insertAfter, type Line, MAIN, spansOf, traceOf, written } from "../touba/documents.js";

const [good] = runsOf(5, 1);
const plain = () => traceOf(strategy("Main", tool("A")));
const withPayload = (json: string) => JSON.stringify(plain()).replace('"payload":{', `"payload":{"extra":${json},`);
const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
const filler = (bytes: number) => `"${"x".repeat(bytes)}"`;
const scopes = (count: number) =>
  written([
    ...Array.from({ length: count }, (_, i): Line => {
      const trace_context = { span_id: `span:${i + 1}`, parent_span_id: i ? `span:${i}` : undefined, target_ref: MAIN };
      return [0, "scope_entered", { trace_context }, at(MAIN)];
    }),
    [1, "run_completed", { status: "success", reason: "completed" }],
  ]);
const branches = (count: number) =>
  written([
    ...Array.from({ length: count }, (_, i): Line => [
      0,
      "parallel_branch_started",
      { group_id: "g", branch_id: `b${i}`, index: i },
    ]),
    [1, "run_completed", { status: "success", reason: "completed" }],
  ]);

test.each([
  ["EventSizeLimitExceeded", () => withPayload(filler(LIMITS.eventBytes + MIB))],
  ["EnvelopeSizeLimitExceeded", () => `{"result":${filler(LIMITS.envelopeBytes)},"trace":${JSON.stringify(plain())}}`],
  ["nested more than 256 deep", () => withPayload(nested(LIMITS.jsonDepth + 1))],
  ["nested more than 256 deep", () => withPayload(nested(500_000))],
  ["SpanDepthLimitExceeded", () => scopes(LIMITS.spanDepth + 2)],
  ["OpenSpanLimitExceeded", () => branches(LIMITS.openSpans + 1)],
])("past a limit, the input is refused (%s) and the next is read", async (cause, make) => {
  const { code, spans, stderr } = await convert(["big", "good"], {
    cwd: folderWith({ big: make(), good: lineOf(good) }),
  });
  expect([code, stderr]).toEqual([1, expect.stringMatching(`^big: .*${cause}.*\n1 run`)]);
  assertTrees(spans, [good.tree]);
});

test("an event past the limit is refused in a journal too", async () => {
  const [segment] = execute(strategy("Main", tool("A")));
  const { events } = documentOf(segment);
  events[1].message = "x".repeat(LIMITS.eventBytes);
  const { spans, stderr } = await convert([
    writeJournal(join(folderWith({}), "journal"), [{ ...segment, events }, good]),
  ]);
  expect(stderr).toContain("EventSizeLimitExceeded");
  assertTrees(spans, [good.tree]);
});

test("just within the limits, all is read", async () => {
  const cwd = folderWith({
    event: withPayload(filler(LIMITS.eventBytes - KIB)),
    nested: withPayload(nested(LIMITS.jsonDepth - 10)),
    deep: scopes(LIMITS.spanDepth - 1),
  });
  for (const name of ["event", "nested", "deep"])
    expect(await convert([name, "--dry-run"], { cwd }), name).toMatchObject({ code: 0 });
});

test("business data beside a trace, or in a Pilotage reply, is read in a heap too small to hold it", async () => {
  const rows = Array.from({ length: 400_000 }, (_, id) => ({ id, name: `customer ${id}`, tags: [{}, {}] }));
  const body = response([step("query", { output: { rows } })]);
  const cwd = folderWith({
    result: { schema_version: "touba-run-result-v1", result: { rows }, trace: documentOf(good) },
    reply: asReply(body),
    text: { content: asReply(body).result.content },
  });
  const env = { NODE_OPTIONS: "--max-old-space-size=40" };
  const { code, spans, stderr } = await convert([".", "--threads", "1"], { cwd, env });
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^3 runs/)]);
  expect(spans.filter(({ name }) => name === "step query")).toHaveLength(2);
});

test("a span keeps a bounded number of events, list items and characters", () => {
  const [root] = spansOf(traceOf(strategy("Main", loop(300, { do: "bind" }))), { level: "full" });
  expect([root.events.length, root.dropped.events > 0]).toEqual([SPAN_LIMITS.events, true]);
  const document = plain();
  const allowed_refs = Array.from({ length: 100 }, (_, i) => `tool:shop/T${i}`);
  insertAfter(document, "scope_entered", [
    "failure_detected",
    { runtime_error_code: "E", failure_family: "handler", allowed_refs },
  ]);
  eventOf(document, "failure_detected").payload.tool_ref = `tool:${"a".repeat(SPAN_LIMITS.valueLength)}`;
  const { attributes } = spansOf(document)
    .flatMap(({ events }) => events)
    .find(({ name }) => name === "failure_detected")!;
  expect(attributes["touba.payload.allowed_refs"]).toEqual(allowed_refs.slice(0, SPAN_LIMITS.listItems));
  expect(attributes).not.toHaveProperty(["touba.payload.tool_ref"]);
});
