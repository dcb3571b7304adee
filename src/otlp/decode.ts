import type { AttributeValue, Scalar } from "./fields.js";
import { spansToJson } from "./json.js";

export type Attributes = Record<string, AttributeValue>;

/** A span as plain data. Times are milliseconds since 1970, with microseconds as the fraction. */
export interface Span {
  trace_id: string;
  span_id: string;
  parent_span_id: string | null;
  name: string;
  /** OTLP's number: 1 internal, 2 server, 3 client. */
  kind: number;
  start_ms: number;
  end_ms: number;
  /** The `error.type` of a span in error. */
  error: string | null;
  /** What backends show as the error. */
  status_message?: string;
  /** OTLP's bits: 1 sampled, 2 random trace id, 256 always, 512 remote parent. */
  flags: number;
  /** W3C's `tracestate`, in a caller's trace. */
  trace_state?: string;
  attributes: Attributes;
  dropped_attributes?: number;
  events: { name: string; time_ms: number; attributes: Attributes }[];
  dropped_events: number;
  links: { trace_id: string; span_id: string; flags?: number; trace_state?: string; attributes: Attributes }[];
}

interface JsonValue {
  stringValue?: string;
  boolValue?: boolean;
  intValue?: string;
  doubleValue?: number;
  arrayValue?: { values: JsonValue[] };
}
type JsonPairs = { key: string; value: JsonValue }[];

interface JsonSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  kind: number;
  startTimeUnixNano: string;
  endTimeUnixNano: string;
  status?: { message?: string };
  flags: number;
  traceState?: string;
  attributes: JsonPairs;
  droppedAttributesCount?: number;
  events?: { name: string; timeUnixNano: string; attributes: JsonPairs }[];
  droppedEventsCount?: number;
  links?: { traceId: string; spanId: string; flags?: number; traceState?: string; attributes: JsonPairs }[];
}

const scalarOf = (value: JsonValue): Scalar =>
  value.stringValue ?? value.boolValue ?? Number(value.intValue ?? value.doubleValue);
const millisOf = (nanos: string): number => Number(nanos.slice(0, -3)) / 1000;

function attributesOf(pairs: JsonPairs): Attributes {
  const attributes: Attributes = {};
  for (const { key, value } of pairs) attributes[key] = value.arrayValue?.values.map(scalarOf) ?? scalarOf(value);
  return attributes;
}

/** The spans of a published block. */
export function decodeSpans(block: Buffer): Span[] {
  return (JSON.parse(`[${spansToJson(block).toString()}]`) as JsonSpan[]).map((span) => {
    const attributes = attributesOf(span.attributes);
    return {
      trace_id: span.traceId,
      span_id: span.spanId,
      parent_span_id: span.parentSpanId ?? null,
      name: span.name,
      kind: span.kind,
      start_ms: millisOf(span.startTimeUnixNano),
      end_ms: millisOf(span.endTimeUnixNano),
      error: (attributes["error.type"] as string | undefined) ?? null,
      ...(span.status?.message && { status_message: span.status.message }),
      flags: span.flags,
      ...(span.traceState && { trace_state: span.traceState }),
      attributes,
      ...(span.droppedAttributesCount && { dropped_attributes: span.droppedAttributesCount }),
      events: (span.events ?? []).map((event) => ({
        name: event.name,
        time_ms: millisOf(event.timeUnixNano),
        attributes: attributesOf(event.attributes),
      })),
      dropped_events: span.droppedEventsCount ?? 0,
      links: (span.links ?? []).map((link) => ({
        trace_id: link.traceId,
        span_id: link.spanId,
        ...(link.flags && { flags: link.flags }),
        ...(link.traceState && { trace_state: link.traceState }),
        attributes: attributesOf(link.attributes),
      })),
    };
  });
}
