import {
  type Attributes,
  createTraceState,
  type HrTime,
  type SpanContext,
  type SpanKind,
  SpanStatusCode,
} from "@opentelemetry/api";
import type { Resource } from "@opentelemetry/resources";
import type { ReadableSpan } from "@opentelemetry/sdk-trace-base";
import type { Span } from "../otlp/decode.js";
import { FLAGS } from "../otlp/fields.js";
import { SCOPE } from "../otlp/request.js";

function hrTimeOf(millis: number): HrTime {
  const micros = Math.round(millis * 1000);
  return [Math.floor(micros / 1e6), (micros % 1e6) * 1000];
}

type InTrace = Pick<Span["links"][number], "trace_id" | "flags" | "trace_state">;

const contextOf = (
  { trace_id: traceId, flags = FLAGS.sampled, trace_state: state }: InTrace,
  spanId: string,
): SpanContext => ({
  traceId,
  spanId,
  traceFlags: flags & 0xff,
  isRemote: (flags & FLAGS.remote) !== 0,
  ...(state && { traceState: createTraceState(state) }),
});

/** A span as the SDK hands it to an exporter. */
export function readableSpan(span: Span, resource: Resource): ReadableSpan {
  return {
    name: span.name,
    // OTLP counts from 1, the API from 0.
    kind: (span.kind - 1) as SpanKind,
    spanContext: () => ({ ...contextOf(span, span.span_id), isRemote: false }),
    parentSpanContext: span.parent_span_id === null ? undefined : contextOf(span, span.parent_span_id),
    startTime: hrTimeOf(span.start_ms),
    endTime: hrTimeOf(span.end_ms),
    duration: hrTimeOf(span.end_ms - span.start_ms),
    ended: true,
    status: {
      code: span.error === null ? SpanStatusCode.UNSET : SpanStatusCode.ERROR,
      ...(span.status_message && { message: span.status_message }),
    },
    attributes: span.attributes as Attributes,
    events: span.events.map(({ name, time_ms: time, attributes }) => ({
      name,
      time: hrTimeOf(time),
      attributes: attributes as Attributes,
    })),
    links: span.links.map((link) => ({
      context: contextOf(link, link.span_id),
      attributes: link.attributes as Attributes,
    })),
    resource,
    instrumentationScope: SCOPE,
    droppedAttributesCount: span.dropped_attributes ?? 0,
    droppedEventsCount: span.dropped_events,
    droppedLinksCount: 0,
  };
}
