import { AggregatorRegistry, Counter, Gauge, Registry } from "prom-client";
import type { Metrics } from "../daemon/metrics/metrics.js";
import { familiesOf } from "../daemon/metrics/prometheus.js";
import type { Status } from "../query/status.js";
import type { WaitingRuns } from "../store/waits.js";
import type { Content } from "./http.js";

type Samples = number | [label: string, value: number][];

/** Each metric's name, its field in a destination's status, and its help. */
const DESTINATION_METRICS = [
  ["delivery_lag_seconds", "lag_seconds", "The age of the oldest span that waits for delivery"],
  ["queued_spans", "queued_spans", "Spans that wait for delivery"],
  ["parked_spans", "parked_spans", "Spans that were refused and wait for a replay"],
  ["undecided_spans", "undecided_spans", "Spans that wait for their run's outcome"],
  ["sampled_out_runs_total", "sampled_out_runs", "Runs that sampling left out"],
  ["sampled_out_spans_total", "sampled_out_spans", "The spans of those runs"],
  ["omitted_spans_total", "omitted_spans", "Spans that were over the cap on a trace's size"],
  ["sent_spans_total", "sent_spans", "Spans that were accepted"],
  ["rejected_spans_total", "rejected_spans", "Spans that were rejected in a partly accepted request, and are lost"],
  ["delivery_retries_total", "retries", "Requests that failed and were tried again"],
] as const;

/** The daemon's own metrics, from its status. Labels are destination names and codes, so they are few and never private. */
function registryOf(status: Status, metricsLostAt: number): Registry {
  const registry = new Registry();
  const add = (name: string, help: string, samples: Samples, label: string = "destination"): void => {
    const options = {
      name: `touba_otel_${name}`,
      help,
      labelNames: typeof samples === "number" ? [] : [label],
      registers: [registry],
    };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    if (typeof samples === "number") metric.inc(samples);
    else for (const [key, value] of samples) metric.inc({ [label]: key }, value);
  };
  const { counters, journals, reading_since: readingSince } = status;

  add(
    "problems",
    "Things that are wrong now; touba-otel status explains them",
    status.problems.map(({ code }) => [code, 1]),
    "code",
  );
  add(
    "read_lag_seconds",
    "How long the present backlog has been being read",
    readingSince ? Math.max(0, Date.now() - Date.parse(readingSince)) / 1000 : 0,
  );
  for (const [name, field, help] of DESTINATION_METRICS)
    add(
      name,
      help,
      status.destinations.map((destination) => [destination.name, destination[field]]),
    );
  add("runs_total", "Run segments read", counters.runs);
  add("open_runs", "Runs that have spans open", status.open_runs);
  add("abandoned_runs_total", "Runs whose open spans were sent as incomplete", counters.abandoned_runs);
  add("quarantined_runs", "Runs in quarantine", status.quarantined_runs);
  add(
    "vanished_segments_total",
    "Segments known to have left a journal before they were read",
    counters.vanished_segments,
  );
  add("omitted_values_total", "Values that a guard left out", counters.omitted_values);
  add(
    "notices_total",
    "Unknown kinds and keys, and breaches of the audit's rules, that were tolerated",
    Object.entries(counters.notices),
    "code",
  );
  add(
    "journal_lock_hold_max_seconds",
    "The longest that a read has held a journal's lock",
    status.longest_lock_hold_ms / 1000,
  );
  add(
    "journal_fullness_ratio",
    "How full the fullest journal is; at 1, Touba stops runs",
    Math.max(0, ...journals.map(({ fullness }) => fullness)),
  );
  add("store_bytes", "The size of the store", status.store.bytes);
  add("store_max_bytes", "The store's cap", status.store.max_bytes);
  add(
    "metrics_lost_timestamp_seconds",
    "When pushed metric points were last rejected or given up, or 0",
    metricsLostAt / 1000,
  );
  return registry;
}

function waitsRegistry(waits: WaitingRuns[]): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string): Gauge =>
    new Gauge({ name, help, labelNames: ["gen_ai_workflow_name", "touba_run_reason"], registers: [registry] });
  const runs = gauge("touba_waiting_runs", "Runs that are paused for an approval or an answer");
  const longest = gauge("touba_longest_wait_seconds", "How long the first of the paused runs has waited");
  for (const { workflow, reason, count, since } of waits) {
    const labels = { ...(workflow && { gen_ai_workflow_name: workflow }), touba_run_reason: reason };
    runs.set(labels, count);
    longest.set(labels, Math.max(0, Date.now() - since) / 1000);
  }
  return registry;
}

/** `isScrape` is false for a HEAD request, whose sender never sees the figures. */
export async function metricsPage(status: Status, metrics: Metrics, isScrape: boolean): Promise<Content> {
  const fromSpans = AggregatorRegistry.aggregate([familiesOf(isScrape ? await metrics.scrape() : [])]);
  const registry = Registry.merge([
    registryOf(status, metrics.lostAt),
    waitsRegistry(metrics.waitingRuns()),
    fromSpans as Registry,
  ]);
  return { type: registry.contentType, body: await registry.metrics() };
}
