// What a row of the waterfall can stand for: a span, a call that is still open, a wait, or a parent that is not there.
import { priceOf } from "../../../analysis/prices.js";
import { orderOf, type TreeItem } from "../../../analysis/span-tree.js";
import type { OpenCall, Priced, Wait } from "../../../analysis/story-types.js";
import type { Mapping } from "../../../model/mappings.js";
import type { Span } from "../../../otlp/decode.js";
import { isRootSpan } from "../../../otlp/fields.js";
import { duration } from "../format.js";
import { awaitedIn } from "../ui/outcome.js";

export type SpanEvent = Span["events"][number];
export const SPAN_TYPES = ["workflow", "agent", "model", "tool", "skill", "other"] as const;

export interface Row extends TreeItem {
  type: (typeof SPAN_TYPES)[number] | "wait" | "missing";
  /** The first word of its name, and the rest. */
  verb: string;
  label: string;
  end: number;
  span?: Span;
  wait?: Wait;
  isOpen?: boolean;
  governance: SpanEvent[];
  price?: Priced | undefined;
  hasErrorBelow?: boolean;
}

const TYPE_OF_OPERATION = new Map<unknown, Row["type"]>([
  ["invoke_workflow", "workflow"],
  ["invoke_agent", "agent"],
  ["chat", "model"],
  ["execute_tool", "tool"],
  ["skill", "skill"],
]);

/** A span's name is its operation and then its target. */
export function nameParts(name: string): Pick<Row, "type" | "verb" | "label"> {
  const cut = name.indexOf(" ");
  const type = TYPE_OF_OPERATION.get(cut < 0 ? name : name.slice(0, cut));
  if (!type) return { type: "other", verb: "", label: name };
  return { type, verb: name.slice(0, Math.max(0, cut)), label: name.slice(cut + 1) };
}

/** At level `summary` every event is governance, and no mapping is needed to tell. */
function isGovernance({ name, attributes }: SpanEvent, mapping: Mapping | undefined): boolean {
  if (!mapping) return true;
  const { level, summary_when: when = {} } = mapping.events?.[name] ?? {};
  return (
    level === "summary" || Object.entries(when).some(([key, value]) => attributes[`${mapping.prefix}${key}`] === value)
  );
}

export const isAlarming = ({ name }: SpanEvent): boolean =>
  /refused|rejected|exceeded|fail|cancel|expired|limited/.test(name);

export const spanRow = (span: Span, mapping: Mapping | undefined): Row => ({
  ...nameParts(span.name),
  id: span.span_id,
  parentId: isRootSpan(span) ? null : span.parent_span_id,
  start: span.start_ms,
  end: span.end_ms,
  order: orderOf(span),
  span,
  governance: span.events.filter((event) => isGovernance(event, mapping)),
  price: priceOf(span),
});

type Open = Pick<OpenCall, "span_id" | "parent_span_id" | "name" | "started_at" | "duration_ms">;

export const openRow = (call: Open): Row => ({
  ...nameParts(call.name),
  id: call.span_id,
  parentId: call.parent_span_id,
  start: Date.parse(call.started_at),
  end: Date.parse(call.started_at) + call.duration_ms,
  order: Number.MAX_SAFE_INTEGER,
  isOpen: true,
  governance: [],
});

export function waitText({ reason, duration_ms: millis, decision }: Wait): string {
  if (millis === null) return `Waiting for ${awaitedIn(reason)}`;
  return `Waited ${duration(millis)} for ${awaitedIn(reason)}${decision ? `: ${decision}` : ""}`;
}

/** A wait takes no room on the time axis. */
export const waitRow = (id: string, wait: Wait, at: number): Row => ({
  id,
  parentId: null,
  type: "wait",
  verb: "",
  label: waitText(wait),
  start: at,
  end: at,
  order: Number.MAX_SAFE_INTEGER,
  wait,
  governance: [],
});

export const missingRow = (id: string): Row => ({
  id,
  parentId: null,
  type: "missing",
  verb: "",
  label: "Parent is not loaded",
  start: Infinity,
  end: -Infinity,
  order: 0,
  governance: [],
});
