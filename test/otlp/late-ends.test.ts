// A run is cut, given up on and continued at random, through a ledger that keeps only what the store keeps.
import { expect, test } from "vitest";
import { observerOf } from "../../src/analysis/measure.js";
import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { SegmentReader } from "../../src/formats/touba/segment-reader.js";
import { MemoryLedger } from "../../src/ingest/memory-ledger.js";
import { Publisher } from "../../src/ingest/publisher.js";
import { decodeSpans } from "../../src/otlp/decode.js";
import { joinLateEnds } from "../../src/otlp/late-ends.js";
import { mappingsWith } from "../support/read-text.js";
import { documentOf, execute, generateRuns, Random, skill, strategy, tool } from "../support/standin/index.js";

const SEED = Number(process.env.SEED ?? 1);

/** Each read starts from the first event again, as after a restart or from a copy. */
function follower(segment, level = "summary") {
  const { events, ...header } = JSON.parse(JSON.stringify(documentOf(segment)));
  const publisher = new Publisher(new MemoryLedger(), BUILT_IN_MAPPINGS);
  const self = {
    spans: [],
    measured: [],
    record: undefined,
    read(count = events.length, { giveUp = false, withEvents = true, mappings = BUILT_IN_MAPPINGS } = {}) {
      const reader = new SegmentReader(
        { modifiedAt: 1e12, segmentId: "row", takesAggregate: true },
        { mappings, level, strict: false },
      );
      reader.begin(header, "stream");
      reader.push(events.slice(0, count));
      if (reader.sawTerminal) reader.end();
      const run = reader.progress(withEvents);
      const { record, hasNews } = publisher.admit(run);
      self.record = record;
      for (const { block } of hasNews ? publisher.publish(run, record, undefined, { giveUp }) : []) {
        self.spans.push(...decodeSpans(block));
        observerOf({ record: (...each) => self.measured.push(each) }, () => true, run)?.(block);
      }
      return self;
    },
  };
  return self;
}

const byId = (spans) => spans.toSorted((a, b) => (a.span_id < b.span_id ? -1 : 1));
const total = (spans, key) => spans.reduce((sum, { attributes }) => sum + Number(attributes[key] ?? 0), 0);
const eventsOf = (spans) => spans.flatMap(({ events }) => events.map((event) => JSON.stringify(event))).toSorted();
const outcomeOf = ({ span_id, name, start_ms, end_ms, error, attributes }) => [
  span_id,
  name,
  start_ms,
  end_ms,
  error,
  attributes["gen_ai.operation.name"],
  attributes["touba.cost.micros"] || 0,
];

/** By series, the sum in millionths; and for durations, how many there were. */
function sumsOf(measured) {
  const sums = {};
  for (const [{ name }, value, labels] of measured) {
    const sum = (sums[name + JSON.stringify(labels)] ??= [0, 0]);
    sum[0] += Math.round(value * 1e6);
    sum[1] += Number(name.includes("duration"));
  }
  return sums;
}

function expectOneTree(spans) {
  const ids = new Set(spans.map((span) => span.span_id));
  expect(ids.size, "an id was sent twice").toBe(spans.length);
  expect(spans.filter((span) => !ids.has(span.parent_span_id)).map((span) => span.parent_span_id)).toEqual([null]);
}

test.each(["summary", "full"])("a run that wakes adds up to the undisturbed one, at %s", (level) => {
  const random = new Random(SEED);
  let lateCost = 0;
  for (const segment of generateRuns(SEED, 40)) {
    const { length } = segment.events;
    if (length < 3) continue;
    const { spans: whole, measured } = follower(segment, level).read();
    const run = follower(segment, level);
    for (const cut of [1, 2, 3, 4].map(() => random.int(1, length - 1)).toSorted((a, b) => a - b)) {
      run.read(cut, { giveUp: random.chance(0.7), withEvents: random.chance(0.5) });
      if (random.chance(0.3)) run.read(random.int(1, cut), { giveUp: true });
    }
    const spans = run
      .read()
      .read()
      .spans.filter(({ name }) => name !== "run outcome");
    expectOneTree(spans);
    expect(byId(joinLateEnds(spans)).map(outcomeOf)).toEqual(byId(whole).map(outcomeOf));
    expect(total(spans, "touba.cost.micros")).toBe(total(whole, "touba.cost.micros"));
    expect(total(spans, "gen_ai.usage.cost")).toBeCloseTo(total(whole, "gen_ai.usage.cost"), 9);
    expect(total(spans, "touba.count.call_started")).toBe(total(whole, "touba.count.call_started"));
    if (!whole.some((span) => span.dropped_events)) expect(eventsOf(spans)).toEqual(eventsOf(whole));
    expect(sumsOf(run.measured)).toEqual(sumsOf(measured));
    const late = spans.filter(({ attributes }) => attributes["touba.span.late_end"]);
    expect(late.filter(({ attributes }) => attributes["gen_ai.operation.name"])).toEqual([]);
    lateCost += total(late, "touba.cost.micros");
  }
  expect(lateCost).toBeGreaterThan(0);
});

