import type { VNode } from "preact";
import type { Call, Story } from "../../../analysis/story-types.js";
import { printable } from "../../../text.js";
import { costText, duration, number, versionText } from "../format.js";
import { hashOf } from "../route.js";
import { Fact, Instant } from "../ui/parts.js";
import { CallLink } from "./call-link.js";

const MAX_CALLS = 3;

export const Figures = ({ story }: { story: Story }): VNode => (
  <dl class="figures">
    <Fact name="Started">
      <Instant at={story.started_at} />
    </Fact>
    <Fact name="Duration">{story.timed ? duration(story.duration_ms) : "Not recorded"}</Fact>
    <Fact name="Waited">{story.waited_ms > 0 && duration(story.waited_ms)}</Fact>
    <Fact name="Cost">{costText(story, { isExact: true })}</Fact>
    <Fact name="Spans">{number(story.span_count)}</Fact>
    <Fact name="Version">
      {story.version && (
        <a class="mono" href={hashOf("runs", { version: story.version })} title={story.version}>
          {versionText(story.version)}
        </a>
      )}
    </Fact>
    <Fact name="Run id">{story.run_id && <code>{printable(story.run_id)}</code>}</Fact>
  </dl>
);

interface CallsProps<Shown> {
  title: string;
  calls: Shown[];
  figure(call: Shown): string | undefined;
}

function Calls<Shown extends Call>({ title, calls, figure }: CallsProps<Shown>): VNode | null {
  if (!calls.length) return null;
  return (
    <section class="calls" aria-label={title}>
      <h3>{title}</h3>
      {calls.slice(0, MAX_CALLS).map((call) => (
        <CallLink key={call.span_id} call={call}>
          <span>{figure(call)}</span>
        </CallLink>
      ))}
    </section>
  );
}

export const NotableCalls = ({ story }: { story: Story }): VNode => (
  <div class="notable">
    <Calls title="Slowest" calls={story.timed ? story.slowest : []} figure={(call) => duration(call.duration_ms)} />
    <Calls title="Costliest" calls={story.costliest} figure={(call) => costText(call)} />
    <Calls
      title={story.recovered_count > 1 ? `Recovered from ${number(story.recovered_count)}` : "Recovered from"}
      calls={story.recovered}
      figure={({ code, count }) => printable(code) + (count > 1 ? ` × ${number(count)}` : "")}
    />
  </div>
);
