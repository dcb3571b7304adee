import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Query } from "../api.js";
import { useTitle } from "../hooks.js";
import { useLive } from "../live.js";
import { go, hashOf } from "../route.js";
import { Choice } from "../ui/choice.js";
import { Frame } from "../ui/frame.js";
import { Empty } from "../ui/parts.js";
import { NothingInRange, RangeChoice } from "../ui/range.js";
import { type Reading, readOverview, type RunsLink } from "./reading.js";
import { LatestFailures, Running, Waiting } from "./run-lists.js";
import { TopTable } from "./top-table.js";
import { Trends } from "./trends.js";
import { Versions } from "./versions.js";

const PAUSE_MILLIS = 5000;

function Figures({ reading, query }: { reading: Reading; query: Query }): VNode {
  const { overview, failed, running, comparison } = reading;
  const link: RunsLink = (more) => hashOf("runs", { ...query, compare: undefined, ...more });
  const waiting = <Waiting {...overview.waiting} link={link} />;
  if (!overview.total.count)
    return (
      <>
        <Empty title={overview.newest_run_at ? "No run matches" : "No runs yet"}>
          <NothingInRange path="" query={query} />
          Runs appear here as they happen. <a href="#/status">Delivery</a> shows what is watched and how long runs are
          kept.
        </Empty>
        {overview.waiting.total > 0 && waiting}
      </>
    );
  return (
    <>
      <Trends overview={overview} link={link} />
      <div class="board">
        <div class="run-lists">
          {waiting}
          <LatestFailures {...failed} link={link} />
          <Running {...running} link={link} />
        </div>
        <div class="tables">
          <Versions
            versions={overview.versions}
            comparison={comparison}
            link={link}
            compare={(pair) => go("", { ...query, compare: pair })}
          />
          <TopTable by="entry" rows={overview.entries} link={link} />
        </div>
      </div>
      <div class="tables in-pairs">
        <TopTable by="tool" rows={overview.tools} link={link} />
        <div class="tables">
          <TopTable by="agent" rows={overview.agents} link={link} />
          <TopTable by="model" rows={overview.models} link={link} />
        </div>
      </div>
    </>
  );
}

export function OverviewPage({ query }: { query: Query }): VNode {
  useTitle("Overview");
  const live = useLive<Reading>(hashOf("", query), {
    read: (get) => readOverview(get, query),
    pauseMillis: PAUSE_MILLIS,
    isKept: true,
  });
  // With one workflow chosen, the answer names no other.
  const workflows = useRef<Record<string, string>>({ "": "All workflows" }).current;
  for (const { name } of live.data?.overview.entries ?? []) workflows[name] = name;
  const change = (to: Query): void => go("", { ...query, ...to });
  const tools = (
    <>
      <Choice label="Workflow" options={workflows} value={query.entry} onChoose={(entry) => change({ entry })} />
      <RangeChoice query={query} change={change} />
    </>
  );
  return (
    <Frame live={live} heading={<h1>Overview</h1>} tools={tools}>
      {live.data && <Figures reading={live.data} query={query} />}
    </Frame>
  );
}
