import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { Names, RunsPage as Page } from "../../../query/answers.js";
import { counted } from "../../../text.js";
import type { Get, Query } from "../api.js";
import { number } from "../format.js";
import { useKeys, useTitle } from "../hooks.js";
import { useLivePages } from "../live-pages.js";
import { currentRoute, go, hashOf, runHash } from "../route.js";
import { Frame, LoadMore } from "../ui/frame.js";
import { Empty } from "../ui/parts.js";
import { NothingInRange, RangeChoice } from "../ui/range.js";
import { Filters } from "./filters.js";
import { RunsTable } from "./table.js";

const PAGE_ROWS = "50";
const NAMES_MILLIS = 30_000;

/** Names seldom change, so one read of them serves many searches. */
let suggested: { names: Names; at: number } | undefined;
/** The link that the user last followed from the list, to which Back returns. */
let opened: { hash: string; linkId: string } | undefined;

async function readPage(get: Get, query: Query, cursor: string | undefined): Promise<Page> {
  if (!suggested || Date.now() - suggested.at > NAMES_MILLIS) suggested = { names: await get("names"), at: Date.now() };
  return get("search", { ...query, limit: PAGE_ROWS, cursor });
}

function step(by: number): void {
  const links = [...document.querySelectorAll<HTMLElement>(".run-link")];
  links[Math.max(0, links.indexOf(document.activeElement as HTMLElement) + by)]?.focus();
}

export function RunsPage({ query: given }: { query: Query }): VNode {
  useTitle("Runs");
  // The API's first search calls the id `run_id`, and links may too.
  const { run_id: runId, ...rest } = given;
  const query: Query = { id: runId, ...rest };
  const hash = hashOf("runs", query);
  const live = useLivePages<Page>(hash, (get, cursor) => readPage(get, query, cursor), { isKept: true });
  useKeys({ j: () => step(1), k: () => step(-1), ArrowDown: () => step(1), ArrowUp: () => step(-1) });
  useLayoutEffect(() => void (opened?.hash === hash && document.getElementById(opened.linkId)?.focus()), []);

  const search = (next: Query): void => {
    // No run id that Touba makes has this shape.
    if (/^[0-9a-f]{32}$/i.test(next.id ?? "")) location.assign(runHash(next.id!.toLowerCase()));
    else if (hashOf("runs", next) === hashOf("runs", currentRoute().query)) live.refresh();
    else go("runs", next);
  };
  const change = (to: Query): void => go("runs", { ...query, ...to });
  const first = live.data?.[0];
  const runs = live.data?.flatMap((page) => page.runs) ?? [];
  return (
    <Frame
      live={live}
      heading={<h1>Runs</h1>}
      tools={<RangeChoice query={query} change={change} />}
      form={<Filters query={query} names={suggested?.names} search={search} />}
    >
      {first && runs.length > 0 && (
        <div class="stack" onClick={({ target }) => (opened = { hash, linkId: (target as Element).id })}>
          <p class="muted" role="status">
            <strong>{counted(first.total, "run")}</strong>
            {live.more && `, of which ${number(runs.length)} are shown`}
          </p>
          <RunsTable runs={runs} query={query} change={change} />
        </div>
      )}
      {first && !runs.length && !live.more && (
        <Empty title="No retained run matches">
          <NothingInRange path="runs" query={query} />A run that was refused is in the{" "}
          <a href="#/quarantine">quarantine</a>, and <a href="#/status">Delivery</a> shows what is watched and how long
          runs are kept.
        </Empty>
      )}
      <LoadMore live={live} />
    </Frame>
  );
}
