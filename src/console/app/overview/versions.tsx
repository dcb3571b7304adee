import type { VNode } from "preact";
import type { Pair, Shift } from "../../../analysis/stats-types.js";
import type { Comparison, Figures, Row } from "../../../query/answers.js";
import { printable } from "../../../text.js";
import type { Query } from "../api.js";
import { costText, duration, number, rate, versionText } from "../format.js";
import { Choice } from "../ui/choice.js";
import { Card } from "../ui/parts.js";
import type { RunsLink } from "./reading.js";
import { verdictOf } from "./verdict.js";

const MAX_ROWS = 5;
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const COLUMNS: {
  title: string;
  text(side: Figures): string | undefined;
  runs: Query;
  judged?: keyof Pair["shifts"];
}[] = [
  { title: "Runs", text: ({ count }) => number(count), runs: {} },
  { title: "Failed", text: ({ errors, count }) => rate(errors / count), runs: { status: "error" }, judged: "errors" },
  {
    title: "Median",
    text: ({ p50_ms: median }) => (median === null ? undefined : duration(median)),
    runs: { sort: "duration" },
    judged: "duration",
  },
  {
    title: "Cost of a run",
    text: (side) => costText(side, { per: side.count }),
    runs: { sort: "cost" },
    judged: "cost",
  },
];
const MARKS = { higher: ["bad", "▲", "worse"], lower: ["good", "▼", "better"] } as const;

function PairRow({
  name,
  pair,
  runsOf,
}: {
  name: string;
  pair: Pair;
  runsOf(side: "a" | "b", more: Query): string;
}): VNode {
  return (
    <tr>
      <th scope="row">{printable(name)}</th>
      {COLUMNS.map(({ title, text, runs, judged }) => {
        const shift: Shift = judged ? pair.shifts[judged] : null;
        const [a, b] = (["a", "b"] as const).map((side) => {
          const figure = pair[side].count > 0 && text(pair[side]);
          return figure && <a href={runsOf(side, runs)}>{figure}</a>;
        });
        return (
          <td data-title={title}>
            <span class="muted">{a || b ? [a || "–", " → "] : ""}</span>
            <span class={shift ? `shift ${MARKS[shift][0]}` : undefined}>
              {b || <span class="muted">–</span>}
              {shift && (
                <span role="img" aria-label={MARKS[shift][2]}>
                  {MARKS[shift][1]}
                </span>
              )}
            </span>
          </td>
        );
      })}
    </tr>
  );
}

interface VersionsProps {
  versions: Row[];
  comparison: Comparison | undefined;
  link: RunsLink;
  compare(pair: string): void;
}

export function Versions({ versions, comparison, link, compare }: VersionsProps): VNode | null {
  if (versions.length < 2 && !comparison) return null;
  const { a, b } = comparison?.versions ?? { a: "", b: versions[0]!.name };
  const options = (other: string): Record<string, string> =>
    Object.fromEntries(
      versions
        .filter(({ name }) => name !== other)
        .map(({ name, first_run_at: at }) => [name, `${versionText(name)}, from ${DAY.format(new Date(at!))}`]),
    );
  const choices = (
    <div class="group">
      <Choice label="Old version" options={options(b)} value={a} onChoose={(to) => compare(`${to},${b}`)} />→
      <Choice label="New version" options={options(a)} value={b} onChoose={(to) => compare(`${a || b},${to}`)} />
    </div>
  );
  if (!comparison)
    return (
      <Card title="Versions" aside={choices}>
        <p class="muted">
          The newest versions share no workflow with an earlier one. Choose two to compare them anyway.
        </p>
      </Card>
    );
  const { tone, title, words } = verdictOf(comparison);
  const isShifted = ({ shifts }: Pair): number => Number(Object.values(shifts).some(Boolean));
  const rows = comparison.rows.toSorted((one, other) => isShifted(other) - isShifted(one)).slice(0, MAX_ROWS);
  const runsOf = (filter: Query) => (side: "a" | "b", more: Query) =>
    link({ ...filter, version: comparison.versions[side], ...more });
  return (
    <Card title="Versions" aside={choices}>
      <p class={`notice ${tone}`}>
        <strong>
          {versionText(b)} {title}.
        </strong>
        {words}
      </p>
      <table class="versions">
        <thead>
          <tr>
            {["Workflow", ...COLUMNS.map((column) => column.title)].map((heading) => (
              <th scope="col">{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <PairRow key={row.name} name={row.name} pair={row} runsOf={runsOf({ entry: row.name })} />
          ))}
          {comparison.rows.length > 1 && <PairRow name="All workflows" pair={comparison.total} runsOf={runsOf({})} />}
        </tbody>
      </table>
    </Card>
  );
}
