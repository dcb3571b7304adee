import type { Attributes, Span } from "../../../otlp/decode.js";
import { counted, printable } from "../../../text.js";
import { type Child, facts, h } from "../dom.js";
import { duration } from "../format.js";
import { runHash } from "../view.js";
import { costText } from "./cost.js";
import { isAlarming } from "./span-row.js";
import type { SpanEvent, SpanNode, SpanTree } from "./span-tree.js";

/** A caller's trace is the backend's to show, so only a link of this kind leads to a run here. */
export const isResume = ({ attributes }: Span["links"][number]): boolean => attributes["touba.link.type"] === "resumes";

/** The id that a paused segment is fetched by. */
export const pausedIdOf = ({ trace_id: traceId, attributes }: Span["links"][number]): string =>
  String(attributes["touba.link.own_trace_id"] ?? traceId);

function attributeList(attributes: Attributes): HTMLElement {
  const pairs = Object.entries(attributes).sort(([a], [b]) => a.localeCompare(b));
  return facts(
    "attributes mono",
    pairs.map(([key, value]) => [key, printable([value].flat().join(", ")) || '""']),
  );
}

function eventItem(event: SpanEvent, node: SpanNode): HTMLElement {
  const kind = !node.governance.includes(event) ? "routine" : isAlarming(event) ? "alarming" : "";
  const when = h("span", { class: "muted" }, `+${duration(Math.max(0, event.time_ms - node.start))}`);
  const summary = h(
    "summary",
    {},
    h("i", { class: `marker ${kind}` }),
    h("span", { class: "words" }, event.name),
    when,
  );
  return h("details", { class: "event" }, summary, attributeList(event.attributes));
}

const section = (title: string, items: HTMLElement[]): Child =>
  items.length > 0 && h("section", {}, h("h3", {}, title), ...items);

export function spanDetail(node: SpanNode, tree: SpanTree): Child[] {
  const { span, governance } = node;
  const heading = h("h2", { class: node.type }, h("span", { class: "swatch" }), printable(span?.name ?? node.label));
  if (!span) {
    const why =
      "A span is stored when it ends, so this one is still open, or lies in a part of the run that is not loaded.";
    return [heading, h("p", {}, why), facts("figures", [["Span id", h("code", {}, node.id)]])];
  }
  const routine = span.events.filter((event) => !governance.includes(event));
  const links = span.links.map((link) =>
    isResume(link)
      ? h("p", {}, "Resumes ", h("a", { class: "mono", href: runHash(pausedIdOf(link)) }, pausedIdOf(link)))
      : h("p", {}, "Called from trace ", h("code", {}, link.trace_id)),
  );
  return [
    heading,
    span.error && h("p", { class: "notice bad" }, h("strong", {}, "Error"), span.error),
    facts("figures", [
      ["Start", `+${duration(node.start - tree.start, 1)}`],
      ["Duration", duration(node.end - node.start)],
      ["Cost", costText(tree.within(node))],
      ["Below it", node.size > 1 && counted(node.size - 1, "span")],
      ["Span id", h("code", {}, node.id)],
    ]),
    section("Links", links),
    section(
      "Governance events",
      governance.map((event) => eventItem(event, node)),
    ),
    section("Attributes", [attributeList(span.attributes)]),
    section(
      "Other events",
      routine.map((event) => eventItem(event, node)),
    ),
    span.dropped_events > 0 &&
      h("p", { class: "muted" }, `${counted(span.dropped_events, "more event")} did not fit the span.`),
  ];
}
