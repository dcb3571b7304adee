// What every page has around its content: a heading, whether it is current, and why not.
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { ApiError } from "../api.js";
import { sentence } from "../format.js";
import { withLabel } from "../labels.js";
import type { LivePages } from "../live-pages.js";
import type { Live } from "../live.js";
import { Instant, Notice } from "./parts.js";

const HEADLINES: Record<string, string> = {
  not_found: "This run is not retained",
  ambiguous_id: "Which run?",
  invalid_request: "This cannot be looked up",
  store_busy: "The store is busy",
  store_corrupt: "The store is damaged",
  unreachable: "No connection",
};

function Failure({ failure, live }: { failure: ApiError; live: Live<unknown> }): VNode {
  return (
    <Notice tone="bad" title={HEADLINES[failure.kind] ?? "The read failed"}>
      <span>
        {failure.kind === "not_found" ? (
          <>
            It was never received, not stored, has expired, or was refused and is in the{" "}
            <a href="#/quarantine">quarantine</a>.
          </>
        ) : (
          sentence(withLabel(failure.message))
        )}
        {live.asOf && (
          <>
            {" "}
            What you see is old: it is from <Instant at={new Date(live.asOf).toISOString()} />.
          </>
        )}
      </span>
      {failure.kind !== "invalid_request" && (
        <button type="button" onClick={live.refresh}>
          Try again
        </button>
      )}
    </Notice>
  );
}

interface FrameProps {
  live: Live<unknown> & { isGrowing?: boolean };
  heading: ComponentChildren;
  /** Controls beside the heading and below it, which stay when there is no data. */
  tools?: ComponentChildren;
  form?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

export function Frame({ live, heading, tools, form, class: kind = "page", children }: FrameProps): VNode {
  const { data, failure, isConfirmed, isGrowing, refresh } = live;
  const [tone, state] = failure ? ["bad", "Not current"] : isConfirmed ? ["good", "Live"] : ["plain", "Checking"];
  return (
    <section class={kind}>
      <div class="heading">
        {heading}
        {tools && <div class="tools">{tools}</div>}
        <button
          type="button"
          class={`pulse ${tone}`}
          aria-label="Refresh"
          title="This page keeps itself current while it is visible. Click to read it now."
          onClick={refresh}
        >
          {state}
        </button>
      </div>
      {form}
      <div class="trouble">{failure && !isGrowing && <Failure failure={failure} live={live} />}</div>
      {!data && !failure && (
        <p class="loading" role="status">
          Loading…
        </p>
      )}
      <div class={failure ? "content old" : "content"}>{children}</div>
    </section>
  );
}

/** Ends a list that has more pages. */
export function LoadMore({ live }: { live: LivePages<unknown> }): VNode | null {
  const { more, isGrowing, failure } = live;
  const box = useRef<HTMLDivElement>(null);
  const hasFailed = isGrowing && !!failure;
  // The button is often at the window's lower edge, with no room for the error.
  useLayoutEffect(() => void (hasFailed && box.current!.scrollIntoView({ block: "nearest" })), [hasFailed]);
  if (!more) return null;
  return (
    <div ref={box} class="more">
      <button type="button" onClick={more}>
        {isGrowing && !failure ? "Loading…" : "Load more"}
      </button>
      {hasFailed && <Failure failure={failure} live={live} />}
    </div>
  );
}
