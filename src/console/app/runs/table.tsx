import type { VNode } from "preact";
import type { WholeRun } from "../../../query/answers.js";
import { printable } from "../../../text.js";
import type { Query } from "../api.js";
import { costText, duration, entryText, roughly, versionText } from "../format.js";
import { runHash } from "../route.js";
import { OutcomeBadge, reasonText } from "../ui/outcome.js";
import { Ago, Instant, Meter } from "../ui/parts.js";
import { SortHeading } from "../ui/sort-heading.js";

const MAX_NAMES = 3;
/** Each column's class, heading, and the API's name for its order. */
const COLUMNS = [
  ["name", "Run", "entry"],
  ["state", "Status", undefined],
  ["calls-made", "Agents and tools", undefined],
  ["models", "Model", "model"],
  ["version", "Version", "version"],
  ["took", "Duration", "duration"],
  ["cost", "Cost", "cost"],
  ["when", "Started", "time"],
] as const;
const LARGEST_FIRST = ["time", "duration", "cost"];

function Chips({ type, names }: { type: string; names: string[] }): VNode[] {
  const shown = names.length > MAX_NAMES ? [...names.slice(0, MAX_NAMES), `+${names.length - MAX_NAMES}`] : names;
  return shown.map((name) => <span class={`chip ${type}`}>{printable(name)}</span>);
}

function RunRow({ run, longest }: { run: WholeRun; longest: number }): VNode {
  const isRunning = run.outcome.status === "running";
  return (
    <tr>
      <td class="name">
        <a class="run-link" id={`run-${run.trace_id}`} href={runHash(run.trace_id)}>
          {entryText(run.entry)}
        </a>
        <div class="aside mono">{printable(run.run_id ?? run.trace_id)}</div>
      </td>
      <td class="state">
        <OutcomeBadge run={run} isWaiting={!!run.waiting_since} />
        <div class="aside">{isRunning ? ["Moved ", <Ago at={run.ended_at} />] : reasonText(run)}</div>
      </td>
      <td class="calls-made">
        <div class="chips">
          <Chips type="agent" names={run.agents} />
          <Chips type="tool" names={run.tools} />
        </div>
      </td>
      <td class="models">
        <div class="chips">
          <Chips type="model" names={run.models} />
        </div>
      </td>
      <td class="version mono">{run.version && versionText(run.version)}</td>
      <td class="took">
        {run.timed ? <Meter share={run.duration_ms / longest}>{duration(run.duration_ms)}</Meter> : "Not recorded"}
        {run.waited_ms > 0 && <div class="aside">waited {roughly(run.waited_ms)}</div>}
      </td>
      <td class="cost">{costText(run)}</td>
      <td class="when">
        <Ago at={run.started_at} />
        <div class="aside">
          <Instant at={run.started_at} />
        </div>
      </td>
    </tr>
  );
}

export function RunsTable({ runs, query, change }: { runs: WholeRun[]; query: Query; change(to: Query): void }): VNode {
  const longest = runs.reduce((most, run) => Math.max(most, run.duration_ms), 1);
  const sort = query.sort || "time";
  const isDescending = query.order ? query.order === "desc" : LARGEST_FIRST.includes(sort);
  const sortBy = (key: string): void =>
    change({ sort: key, order: key !== sort ? undefined : isDescending ? "asc" : "desc" });
  return (
    <div class="card flush">
      <table class="runs" aria-label="Runs">
        <thead>
          <tr>
            {COLUMNS.map(([kind, title, key]) => (
              <SortHeading
                class={kind}
                title={title}
                isDescending={key === sort ? isDescending : undefined}
                onSort={key && (() => sortBy(key))}
              />
            ))}
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <RunRow key={run.trace_id} run={run} longest={longest} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
