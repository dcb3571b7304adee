import {
  type Attributes,
  type HrTime,
  type SpanContext,
  type SpanKind,
  SpanStatusCode,
  TraceFlags,
} from "@opentelemetry/api";
import type { Resource } from "@opentelemetry/resources";
import type { ReadableSpan } from "@opentelemetry/sdk-trace-base";
import type { Span } from "../otlp/decode.js";
import { SCOPE } from "../otlp/request.js";

function hrTimeOf(millis: number): HrTime {
  const micros = Math.round(millis * 1000);
  return [Math.floor(micros / 1e6), (micros % 1e6) * 1000];
}

const contextOf = (traceId: string, spanId: string): SpanContext => ({
  traceId,
  spanId,
  traceFlags: TraceFlags.SAMPLED,
});

/** A span as the SDK hands it to an exporter. */
export function readableSpan(span: Span, resource: Resource): ReadableSpan {
  return {
    name: span.name,
    // OTLP counts from 1, the API from 0.
    kind: (span.kind - 1) as SpanKind,
    spanContext: () => contextOf(span.trace_id, span.span_id),
    parentSpanContext: span.parent_span_id === null ? undefined : contextOf(span.trace_id, span.parent_span_id),
    startTime: hrTimeOf(span.start_ms),
    endTime: hrTimeOf(span.end_ms),
    duration: hrTimeOf(span.end_ms - span.start_ms),
    ended: true,
    status: { code: span.error === null ? SpanStatusCode.UNSET : SpanStatusCode.ERROR },
    attributes: span.attributes as Attributes,
    events: span.events.map(({ name, time_ms: time, attributes }) => ({
      name,
      time: hrTimeOf(time),
      attributes: attributes as Attributes,
    })),
    links: span.links.map((link) => ({
      context: contextOf(link.trace_id, link.span_id),
      attributes: link.attributes as Attributes,
    })),
    resource,
    instrumentationScope: SCOPE,
    droppedAttributesCount: 0,
    droppedEventsCount: span.dropped_events,
    droppedLinksCount: 0,
  };
}
