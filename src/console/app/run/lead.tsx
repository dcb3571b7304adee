// What a run's page begins with: why it failed, what it waits for, or what it is doing.
import type { VNode } from "preact";
import type { Failure, Story, Wait } from "../../../analysis/story-types.js";
import { printable } from "../../../text.js";
import { duration, inWords, number } from "../format.js";
import { hashOf } from "../route.js";
import { awaitedIn } from "../ui/outcome.js";
import { Ago, Fact, Instant } from "../ui/parts.js";
import { CallLink } from "./call-link.js";
import { nameParts } from "./rows.js";

/** `strategy:shop/Refund` is `shop/Refund`. */
const refText = (ref: string): string => printable(ref.replace(/^(?:[a-z-]+:)+/, ""));

function Cause({ cause, story }: { cause: Failure; story: Story }): VNode {
  const { code, inside, source, timeout_ms: timeout, details } = cause;
  return (
    <section class="lead bad" aria-label="Cause">
      <h2>
        <CallLink call={cause} /> failed with <code>{printable(code)}</code>
      </h2>
      <dl class="figures">
        <Fact name="Inside">{printable(inside.map((name) => nameParts(name).label).join(" › "))}</Fact>
        <Fact name="Source">
          {source && `${source.owner_ref ? `${refText(source.owner_ref)}, ` : ""}line ${source.line}`}
        </Fact>
        <Fact name="After">{story.timed && duration(cause.duration_ms)}</Fact>
        <Fact name="Timeout">{timeout !== null && duration(timeout)}</Fact>
        {Object.entries(details).map(([key, value]) => (
          <Fact name={inWords(key).replace(/\bhttp\b/i, "HTTP")}>{printable(String(value))}</Fact>
        ))}
      </dl>
      <a href={hashOf("runs", { status: story.reason ?? code })}>Runs that ended the same way</a>
    </section>
  );
}

const Waiting = ({ wait }: { wait: Wait }): VNode => (
  <section class="lead warn" aria-label="Wait">
    <h2>Waiting for {awaitedIn(wait.reason)}</h2>
    <dl class="figures">
      <Fact name="So far">
        <Ago at={wait.since} bare />
      </Fact>
      <Fact name="Since">
        <Instant at={wait.since} />
      </Fact>
      <Fact name="At">{wait.for && refText(wait.for)}</Fact>
    </dl>
  </section>
);

function Going({ story }: { story: Story }): VNode {
  const { open_calls: calls, open_call_count: count } = story;
  return (
    <section class="lead info" aria-label="Open calls">
      <h2>
        Still going, and last moved <Ago at={story.last_event_at} />
      </h2>
      <p class="calls">
        {calls.length ? "It is in" : "It is between calls."}
        {calls.map((call, nth) => (
          <span key={call.span_id} class={call.depth > (calls[nth - 1]?.depth ?? Infinity) ? "within" : undefined}>
            <CallLink call={call}>
              <Ago at={call.started_at} bare />
            </CallLink>
          </span>
        ))}
        {count > calls.length && `and ${number(count - calls.length)} more`}
      </p>
    </section>
  );
}

export const pendingWait = ({ segments }: Story): Wait | undefined =>
  segments.at(-1)!.wait?.duration_ms === null ? segments.at(-1)!.wait! : undefined;

export function Lead({ story }: { story: Story }): VNode | null {
  const wait = pendingWait(story);
  if (story.cause) return <Cause cause={story.cause} story={story} />;
  if (wait) return <Waiting wait={wait} />;
  return story.outcome.status === "running" ? <Going story={story} /> : null;
}