test("a run that wakes and dies again loses no cost and no event of the time between", () => {
  const random = new Random(SEED);
  for (const segment of generateRuns(SEED + 1, 40)) {
    const [first, last] = [1, 2].map(() => random.int(1, segment.events.length - 1)).toSorted((a, b) => a - b);
    const once = follower(segment).read(last, { giveUp: true }).spans;
    const { spans } = follower(segment).read(first, { giveUp: true }).read(last, { giveUp: true });
    expectOneTree(spans);
    expect([total(spans, "touba.cost.micros"), eventsOf(spans)]).toEqual([
      total(once, "touba.cost.micros"),
      eventsOf(once),
    ]);
  }
});

const [order] = execute(strategy("Order", skill("Pay", tool("Reserve"), tool("Charge")), tool("Ship")));
const inCall = (name) =>
  1 + order.events.findIndex(({ kind, payload }) => kind === "call_started" && payload.target_ref.endsWith(name));

test("a run that was given up on in a state of format 1 gets its late ends, and nothing again", () => {
  const run = follower(order).read(inCall("Charge"), { giveUp: true });
  run.record.incompleteSpans = undefined;
  const { spans } = run.read(inCall("Ship"), { giveUp: true }).read();
  expectOneTree(spans);
  expect(joinLateEnds(spans).map(({ error }) => error)).toEqual(Array(6).fill(null));
});

const hidden = { mappings: mappingsWith("touba", "refs", { skill: { level: "full" } }) };

test.each([
  ["is hidden", (run) => run.read(inCall("Charge")).read(inCall("Ship"), hidden).read(undefined, hidden)],
  ["ends while hidden, and is shown again", (run) => run.read(inCall("Charge")).read(inCall("Ship"), hidden).read()],
  ["is given up on, then hidden", (run) => run.read(inCall("Charge"), { giveUp: true }).read(undefined, hidden)],
  ["becomes visible", (run) => run.read(inCall("Charge"), hidden).read()],
  ["becomes visible after a give-up", (run) => run.read(inCall("Reserve"), { ...hidden, giveUp: true }).read()],
])("an open span that %s arrives once, and not in error", (_, follow) => {
  const { spans } = follow(follower(order));
  expectOneTree(spans);
  const joined = joinLateEnds(spans);
  expect(joined.filter(({ name }) => name === "skill Pay")).toHaveLength(1);
  expect(joined.filter(({ error }) => error)).toEqual([]);
});

test("no governance event is lost when spans that ended while hidden become visible", () => {
  const random = new Random(SEED);
  const refs = Object.fromEntries(["skill", "agent", "tool"].map((type) => [type, { level: "full" }]));
  const mappings = mappingsWith("touba", "refs", refs);
  const indexesOf = (spans) =>
    spans
      .flatMap(({ events }) => events.flatMap(({ attributes }) => attributes["touba.event.sequence_index"] ?? []))
      .toSorted();
  for (const segment of generateRuns(SEED + 2, 60)) {
    const cut = random.int(1, segment.events.length - 1);
    const { spans } = follower(segment)
      .read(cut, { mappings, giveUp: random.chance(0.3) })
      .read(cut)
      .read();
    expectOneTree(spans);
    expect(indexesOf(spans)).toEqual(indexesOf(follower(segment).read().spans));
  }
});

test("decisions that overflow their span come once each, wherever the run is given up on", () => {
  const random = new Random(SEED);
  const [first, ...rest] = order.events;
  const decision = { ...first, kind: "human_approval_decided", payload: { decision: "approved" } };
  const events = [first, ...Array(400).fill(decision), ...rest].map((event, index) => ({
    ...event,
    sequence_index: index,
    event_id: `event:${first.run_id}:${index + 1}`,
  }));
  for (let round = 0; round < 10; round++) {
    const run = follower({ ...order, events });
    for (const cut of [1, 2, 3].map(() => random.int(1, 405)).toSorted((a, b) => a - b))
      run.read(cut, { giveUp: true, withEvents: random.chance(0.5) });
    const { spans } = run.read();
    expectOneTree(spans);
    const decided = eventsOf(spans).filter((event) => event.includes(decision.kind));
    expect([decided.length, new Set(decided).size]).toEqual([400, 400]);
  }
});
