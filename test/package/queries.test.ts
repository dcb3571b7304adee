// The docs' queries and the alerts, as they are written there, on the series of real daemons.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startReceiver, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { partialSuccess } from "../support/receiver.js";
import { agent, call, round, strategy, tool } from "../support/standin/index.js";
import { runOf } from "../support/ticket.js";
import { begin, logged, order, Rig, tamper, upTo } from "../watch/rig.js";
import { CHECKOUT } from "./native-module.js";
import { Timeline } from "./timeline.js";

const DAY = 1440;
const LISTEN = ["--listen", "127.0.0.1:0"];
const PAGES = readdirSync(join(CHECKOUT, "docs")).filter((name) => name.endsWith(".md"));
const QUERIES = ["README.md", ...PAGES.map((name) => `docs/${name}`)]
  .flatMap((path) => [...readFileSync(join(CHECKOUT, path), "utf8").matchAll(/```promql\n(.*?)```/gs)])
  .flatMap(([, block]) => block.split("\n\n"));
const [COST, REFUSALS, FAILURES] = QUERIES;

let seed = 0;

/** Each run costs 0.004 USD, has one refusal, and calls Pay twice. One of the calls fails, unless told otherwise. */
function runs(count: number, { model = "gpt-5", fails = true, agoMs = 60_000 } = {}) {
  const rounds = [{ round: round(100, { costMicros: 4000 }) }];
  const program = strategy(
    "Spend",
    agent("Buyer", rounds, { model: { provider: "openai", id: model, currency: "USD" } }),
    tool("Pay", 1, { secret: "card" }),
    fails ? call(tool("Pay", 1, { error: "ToolExecutionFailed" }), tool("Note")) : tool("Pay"),
  );
  return Array.from({ length: count }, () => {
    const [segment] = runOf(program, ++seed, agoMs);
    segment.events.find(({ kind }) => kind === "secret_handle_authorized").kind = "secret_handle_refused";
    return segment;
  });
}

const cost = (minute: number, runsByModel: Record<string, number>) => [
  COST,
  minute,
  Object.fromEntries(
    Object.entries(runsByModel).map(([model, count]) => [
      `{gen_ai_request_model="${model}",touba_cost_currency="USD"}`,
      0.004 * count,
    ]),
  ),
];
const refusals = (minute: number, count: number) => [
  REFUSALS,
  minute,
  { '{touba_event_kind="secret_handle_refused"}': count },
];
const failures = (minute: number, share?: number) => [
  FAILURES,
  minute,
  share ? { '{gen_ai_tool_name="Pay"}': share } : {},
];

