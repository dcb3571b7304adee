import { createTraceState, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { InMemorySpanExporter } from "@opentelemetry/sdk-trace-base";
import { expect, test } from "vitest";
import { convert, exportRun } from "../../src/index.js";
import { decodeSpans } from "../../src/otlp/decode.js";
import { batchOf } from "../support/blocks.js";
import { runCli } from "../support/cli.js";
import { documentOf, generateRuns } from "../support/standin/index.js";

const TRACE = "fixtures/ticket.trace.json";
const CALLER = { traceId: "ab".repeat(16), spanId: "cd".repeat(8) };
const STATE = 'ot=th:8,vendor=a"b\\c';
const contextOf = (more) => trace.setSpanContext(ROOT_CONTEXT, { ...CALLER, traceFlags: 1, ...more });
const flagsOf = (spans) => [...new Set(spans.map(({ flags }) => flags))].toSorted();

test("our own trace ids are sampled and random", async () => {
  expect(flagsOf((await convert(TRACE)).spans)).toEqual([0x103]);
});

test.each([
  ["00", 1],
  ["01", 1],
  ["03", 3],
])("under a caller with the flags %s, spans are sampled, and random only if he says so", async (given, flags) => {
  const { stdout } = await runCli(["convert", TRACE, "--parent", `00-${CALLER.traceId}-${CALLER.spanId}-${given}`]);
  expect(flagsOf(JSON.parse(stdout).resourceSpans[0].scopeSpans[0].spans)).toEqual([0x100 | flags, 0x300 | flags]);
});

test("each caller gets span ids of its own, and a resume still links to its pause's root", async () => {
  const documents = [...generateRuns(11, 40)].map(documentOf);
  const callers = [undefined, {}, { traceId: "12".repeat(16) }, { spanId: "34".repeat(8) }];
  const ids = [];
  for (const caller of callers) {
    const { spans } = await convert(documents, { context: caller && contextOf(caller) });
    const roots = spans.filter(({ attributes }) => attributes["touba.run.status"]);
    const links = spans.flatMap((span) => span.links);
    expect(links.length).toBeGreaterThan(0);
    for (const { trace_id, span_id } of links)
      expect(roots).toContainEqual(expect.objectContaining({ trace_id, span_id }));
    ids.push(...spans.map((span) => span.span_id));
  }
  expect(new Set(ids).size).toBe(ids.length);
});

test.each([true, false])("an exporter gets the trace state, the schema URLs and isRemote %s", async (isRemote) => {
  const exporter = new InMemorySpanExporter();
  await exportRun(TRACE, {
    exporter,
    context: contextOf({ isRemote, traceFlags: 3, traceState: createTraceState(STATE) }),
  });
  const spans = exporter.getFinishedSpans();
  for (const span of spans) {
    const { traceFlags, traceState } = span.spanContext();
    expect([traceFlags, traceState.serialize()]).toEqual([3, STATE]);
    expect(span.parentSpanContext.isRemote).toBe(isRemote && span.parentSpanContext.spanId === CALLER.spanId);
  }
  for (const { schemaUrl } of [spans[0].resource, spans[0].instrumentationScope]) expect(schemaUrl).toMatch(/schemas/);
});

test("a link to a caller has his flags and trace state, unless that is none", async () => {
  for (const [traceState, kept] of [[STATE, STATE], ["a=\n"], [`a=${"b".repeat(600)}`]]) {
    const { block } = await batchOf([...generateRuns(1, 1)].slice(0, 1), {
      caller: { link: { ...CALLER, traceFlags: 0, traceState } },
    });
    const { flags, links } = decodeSpans(block).at(-1);
    expect([flags, links[0].flags, links[0].trace_state]).toEqual([0x103, 0x300, kept]);
  }
});

test("--tracestate goes onto every span under --parent", async () => {
  const parent = `00-${CALLER.traceId}-${CALLER.spanId}-01`;
  const { stdout } = await runCli(["convert", TRACE, "--parent", parent, "--tracestate", STATE]);
  const { spans } = JSON.parse(stdout).resourceSpans[0].scopeSpans[0];
  expect(new Set(spans.map(({ traceState }) => traceState))).toEqual(new Set([STATE]));
});
