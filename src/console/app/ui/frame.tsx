// What every page has around its content: a heading, whether it is current, and why not.
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { LivePages } from "../live-pages.js";
import type { Live } from "../live.js";
import { Failure } from "./failure.js";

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
