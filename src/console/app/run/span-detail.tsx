import type { VNode } from "preact";
import type { Wait } from "../../../analysis/story-types.js";
import type { Attributes, Span } from "../../../otlp/decode.js";
import { counted, printable } from "../../../text.js";
import { costText, duration } from "../format.js";
import { Ago, Fact, Instant } from "../ui/parts.js";
import { isAlarming, type SpanEvent } from "./rows.js";
import type { SpanNode, SpanTree } from "./span-tree.js";

const AttributeList = ({ attributes }: { attributes: Attributes }): VNode => (
  <dl class="attributes mono">
    {Object.entries(attributes)
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([key, value]) => (
        <Fact name={key}>{printable([value].flat().join(", ")) || '""'}</Fact>
      ))}
  </dl>
);

function Events({ title, events, node }: { title: string; events: SpanEvent[]; node: SpanNode }): VNode | null {
  if (!events.length) return null;
  return (
    <section>
      <h3>{title}</h3>
      {events.map((event) => (
        <details class="event">
          <summary>
            <i class={`marker ${!node.governance.includes(event) ? "routine" : isAlarming(event) ? "alarming" : ""}`} />
            <span class="words">{event.name}</span>
            <span class="muted">+{duration(Math.max(0, event.time_ms - node.origin - node.start))}</span>
          </summary>
          <AttributeList attributes={event.attributes} />
        </details>
      ))}
    </section>
  );
}

function EndedSpan({ span, node, tree }: { span: Span; node: SpanNode; tree: SpanTree }): VNode {
  const callers = span.links.filter(({ attributes }) => attributes["touba.link.type"] !== "resumes");
  return (
    <>
      {span.error && (
        <p class="notice bad">
          <strong>Error</strong>
          {span.error}
        </p>
      )}
      <dl class="figures">
        <Fact name="Start">+{duration(node.start, 1)}</Fact>
        <Fact name="Duration">{duration(node.end - node.start)}</Fact>
        <Fact name="Cost">{costText(tree.costWithin(node), { isExact: true })}</Fact>
        <Fact name="Below it">{node.size > 1 && counted(node.size - 1, "span")}</Fact>
        <Fact name="Span id">
          <code>{node.id}</code>
        </Fact>
        <Fact name="Trace id">
          <code>{span.trace_id}</code>
        </Fact>
        {callers.map((link) => (
          <Fact name="Called from trace">
            <code>{link.trace_id}</code>
          </Fact>
        ))}
      </dl>
      <Events title="Governance events" events={node.governance} node={node} />
      <section>
        <h3>Attributes</h3>
        <AttributeList attributes={span.attributes} />
      </section>
      <Events title="Other events" events={span.events.filter((each) => !node.governance.includes(each))} node={node} />
      {span.dropped_events > 0 && (
        <p class="muted">{counted(span.dropped_events, "more event")} did not fit the span.</p>
      )}
    </>
  );
}

const Pause = ({ wait }: { wait: Wait }): VNode => (
  <>
    <dl class="figures">
      <Fact name="Paused">
        <Instant at={wait.since} />
      </Fact>
      <Fact name="For">{wait.for && <code>{printable(wait.for)}</code>}</Fact>
    </dl>
    <p class="muted">A wait is no part of the run's duration, and takes no room on the time axis.</p>
  </>
);

export function SpanDetail({ node, tree }: { node: SpanNode; tree: SpanTree }): VNode {
  return (
    <>
      <h2 class={node.type}>
        <span class="swatch" />
        {printable(`${node.verb} ${node.label}`)}
      </h2>
      {node.span && <EndedSpan span={node.span} node={node} tree={tree} />}
      {node.wait && <Pause wait={node.wait} />}
      {node.isOpen && (
        <p>
          It began <Ago at={new Date(node.origin + node.start).toISOString()} /> and is still going. Its attributes and
          events arrive when it ends.
        </p>
      )}
      {node.type === "missing" && <p>It has not ended, or lies in a part of the run that is not loaded.</p>}
    </>
  );
}