async function pushing(more = {}) {
  const { url, requests } = await startReceiver();
  const env = {
    OTEL_METRICS_EXPORTER: "otlp",
    OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${url}/v1/metrics`,
    OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: "http/json",
    ...more,
  };
  return { env, requests };
}

describe("the docs' queries", () => {
  test("are all tried here", () => expect(QUERIES).toHaveLength(3));

  test("are exact on scrapes, from a first burst, through a restart and a failed scrape", async () => {
    const [rig, timeline] = [await Rig.withRuns(runs(3)), new Timeline()];
    const read = async (segments) => (writeJournal(rig.path, segments), await rig.settled());
    const first = await rig.watch(LISTEN);
    await rig.settled();
    await timeline.scrape(first.url, 1, 9);
    await read(runs(1, { model: "new", fails: false }));
    await timeline.scrape(first.url, 10, 19);
    // These two are never scraped from this process, and the next one passes its count before any scrape.
    await read(runs(2));
    await first.stop();
    writeJournal(rig.path, runs(4));
    const second = await rig.watch(LISTEN);
    await read(runs(2, { fails: false }));
    await timeline.scrape(second.url, 20, 29);
    await timeline.scrape(undefined, 30, 39);
    await read(runs(1));
    await timeline.scrape(second.url, 40, 100);

    await timeline.expect([
      cost(1, { "gpt-5": 3 }),
      refusals(1, 3),
      failures(1, 3 / 6),
      cost(10, { "gpt-5": 3, new: 1 }),
      refusals(10, 4),
      failures(16),
      cost(20, { "gpt-5": 11, new: 1 }),
      refusals(20, 12),
      failures(20, 6 / 16),
      // These windows begin while the scrapes fail.
      failures(41, 1 / 2),
      refusals(95, 1),
      cost(DAY + 35, { "gpt-5": 1 }),
      refusals(75, 9),
      cost(DAY + 15, { "gpt-5": 9, new: 0 }),
    ]);
  });

  test.each([
    ["a random", {}],
    ["a fixed", { OTEL_RESOURCE_ATTRIBUTES: "service.instance.id=nightly" }],
  ])("are exact for Jobs that push once, with %s instance id", async (_, more) => {
    const [{ env, requests }, timeline] = [await pushing(more), new Timeline()];
    for (const segments of [runs(2, { agoMs: 3_600_000 }), [...runs(3), ...runs(1, { fails: false })]])
      await (await Rig.withRuns(segments)).once([], { env });
    expect(requests).toHaveLength(2);
    timeline.push(requests[0].content, 1);
    timeline.push(requests[1].content, 30);
    await timeline.expect([
      cost(1, { "gpt-5": 2 }),
      refusals(1, 2),
      failures(1, 2 / 4),
      cost(30, { "gpt-5": 6 }),
      refusals(30, 6),
      failures(30, 3 / 8),
      cost(DAY, { "gpt-5": 6 }),
      cost(DAY + 10, { "gpt-5": 4 }),
      refusals(70, 4),
      cost(DAY + 31, {}),
    ]);
  });
});

describe("the alerts", () => {
  const expectFiring = (timeline: Timeline, byMinute: Record<number, string[]>) =>
    timeline.expect(
      Object.entries(byMinute).map(([minute, names]) => [
        'count by (alertname) (ALERTS{alertstate="firing"})',
        Number(minute),
        Object.fromEntries(names.map((name) => [`{alertname="ToubaOtel${name}"}`, 1])),
      ]),
      [join(CHECKOUT, "deploy", "alerts.yaml")],
    );

  test("stay quiet for a healthy daemon and a healthy Job", async () => {
    const [rig, timeline, { env, requests }] = [await Rig.withRuns(runs(1)), new Timeline(), await pushing()];
    const daemon = await rig.watch(LISTEN, { env });
    await rig.settled();
    await timeline.scrape(daemon.url, 1, 30);
    await daemon.stop();
    timeline.push(requests[0].content, 30);
    await expectFiring(timeline, { 1: [], 30: [] });
  });

  test("fire on spans that were rejected before the first scrape", async () => {
    const [rig, timeline] = [await Rig.withRuns(runs(1)), new Timeline()];
    rig.backend.answer = (request) => partialSuccess(request, 2);
    const { url } = await rig.watch(LISTEN);
    await until(async () => (await rig.status()).destinations[0].rejected_spans);
    await timeline.scrape(url, 1, 12);
    await expectFiring(timeline, { 1: ["SpansRejected"], 12: ["SpansRejected"] });
  });

  test("fire on a run that vanished before the first scrape", async () => {
    const [rig, timeline, open] = [await Rig.withRuns(runs(1)), new Timeline(), order()];
    const journal = rig.journal();
    begin(journal, open, upTo(open, "Ship"));
    const daemon = await rig.watch(LISTEN);
    await rig.settled();
    journal.db.prepare("DELETE FROM touba_trace_events WHERE segment_id = ?").run(open.id);
    journal.db.prepare("DELETE FROM touba_trace_segments WHERE id = ?").run(open.id);
    await logged(daemon, "segments_vanished");
    await timeline.scrape(daemon.url, 1, 12);
    await expectFiring(timeline, { 1: ["RunsVanished"], 12: ["RunsVanished"] });
  });

  test("go on firing through a restart", async () => {
    const [rig, timeline, bad] = [await Rig.create(), new Timeline(), order()];
    tamper(rig.journal([bad]), bad);
    for (const minute of [1, 11]) {
      const daemon = await rig.watch(LISTEN);
      await until(async () => (await rig.status()).quarantined_runs);
      await timeline.scrape(daemon.url, minute, minute + 7);
      await daemon.stop();
      await timeline.scrape(undefined, minute + 8, minute + 9);
    }
    await expectFiring(timeline, { 8: ["RunsQuarantined"], 10: ["RunsQuarantined"], 12: ["RunsQuarantined"] });
  });

  test("fire on the first metric points that are rejected", async () => {
    const [rig, timeline] = [await Rig.withRuns(runs(1)), new Timeline()];
    // A protobuf answer whose partial success rejects two points.
    const { url } = await startReceiver({ answer: () => ({ body: Buffer.from([0x0a, 2, 0x08, 2]) }) });
    const env = {
      OTEL_METRICS_EXPORTER: "otlp",
      OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: url,
      OTEL_METRIC_EXPORT_INTERVAL: "50",
    };
    const daemon = await rig.watch(LISTEN, { env });
    await logged(daemon, "metrics_failed");
    await timeline.scrape(daemon.url, 1, 20);
    await expectFiring(timeline, { 1: ["MetricsLost"], 20: [] });
  });

  test("fire on a Job that ends with a problem and pushes once", async () => {
    const [rig, timeline, { env, requests }] = [await Rig.create(), new Timeline(), await pushing()];
    const bad = order();
    tamper(rig.journal([bad]), bad);
    await rig.once([], { env });
    timeline.push(requests[0].content, 1);
    await expectFiring(timeline, { 1: ["EndedWithProblem"], 50: ["EndedWithProblem"], 70: [] });
  });
});

describe("the signals about the agents", () => {
  const firing = (...names: string[]) => Object.fromEntries(names.map((name) => [`{alertname="Touba${name}"}`, 1]));
  const many = (count: number, program) => Array.from({ length: count }, () => runOf(program, ++seed)).flat();
  const ask = { do: "approve", pauseMs: 1000 };
  const pausedFor = (agoMs: number) => runOf(strategy("Refund", ask), ++seed, agoMs)[0];
  const pays = (error?: string) => strategy("Checkout", tool("Pay", 1, { error }));
  const spends = (costMicros: number) =>
    strategy(
      "Research",
      agent("Reader", [{ round: round(100, { costMicros }) }], {
        model: { provider: "openai", id: "gpt-5", currency: "USD" },
      }),
    );

  test("each alert is quiet at its threshold, fires beyond it, and clears", async () => {
    const failed = (count: number) => many(count, pays("ToolExecutionFailed"));
    const [young, old] = [pausedFor(23 * 3_600_000), runOf(strategy("Refund", ask), ++seed, 25 * 3_600_000)];
    const usual = [...failed(5), ...many(20, pays()), ...many(1, spends(49e6)), ...runs(10), young];
    const [rig, timeline] = [await Rig.withRuns(usual), new Timeline()];
    const { url } = await rig.watch(LISTEN);
    await rig.settled();
    await timeline.scrape(url, 1, 4);
    writeJournal(rig.path, [...failed(1), ...many(1, spends(2e6)), ...runs(1), old[0]]);
    await rig.settled();
    await timeline.scrape(url, 5, 9);
    writeJournal(rig.path, [old[1]]);
    await rig.settled();
    await timeline.scrape(url, 10, 70);
    const query = 'count by (alertname) (ALERTS{alertstate="firing"})';
    const all = firing("RunsFailing", "SpendHigh", "RefusalsHigh", "ApprovalStale");
    await timeline.expect(
      [
        [query, 4, {}],
        [query, 6, all],
        [query, 70, {}],
      ],
      [join(CHECKOUT, "deploy", "alerts.yaml")],
    );
  });

  test("every query of the dashboard gives its figures", async () => {
    const decided = [...many(2, strategy("Refund", ask)), ...many(1, strategy("Refund", { ...ask, rejected: true }))];
    const segments = [...runs(2), ...many(1, pays()), ...many(1, pays("Declined")), ...decided, pausedFor(7_200_000)];
    const [rig, timeline] = [await Rig.withRuns(segments), new Timeline()];
    const { url } = await rig.watch(LISTEN);
    await rig.settled();
    await timeline.scrape(url, 1, 5);
    const by = (label: string, figures: object) =>
      Object.fromEntries(Object.entries(figures).map(([value, figure]) => [`{${label}="${value}"}`, figure]));
    // Where a figure depends on the clock or on a file's size, the query is rounded or bounded.
    const expected: [Record<string, number>, string?][] = [
      [by("touba_run_status", { success: 5, failure: 1, stopped: 1 })],
      [by("gen_ai_workflow_name", { Checkout: 0.5 })],
      [{ '{gen_ai_request_model="gpt-5",touba_cost_currency="USD"}': 0.008 }],
      [by("touba_event_kind", { secret_handle_refused: 2 })],
      [by("touba_approval_decision", { approved: 2, rejected: 1 })],
      [by("gen_ai_workflow_name", { Refund: 1 })],
      [by("gen_ai_workflow_name", { Refund: 2 }), "round(QUERY / 3600)"],
      [by("gen_ai_tool_name", { Pay: 3 })],
      [
        by("gen_ai_tool_name", { Pay: 0.0095 }),
        'QUERY and on (gen_ai_tool_name) gen_ai_execute_tool_duration_seconds_count{gen_ai_tool_name="Pay"}',
      ],
      [by("gen_ai_request_model", { "gpt-5": 0.156 })],
      [by("destination", { otlp: 0 })],
      [{ "{}": 1 }, "ceil(QUERY)"],
    ];
    const { panels } = JSON.parse(readFileSync(join(CHECKOUT, "deploy", "grafana-dashboard.json"), "utf8"));
    const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
    expect(queries).toHaveLength(expected.length);
    await timeline.expect(
      expected.map(([figures, around = "QUERY"], nth) => [around.replace("QUERY", queries[nth]), 5, figures]),
    );
  });
});
