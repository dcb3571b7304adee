import { describe, expect, test } from "vitest";
import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { SegmentReader } from "../../src/formats/touba/segment-reader.js";
import { noticeMessage } from "../../src/ingest/messages.js";
import { reportOf } from "../../src/ingest/report.js";
import { Tally } from "../../src/ingest/tally.js";
import { assignIds } from "../../src/otlp/block.js";
import { decodeSpans } from "../../src/otlp/decode.js";
import { summarised } from "../../src/query/summarised.js";
import { decisions, outcome, response, step } from "../support/pilotage.js";
import { mappingsWith, readOnce, TextReader } from "../support/read-text.js";
import {
  agent,
  documentOf,
  execute,
  loop,
  parallel,
  pure,
  round,
  skill,
  strategy,
  tool,
} from "../support/standin/index.js";
import type { Fields, TraceDocument } from "../support/standin/index.js";
import { assertWellFormed } from "../support/trees.js";
import { RequestLog } from "../support/webcodex.js";
import { eventOf, insertAfter, named, renumber, spansOf, traceOf } from "./documents.js";

const approvals = (times: number) => loop(times, { do: "approve" });
const countOf = (spans: { events: { name: string }[] }[], kind: string) =>
  spans.flatMap(({ events }) => events).filter(({ name }) => name === kind).length;

/** The run as a journal gives it while it is open, with its open spans as they are stored. */
function readOpen({ events, ...header }: TraceDocument, count: number, level: "summary" | "full" = "full") {
  const reader = new SegmentReader({ modifiedAt: 0 }, { mappings: BUILT_IN_MAPPINGS, level, strict: false });
  reader.begin(header, "stream");
  reader.push(events.slice(0, count));
  if (reader.sawTerminal) reader.end();
  const segment = reader.progress(false)!;
  const unsigned = Buffer.concat([segment.spans, segment.openSpans ?? Buffer.alloc(0)]);
  const { block } = assignIds(unsigned, segment.traceId);
  return { segment, spans: [...decodeSpans(block)] };
}

describe("no governance event is lost", () => {
  test("past a span's 128 events", () => {
    const spans = spansOf(traceOf(strategy("Main", approvals(300), { do: "approve", rejected: true })));
    expect([countOf(spans, "human_approval_decided"), countOf(spans, "human_approval_rejected")]).toEqual([301, 1]);
    expect(spans.map(({ name, events }) => `${name} ${events.length}`)).toEqual([
      ...Array(8).fill("more events 128"),
      "more events 52",
      "invoke_workflow Main 128",
    ]);
  });

  test("past its 48 KiB, even for one event that is larger by itself", () => {
    const document = traceOf(strategy("Main", tool("Find")));
    const list = Array.from({ length: 32 }, (_, i) => `tool:shop/${"long".repeat(120)}${i}`);
    const lists = {
      allowed_refs: list,
      missing_fields: list,
      missing_capabilities: list,
      secret_handles_refused: list,
    };
    const failure = { ...lists, runtime_error_code: "Denied", failure_family: "authority", failure_mode: "run" };
    const refusals = Array.from({ length: 9 }, (): [string, Fields] => [
      "agent_capability_refused",
      { allowed_refs: list },
    ]);
    insertAfter(document, "scope_entered", ...refusals, ["failure_detected", failure]);
    const spans = spansOf(document);
    expect([countOf(spans, "agent_capability_refused"), countOf(spans, "failure_detected")]).toEqual([9, 1]);
    for (const span of spans) expect(JSON.stringify(span).length).toBeLessThan(64 * 1024);
  });

  test("from the open spans that are kept for giving up, and the spans keep their ids", () => {
    const document = traceOf(strategy("Main", skill("Review", approvals(100))));
    const ids = readOpen(document, Infinity).spans.map((span) => span.span_id);
    for (const count of [20, 163, 170, 330, 480]) {
      const { spans } = readOpen(document, count);
      const decided = document.events.slice(0, count).filter(({ kind }) => kind === "human_approval_decided");
      expect(countOf(spans, "human_approval_decided")).toBe(decided.length);
      expect(ids).toEqual(expect.arrayContaining(spans.map((span) => span.span_id)));
    }
  });

  test("when level full is shown as summary, on pages of any size", () => {
    const checks = loop(6, pure("Check", approvals(10), pure("Deeper", approvals(40))));
    const { spans } = readOpen(traceOf(strategy("Main", approvals(20), checks)), Infinity);
    for (const size of [1, 2, 5, spans.length]) {
      const shown: typeof spans = [];
      for (let at = 0, awaited: number[] = []; at < spans.length; at += size) {
        const page = summarised(spans.slice(at, at + size), BUILT_IN_MAPPINGS.touba!, awaited);
        shown.push(...page.spans);
        awaited = page.awaited;
      }
      expect(countOf(shown, "human_approval_decided")).toBe(320);
      expect(Math.max(...shown.map(({ events }) => events.length))).toBeLessThanOrEqual(128);
      const ids = [null, ...shown.map((span) => span.span_id)];
      expect(shown.filter((span) => !ids.includes(span.parent_span_id))).toEqual([]);
    }
  });

  test("of Pilotage", () => {
    const body = response([step("rows", decisions("rows", ...Array(400).fill("continue")))]);
    const mappings = mappingsWith("pilotage", "events", { decision: { level: "summary" } });
    const { spans } = readOnce(JSON.stringify(body), { mappings });
    assertWellFormed(spans);
    expect(countOf(spans, "decision")).toBe(400);
  });

  test.each([100, 200, 300])("of WebCodex, or sent twice, when it is given up on after %i", (first) => {
    const [reader, log] = [new TextReader(), new RequestLog("0f8e2c1a-7b3d-4e5f-9a6b-1c2d3e4f5a6b").dispatched()];
    for (let i = 1; i <= 400; i++) {
      log.event("tool_store_connection_slow", { domain: "jobs", wait_ms: i });
      if (i === first) reader.read(log.text, { giveUp: true });
    }
    reader.read(log.returned().finished().text);
    expect(countOf(reader.spans, "tool_store_connection_slow")).toBe(400);
  });
});

