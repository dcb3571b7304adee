// The overview's short lists of runs that may need someone.
import type { ComponentChildren, VNode } from "preact";
import type { WholeRun } from "../../../query/answers.js";
import { counted } from "../../../text.js";
import { entryText } from "../format.js";
import { runHash } from "../route.js";
import { awaitedIn, reasonText } from "../ui/outcome.js";
import { Ago, Card, type Tone } from "../ui/parts.js";
import { LISTED_RUNS, type RunsLink } from "./reading.js";

interface Found {
  runs: WholeRun[];
  total: number;
  link: RunsLink;
}

interface RunListProps extends Omit<Found, "link"> {
  title: string;
  tone: Tone;
  all: string;
  none: string;
  about(run: WholeRun): ComponentChildren;
  time(run: WholeRun): VNode;
}

const RunList = ({ title, tone, runs, total, all, none, about, time }: RunListProps): VNode => (
  <Card title={title} aside={total > 0 && <a href={all}>{counted(total, "run")}</a>}>
    {!total && <p class="muted">{none}</p>}
    <ul class={`run-list ${tone}`}>
      {runs.slice(0, LISTED_RUNS).map((run) => (
        <li key={run.trace_id}>
          <a href={runHash(run.trace_id)}>
            <strong>{entryText(run.entry)}</strong>
            {time(run)}
            <span class="aside">{about(run)}</span>
          </a>
        </li>
      ))}
    </ul>
  </Card>
);

export const Waiting = ({ link, ...found }: Found): VNode => (
  <RunList
    {...found}
    title="Waiting for approval"
    tone="warn"
    all={link({ status: "waiting", last: undefined, since: undefined, until: undefined })}
    none="Nothing is waiting."
    about={(run) => `For ${awaitedIn(run.reason)} · ${run.run_id ?? run.trace_id}`}
    time={(run) => <Ago at={run.waiting_since!} bare />}
  />
);

export const LatestFailures = ({ link, ...found }: Found): VNode => (
  <RunList
    {...found}
    title="Latest failures"
    tone="bad"
    all={link({ status: "error" })}
    none="No run has failed."
    about={(run) => reasonText(run) ?? run.outcome.status}
    time={(run) => <Ago at={run.ended_at} />}
  />
);

export const Running = ({ link, ...found }: Found): VNode => (
  <RunList
    {...found}
    title="Running now"
    tone="info"
    all={link({ status: "running" })}
    none="Nothing is running."
    about={(run) => ["Last moved ", <Ago at={run.ended_at} />]}
    time={(run) => <Ago at={run.started_at} bare />}
  />
);
