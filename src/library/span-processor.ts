// A batching processor drops what its queue has no room for, and tells nobody. So spans go to it a few at a time, and
// each batch is flushed before the next.
import type { ReadableSpan, SpanProcessor } from "@opentelemetry/sdk-trace-base";

/** For a processor that does not show its queue. One that exports each span alone may have 30 requests in flight. */
const DEFAULT_BATCH_SPANS = 16;

/** The SDK's processors have no public way to ask for these. */
interface ProcessorInternals {
  _finishedSpans?: unknown[];
  _maxExportBatchSize?: number;
  _shutdownOnce?: { isCalled: boolean };
}

/** Calls that share a processor take turns, or together they would overfill it. */
const lastCalls = new WeakMap<SpanProcessor, Promise<unknown>>();

/**
 * How many spans fit without filling a batch. The processor exports a full one by itself, and no flush sees that fail.
 */
function roomIn({ _finishedSpans: queued, _maxExportBatchSize: batch }: ProcessorInternals): number | undefined {
  return queued && batch ? batch - 1 - queued.length : undefined;
}

async function feed(processor: SpanProcessor, spans: ReadableSpan[]): Promise<void> {
  const internals = processor as ProcessorInternals;
  for (let next = 0; next < spans.length;) {
    // The application's own spans may have filled the queue.
    if ((roomIn(internals) ?? 0) < 1) await processor.forceFlush();
    if (internals["_shutdownOnce"]?.isCalled) throw new Error("it has been shut down");
    const end = next + Math.max(1, roomIn(internals) ?? DEFAULT_BATCH_SPANS);
    for (const span of spans.slice(next, end)) processor.onEnd(span);
    next = end;
    await processor.forceFlush();
  }
}

/** Resolves once the processor has flushed them all. */
export function flushThrough(processor: SpanProcessor, spans: ReadableSpan[]): Promise<void> {
  const done = (lastCalls.get(processor) ?? Promise.resolve()).then(() => feed(processor, spans));
  lastCalls.set(
    processor,
    done.catch(() => undefined),
  );
  return done;
}
