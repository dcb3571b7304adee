import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { convert } from "../../src/index.js";
import { newTrace, startDaemon } from "../api/daemon.js";
import { documentOf, execute, generateRuns, pure, strategy, tool } from "../support/standin/index.js";
import { begin, order, Rig, spanCount, upTo } from "./rig.js";

const [TRACE, SPAN] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const SAMPLED = `00-${TRACE}-${SPAN}-01`;
const rootsOf = (spans) => spans.filter(({ attributes }) => attributes["touba.run.status"]);
const linksOf = ({ links }) => links.map((link) => [link.attributes["touba.link.type"], link.traceId, link.spanId]);

function withEventId(segments, eventId) {
  for (const { kind, payload } of segments[0].events) if (kind === "trigger_event_received") payload.event_id = eventId;
  return segments;
}

const triggered = (eventId) =>
  withEventId(
    execute({ entry: strategy("Order", tool("Ship")), trigger: "OnOrder" }, { startMs: Date.now() }),
    eventId,
  );

/** The segments of a run that pauses at least twice. */
function pausing(options, isTriggered = false) {
  for (let seed = 1; ; seed++) {
    const segments = [...generateRuns(seed, 1, options)];
    if (segments.length > 2 && segments[0].header.run.entry_ref.startsWith("trigger:") === isTriggered) return segments;
  }
}

test.each([
  [SAMPLED, "parent"],
  [`order-17:${SAMPLED}`, "parent"],
  [`ann@example.com:${SAMPLED}`, "parent"],
  [`00-${TRACE}-${SPAN}-00`, "link"],
  [`${SAMPLED}:1`, "none"],
  [SAMPLED.toUpperCase(), "none"],
  [`00-${"0".repeat(32)}-${SPAN}-01`, "none"],
  [`00-${TRACE}-${"0".repeat(16)}-01`, "none"],
  [`ff-${TRACE}-${SPAN}-01`, "none"],
])("the run id %s gives %s", async (runId, relation) => {
  const { spans } = await convert(documentOf(order({ runId })));
  const [root] = rootsOf(spans);
  expect(spans.map((span) => span.trace_id === TRACE)).toEqual(spans.map(() => relation === "parent"));
  expect(root.parent_span_id).toBe(relation === "parent" ? SPAN : null);
  expect(root.links.map((link) => link.span_id)).toEqual(relation === "link" ? [SPAN] : []);
});

test("a trigger's event id counts only if it is a traceparent and nothing else", async () => {
  const { spans } = await convert(triggered(`ticket-4:${SAMPLED}`).map(documentOf), { level: "full" });
  expect(JSON.stringify(spans)).not.toContain(TRACE);
});

test("a run that is read before its trigger's event, and given up on after a restart, is whole under its caller", async () => {
  const rig = await Rig.create();
  const [journal, [segment]] = [rig.journal(), triggered(SAMPLED)];
  begin(journal, segment, 1);
  await rig.once();
  journal.append(segment.id, segment.events.slice(1, upTo(segment, "Ship")));
  await rig.once();
  await rig.once(["--abandon-on-exit"]);
  expect(rig.backend.spans).toHaveLength(spanCount([segment]));
  journal.append(segment.id, segment.events.slice(upTo(segment, "Ship")));
  await rig.once();
  const { spans } = rig.backend;
  const ids = new Set(spans.map(({ spanId }) => spanId));
  expect(ids.size).toBe(spans.length);
  expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([TRACE]));
  expect(spans.map(({ parentSpanId }) => parentSpanId).filter((id) => !ids.has(id))).toEqual([SPAN]);
});

test.each([
  ["run id", () => pausing({ runId: SAMPLED })],
  ["run id, with indexes that start again", () => pausing({ runId: SAMPLED, generation: "C" })],
  ["event id", () => withEventId(pausing({}, true), SAMPLED)],
])("with the %s, each resume is a trace that links to its caller and to the root that was sent", async (_, make) => {
  const [rig, segments] = [await Rig.create(), make().slice(0, 3)];
  const journal = rig.journal([segments[0]]);
  begin(journal, segments[1], 1);
  await rig.once(["--retention", "none", "--abandon-after", "36500d"]);
  journal.append(segments[1].id, segments[1].events.slice(1));
  journal.write([segments[2]]);
  await rig.once();
  const roots = rootsOf(rig.backend.spans);
  expect(roots.map(({ parentSpanId }) => parentSpanId)).toEqual([SPAN, undefined, undefined]);
  expect(new Set(roots.map(({ traceId }) => traceId)).size).toBe(3);
  expect(roots.slice(1).map(linksOf)).toEqual(
    roots.slice(0, 2).map(({ traceId, spanId }) => [
      ["resumes", traceId, spanId],
      ["caller", TRACE, SPAN],
    ]),
  );
});

test("a run that was begun in a trace of its own stays there", async () => {
  const [rig, segment] = [await Rig.create(), order({ runId: SAMPLED })];
  const journal = rig.journal();
  begin(journal, segment, upTo(segment, "Reserve"));
  await rig.once();
  // As the migration leaves a record of 0.1.0.
  new Database(join(rig.stateDir, "state.sqlite")).exec("UPDATE runs SET placement = NULL").close();
  journal.append(segment.id, segment.events.slice(upTo(segment, "Reserve")));
  await rig.once();
  expect(rig.backend.spans.map(({ traceId }) => traceId)).not.toContain(TRACE);
  expect(rootsOf(rig.backend.spans).map(linksOf)).toEqual([[["caller", TRACE, SPAN]]]);
});

test("two runs under one caller are each looked up alone, with a root that a summary does not hide", async () => {
  const { posted, ask } = await startDaemon(["--level", "full"]);
  const traces = [newTrace(undefined, { runId: `a:${SAMPLED}` }), newTrace(pure("Total"), { runId: `b:${SAMPLED}` })];
  for (const trace of traces) await posted(trace);
  for (const { run } of traces) {
    const [found] = (await ask(`runs?run_id=${run.run_id}`)).body.runs;
    const { spans } = (await ask(`runs/${found.trace_id}?trace_level=summary`)).body.trace;
    expect(new Set(spans.map((span) => span.attributes["touba.run.id"]))).toEqual(new Set([run.run_id]));
    expect(spans.at(-1)).toMatchObject({ trace_id: TRACE, parent_span_id: SPAN });
  }
});

test("the answer to a POST says what became of its traceparent, and a repeat says the same", async () => {
  const { post } = await startDaemon();
  const [trace, headers] = [newTrace(), { traceparent: SAMPLED, "idempotency-key": "k" }];
  const { body } = await post(trace, "store=false", headers);
  const [{ trace_id: id }] = body.runs;
  expect(body.traceparent).toEqual({ linked: [id], not_linked: [] });
  expect((await post(trace, "store=false", headers)).body).toEqual(body);
  const late = (await post(trace, "", { traceparent: `00-${"ab".repeat(16)}-${SPAN}-01` })).body;
  expect(late.traceparent).toMatchObject({ linked: [], not_linked: [id] });
  expect(JSON.stringify(late)).not.toContain("ab".repeat(16));
  expect((await post(newTrace(), "", { traceparent: "nonsense" })).body.traceparent.message).toContain("not valid");
});
