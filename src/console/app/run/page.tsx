import type { VNode } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { counted } from "../../../text.js";
import type { Query } from "../api.js";
import { entryText } from "../format.js";
import { useTitle } from "../hooks.js";
import { useLive } from "../live.js";
import { Frame } from "../ui/frame.js";
import { OutcomeBadge, reasonText } from "../ui/outcome.js";
import { Empty, Notice } from "../ui/parts.js";
import { SelectSpan } from "./call-link.js";
import { Explorer } from "./explorer.js";
import { Lead, pendingWait } from "./lead.js";
import { isPartial, type LoadedRun, loadRun, spanCount, SPANS_AT_ONCE } from "./loading.js";
import { useChoice } from "./selection.js";
import { type SpanNode, SpanTree } from "./span-tree.js";
import { Figures, NotableCalls } from "./summary.js";

/** No later event changes a run that has ended so. */
const FINAL_STATUSES = ["success", "failure", "cancelled"];

/** A call that begins stores no span, and so a running run moves without a change that the daemon reports. */
const isDue = ({ story: { outcome } }: LoadedRun, hasAnyRunChanged: boolean): boolean =>
  outcome.status === "running" || (hasAnyRunChanged && !FINAL_STATUSES.includes(outcome.status));

/** The later segment that the address names, or else the cause, or else the beginning. */
function firstShown(tree: SpanTree, { story }: LoadedRun, id: string): SpanNode | undefined {
  const named = id === story.trace_id ? undefined : tree.byId.get(id);
  return named ?? tree.byId.get(story.cause?.span_id ?? "") ?? tree.nodes[0];
}

interface GapsProps {
  run: LoadedRun;
  lacksSpan: boolean;
  loadMore(): void;
}

function Gaps({ run, lacksSpan, loadMore }: GapsProps): VNode | null {
  const loaded = counted(spanCount(run), "span");
  if (run.isLoading) return <Notice tone="info">Loading… {loaded} so far.</Notice>;
  if (isPartial(run))
    return (
      <Notice tone="warn" title={lacksSpan ? "That span is not loaded" : undefined}>
        Only the first {loaded} to end are in the waterfall.
        <button type="button" onClick={loadMore}>
          Load more
        </button>
      </Notice>
    );
  if (!lacksSpan) return null;
  return run.story.outcome.status === "running" ? (
    <Notice tone="warn" title="That span has not arrived">
      It will be selected when it does.
    </Notice>
  ) : (
    <Notice tone="warn" title="This run has no such span" />
  );
}

export function RunPage({ id, query }: { id: string; query: Query }): VNode {
  const maxSpans = useRef(SPANS_AT_ONCE);
  const live = useLive<LoadedRun>(`runs/${id}`, {
    read: (get, previous, show) => loadRun(get, { id, maxSpans: maxSpans.current, previous, show }),
    isDue,
    isKept: true,
  });
  const { data: run } = live;
  const { spanId, visit, select } = useChoice(id, query);
  const tree = useMemo(() => run && new SpanTree(run), [run]);
  const title = run ? entryText(run.story.entry) : "Run";
  useTitle(title);
  const chosen = tree?.byId.get(spanId ?? "");
  const node = chosen ?? (run && tree && firstShown(tree, run, id.toLowerCase()));
  const loadMore = (): void => {
    maxSpans.current = spanCount(run!) + SPANS_AT_ONCE;
    live.refresh();
  };
  const isWaiting = !!run && !!pendingWait(run.story);
  const heading = (
    <>
      <h1>{title}</h1>
      {run && <OutcomeBadge run={run.story} isWaiting={isWaiting} />}
      {run && !run.story.cause && !isWaiting && <span class="muted">{reasonText(run.story)}</span>}
    </>
  );
  return (
    <Frame class="run" live={live} heading={heading}>
      {run && (
        <header class="story">
          <SelectSpan.Provider value={select}>
            <Figures story={run.story} />
            <Lead story={run.story} />
            <NotableCalls story={run.story} />
          </SelectSpan.Provider>
          {run.story.lacks_beginning && <Notice tone="info">It began in a segment that is not retained.</Notice>}
          <Gaps run={run} lacksSpan={!!spanId && !chosen} loadMore={loadMore} />
        </header>
      )}
      {node ? <Explorer tree={tree!} selection={{ node, visit, select }} /> : run && <Empty title="No span is here" />}
    </Frame>
  );
}
