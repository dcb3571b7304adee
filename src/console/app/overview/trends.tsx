import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Overview, Period } from "../../../query/answers.js";
import { counted } from "../../../text.js";
import type { Query } from "../api.js";
import { costText, duration, money, number, rate, versionText } from "../format.js";
import { Choice } from "../ui/choice.js";
import { Chart, type Measure } from "./chart.js";
import { MAX_ROWS, type RunsLink } from "./reading.js";

/** More marks than these would hide the chart. */
const MAX_MARKED_VERSIONS = 3;

interface TrendProps extends Measure {
  title: string;
  figure: string;
  note: ComponentChildren;
  /** What leads to the runs behind it. */
  runs: Query;
}

export function Trends({ overview, link }: { overview: Overview; link: RunsLink }): VNode {
  const { total, series, versions, entries } = overview;
  const currencies = Object.keys(total.cost_micros);
  const [chosen = "", choose] = useState<string>();
  const currency = currencies.includes(chosen) ? chosen : (currencies[0] ?? "USD");
  const marks = versions
    .slice(0, versions.length - 1 > MAX_MARKED_VERSIONS ? 0 : -1)
    .map(({ name, first_run_at: at }) => ({ at: Date.parse(at!), label: versionText(name) }));
  const timeText = (millis: number | null): string => (millis === null ? "–" : duration(millis));
  const trends: TrendProps[] = [
    {
      title: "Runs",
      figure: number(total.count),
      note: `in ${counted(entries.length, "workflow")}${entries.length < MAX_ROWS ? "" : " or more"}`,
      runs: {},
      layers: [{ tone: "info", value: (period) => period.count }],
      tick: number,
      describe: ({ count }) => counted(count, "run"),
    },
    {
      title: "Failed",
      figure: rate(total.errors / total.count),
      note: counted(total.errors, "run"),
      runs: { status: "error" },
      layers: [{ tone: "bad", value: (period) => period.errors }],
      tick: number,
      describe: ({ errors, count }) => `${number(errors)} of ${number(count)} failed`,
    },
    {
      title: "Duration",
      figure: timeText(total.p50_ms),
      note: `median · p95 ${timeText(total.p95_ms)}`,
      runs: { sort: "duration" },
      layers: [
        { tone: "agent faint", value: (period) => period.p95_ms ?? 0 },
        { tone: "agent", value: (period) => period.p50_ms ?? 0 },
      ],
      tick: (millis) => duration(millis),
      unit: (most) => [3_600_000, 60_000].find((size) => most >= 2 * size) ?? 1,
      describe: (period) => `median ${timeText(period.p50_ms)} · p95 ${timeText(period.p95_ms)}`,
    },
    {
      title: "Cost",
      figure: costText(total) ?? "–",
      note:
        currencies.length > 1 ? (
          <Choice
            label="Currency of the chart"
            options={Object.fromEntries(currencies.map((code) => [code, code]))}
            value={currency}
            onChoose={choose}
          />
        ) : (
          currencies.length > 0 && `${costText(total, { per: total.count })} a run`
        ),
      runs: { sort: "cost", currency: currencies.length > 1 ? currency : undefined },
      layers: [{ tone: "model", value: (period) => period.cost_micros[currency] ?? 0 }],
      tick: (micros) => money(micros, currency).replace(/ .*/, ""),
      describe: (period) => costText(period) ?? "No cost",
    },
  ];
  const during = ({ since_ms: since, until_ms: until }: Period): Query => ({
    last: undefined,
    since: new Date(since).toISOString(),
    until: new Date(until).toISOString(),
  });
  return (
    <div class="trends">
      {trends.map(({ title, figure, note, runs, ...measure }) => (
        <section key={title} class="card trend" aria-label={title}>
          <h2>{title}</h2>
          <p>
            <a href={link(runs)}>{figure}</a> <span class="aside">{note}</span>
          </p>
          <Chart {...{ title, series, marks, measure }} linkOf={(period) => link({ ...runs, ...during(period) })} />
        </section>
      ))}
    </div>
  );
}
