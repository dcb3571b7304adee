// What a Prometheus would hold after real scrapes and pushes, laid out on a clock of minutes for promtool.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { tempFolder } from "../support/cli.js";
import { run } from "../support/processes.js";

const TARGET = 'job="touba-otel",instance="sidecar:8792"';
const underscored = (name: string) => name.replaceAll(".", "_");
const byKey = (pairs = []) => Object.fromEntries(pairs.map(({ key, value }) => [underscored(key), value.stringValue]));

export class Timeline {
  readonly #series = new Map<string, (string | undefined)[]>();
  #lastScraped: string[] = [];

  /** Scrapes once, and has that page stand for each minute of the period. No URL is a scrape that fails. */
  async scrape(url: string | undefined, from: number, to = from) {
    const page = url ? await (await fetch(`${url}/metrics`)).text() : "";
    const lines = [...`up ${url ? 1 : 0}\n${page}`.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)];
    const samples = new Map(lines.map(([, name, labels = "", value]) => [`${name}{${TARGET},${labels}}`, value]));
    // promtool's clock starts at zero, so a time of ours is moved to it.
    for (const [series, value] of samples)
      if (series.includes("_timestamp_seconds{") && Number(value))
        samples.set(series, String(60 * from + Number(value) - Date.now() / 1000));
    for (const series of this.#lastScraped) this.#put(series, from, "stale");
    for (const [series, value] of samples) for (let at = from; at <= to; at++) this.#put(series, at, value);
    this.#lastScraped = [...samples.keys()];
  }

  /** Names an OTLP/JSON request's points as Prometheus does. Of a histogram, only the count is kept. */
  push(request: Buffer, minute: number) {
    const [{ resource, scopeMetrics }] = JSON.parse(request.toString()).resourceMetrics;
    const { service_name: job, service_instance_id: instance } = byKey(resource.attributes);
    for (const { name, sum, histogram, gauge } of scopeMetrics[0].metrics)
      for (const { attributes, asDouble, count } of (sum ?? histogram ?? gauge).dataPoints) {
        const labels = Object.entries({ job, instance, ...byKey(attributes) }).map(([key, text]) => `${key}="${text}"`);
        const suffix = sum ? "_total" : histogram ? "_seconds_count" : "";
        this.#put(`${underscored(name)}${suffix}{${labels}}`, minute, String(asDouble ?? count));
      }
  }

  /** Fails unless each query gives exactly these figures, by their labels, to a millionth. */
  async expect(checks: [query: string, minute: number, figures: Record<string, number>][], ruleFiles: string[] = []) {
    const test = {
      interval: "1m",
      input_series: [...this.#series].map(([series, values]) => ({
        series,
        values: Array.from(values, (value) => value ?? "_").join(" "),
      })),
      promql_expr_test: checks.map(([query, minute, figures]) => ({
        expr: `round((${query}\n) * 1e6)`,
        eval_time: `${minute}m`,
        exp_samples: Object.entries(figures).map(([labels, value]) => ({ labels, value: Math.round(value * 1e6) })),
      })),
    };
    const file = join(tempFolder(), "tests.yaml");
    writeFileSync(file, stringify({ rule_files: ruleFiles, tests: [test] }));
    await run("promtool", ["test", "rules", file]);
  }

  #put(series: string, minute: number, value: string) {
    (this.#series.get(series) ?? this.#series.set(series, []).get(series)!)[minute] = value;
  }
}
