// This is apart from `values.ts` so that only a command which is given a caller loads OpenTelemetry's library.
import { parseTraceParent, TraceState } from "@opentelemetry/core";
import type { SpanReference } from "../model/items.js";
import { invalid } from "./values.js";

/** The caller's span and its `traceFlags`. Undefined for a header that W3C Trace Context says to ignore. */
export function traceparentOf(text: string, tracestate?: string): SpanReference | undefined {
  const caller = parseTraceParent(text.trim());
  const traceState = new TraceState(tracestate).serialize() || undefined;
  return caller
    ? { traceId: caller.traceId, spanId: caller.spanId, traceFlags: caller.traceFlags, traceState }
    : undefined;
}

export function parseTraceparent(text: string, where: string, tracestate?: string): SpanReference {
  const parent = traceparentOf(text, tracestate);
  if (!parent) throw invalid(where, text, "a W3C traceparent, 00-<32 hex digits>-<16 hex digits>-<2 hex digits>");
  return parent;
}