test("what is left out is named by field and run, and by trace where the run id is withheld", () => {
  const asking = agent("Ask", [{ round: round(5) }], { model: { provider: "openai", id: "/srv/models/x" } });
  const program = strategy("Main", asking, loop(100, { do: "bind" }));
  const [open, withheld] = ["order-7", "ann@example.com"].map(
    (runId) => readOpen(traceOf(program, { runId }), Infinity).segment,
  );
  const linesOf = ({ notices } = open!) => notices.map((notice) => noticeMessage("a.json", notice).split(": ")[2]);
  expect(linesOf(open)).toContain("left out 1 value of gen_ai.request.model in run order-7");
  expect(linesOf(open)).toContain("dropped 73 routine events, the first in run order-7");
  expect(linesOf(withheld)).toContain(`left out 1 value of touba.run.id in trace ${withheld!.traceId}`);
  const tally = new Tally();
  tally.note("a.json", open!);
  const report = reportOf(tally, []);
  expect(report).toMatchObject({ notices: [], omitted_values: 2, dropped_events: 73 });
  expect(report.omitted_fields).toContainEqual({
    field: "gen_ai.request.model",
    count: 1,
    source: "a.json",
    run: "run order-7",
  });
});

describe("a resume inside a group", () => {
  const segments = execute(strategy("Main", parallel(skill("Review", { do: "approve", groupPauseMs: 5000 }))));

  test.each([false, true])("is tied to its pause (indexes start again: %s)", (restarts) => {
    const [paused, resumed] = segments.map((segment) => {
      const document = documentOf(segment);
      return readOpen(restarts ? renumber(document, 0) : document, Infinity).segment;
    });
    expect(resumed!.resumes).toBeDefined();
    expect(paused!.pauses).toContain(resumed!.resumes);
  });
});

describe("the root", () => {
  const spending = (currency: string, ...attemptsMs: number[]) =>
    agent("Ask", [{ round: { attemptsMs, costMicros: 700 } }], {
      model: { provider: "openai", id: currency, currency },
    });
  const document = traceOf(strategy("Main", spending("USD", 5), spending("EUR", 5, 5), spending("USD", 5)));
  const totalsOf = (attributes: Fields) =>
    Object.fromEntries(Object.entries(attributes).filter(([key]) => key.includes("cost")));

  test("has its cost by currency, under names that nothing adds up", () => {
    const spans = spansOf(document);
    expect(totalsOf(named(spans, "invoke_workflow Main").attributes)).toEqual({
      "touba.total_cost.micros.USD": 1400,
      "touba.total_cost.micros.EUR": 700,
      "touba.total_cost.unsettled": 1,
    });
    expect(named(spans, "chat EUR").attributes["touba.air.digest"]).toBe(document.run.air_digest);
  });

  test("counts the open request of a run that is given up on", () => {
    const rootAfter = (nth: number) =>
      readOpen(document, eventOf(document, "provider_cost_recorded", nth).sequence_index + 1).spans.find(
        (span) => !span.parent_span_id,
      )!;
    expect(totalsOf(rootAfter(0).attributes)).toEqual({ "touba.total_cost.unsettled": 1 });
    expect(totalsOf(rootAfter(1).attributes)).toEqual({ "touba.total_cost.micros.USD": 700 });
  });

  test("has no cost where a mapping withholds that of requests", () => {
    const mappings = mappingsWith("touba", "attributes", { "touba.cost.micros": "omit" });
    expect(totalsOf(named(spansOf(document, { mappings }), "invoke_workflow Main").attributes)).toEqual({});
  });

  test("of Pilotage names the step that failed", () => {
    const failed = { outcome: outcome("partial") };
    const steps = [
      step("flush", { calls: "stored.flush", ...failed }),
      step("flush/pump", { calls: "pump.main", ...failed }),
    ];
    const { spans } = readOnce(JSON.stringify(response(steps, { status: "partial" })));
    expect(spans.find((span) => !span.parentSpanId)!.attributes).toMatchObject({
      "pilotage.failure.step_id": "flush/pump",
      "touba.failure.target_ref": "pump.main",
    });
  });
});
