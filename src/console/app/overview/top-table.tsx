import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Figures, Grouping, Row } from "../../../query/answers.js";
import { printable } from "../../../text.js";
import type { Query } from "../api.js";
import { costText, duration, number, rate } from "../format.js";
import { Card, Meter } from "../ui/parts.js";
import { SortHeading } from "../ui/sort-heading.js";
import type { RunsLink } from "./reading.js";

const FIRST_ROWS = 8;
const TITLES = { entry: "Workflows", tool: "Tools", agent: "Agents", model: "Models" };

interface Column {
  title: string;
  /** What it is sorted by. */
  size(row: Figures): number;
  text(row: Figures): string | undefined;
  /** What leads from the row's runs to those behind this figure. */
  runs: Query;
  class?: string;
}

const durationColumn = (title: string, key: "p50_ms" | "p95_ms" | "total_ms", kind?: string): Column => ({
  title,
  size: (row) => row[key] ?? 0,
  text: (row) => (row.p50_ms === null ? undefined : duration(row[key]!)),
  runs: { sort: "duration" },
  class: kind,
});

function columnsOf(isRuns: boolean, rows: Row[]): Column[] {
  // Currencies cannot be compared, so rows are sorted by the first that occurs.
  const [currency] = rows.flatMap((row) => Object.keys(row.cost_micros));
  const cost: Column = {
    title: "Cost",
    size: (row) => row.cost_micros[currency!] ?? 0,
    text: (row) => costText(row),
    runs: { sort: "cost" },
  };
  return [
    { title: isRuns ? "Runs" : "Calls", size: (row) => row.count, text: (row) => number(row.count), runs: {} },
    {
      title: "Failed",
      size: ({ errors, count }) => errors && errors / count,
      text: ({ errors, count }) => (errors ? rate(errors / count) : undefined),
      runs: isRuns ? { status: "error" } : {},
      class: "failures",
    },
    durationColumn("Median", "p50_ms", "not-on-phones"),
    durationColumn("p95", "p95_ms"),
    durationColumn("Total time", "total_ms", "not-on-phones"),
    ...(rows.some((row) => cost.size(row)) ? [cost] : []),
  ];
}

/** The workflows, tools, agents or models, at first with the costliest on top, or else those that took the most time. */
export function TopTable({
  by,
  rows,
  link,
}: {
  by: Exclude<Grouping, "version">;
  rows: Row[];
  link: RunsLink;
}): VNode | null {
  const [sortTitle, setSortTitle] = useState<string>();
  const [isWhole, setWhole] = useState(false);
  if (!rows.length) return null;
  const columns = columnsOf(by === "entry", rows);
  const sort = columns.find(({ title }) => title === sortTitle) ?? columns.at(-1)!;
  const sorted = rows.toSorted((a, b) => sort.size(b) - sort.size(a));
  const runsOf = ({ name }: Row, { title, runs }: Column): string =>
    link({ [by]: name, ...runs, ...(title === "Failed" && by !== "entry" && { failed_call: name }) });
  const toggle = rows.length > FIRST_ROWS && (
    <button type="button" class="link" onClick={() => setWhole(!isWhole)}>
      {isWhole ? "Show fewer" : `Show ${number(rows.length - FIRST_ROWS)} more`}
    </button>
  );
  return (
    <Card title={TITLES[by]} aside={toggle}>
      <table class={`top-table ${by === "entry" ? "workflow" : by}`}>
        <thead>
          <tr>
            <th scope="col">Name</th>
            {columns.map((column) => (
              <SortHeading
                {...column}
                isDescending={column === sort || undefined}
                onSort={() => setSortTitle(column.title)}
              />
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, isWhole ? undefined : FIRST_ROWS).map((row) => (
            <tr key={row.name}>
              <th scope="row">
                <Meter share={sort.size(row) / sort.size(sorted[0]!)}>
                  <a href={link({ [by]: row.name })} title={printable(row.name)}>
                    {printable(row.name)}
                  </a>
                </Meter>
              </th>
              {columns.map((column) => (
                <td class={column.class}>
                  {column.text(row) ? (
                    <a href={runsOf(row, column)} tabIndex={column.title === "Failed" ? 0 : -1}>
                      {column.text(row)}
                    </a>
                  ) : (
                    <span class="muted">–</span>
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}
