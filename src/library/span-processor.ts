// A batching processor drops what its queue has no room for, and tells nobody. So spans go to it a few at a time, and
// each handful is flushed before the next.
import type { ReadableSpan, SpanProcessor } from "@opentelemetry/sdk-trace-base";

/** For a processor that does not show its queue. One that exports each span alone may have 30 requests in flight. */
const BLIND_HANDFUL = 16;

/** The SDK's processors have no public way to ask for these. */
interface Insides {
  _finishedSpans?: unknown[];
  _maxExportBatchSize?: number;
  _shutdownOnce?: { isCalled: boolean };
}

/** Calls that share a processor take turns, or together they would overfill it. */
const turns = new WeakMap<SpanProcessor, Promise<unknown>>();

/** Short of a full batch, which the processor would send by itself, where a flush neither waits for it nor sees it fail. */
function roomIn({ _finishedSpans: queued, _maxExportBatchSize: batch }: Insides): number | undefined {
  return queued && batch ? batch - 1 - queued.length : undefined;
}

async function feed(processor: SpanProcessor, spans: ReadableSpan[]): Promise<void> {
  const insides = processor as Insides;
  for (let next = 0; next < spans.length;) {
    // The application's own spans may have filled the queue.
    if ((roomIn(insides) ?? 0) < 1) await processor.forceFlush();
    if (insides["_shutdownOnce"]?.isCalled) throw new Error("it has been shut down");
    const end = next + Math.max(1, roomIn(insides) ?? BLIND_HANDFUL);
    for (const span of spans.slice(next, end)) processor.onEnd(span);
    next = end;
    await processor.forceFlush();
  }
}

/** Resolves once the processor has flushed them all. */
export function flushThrough(processor: SpanProcessor, spans: ReadableSpan[]): Promise<void> {
  const done = (turns.get(processor) ?? Promise.resolve()).then(() => feed(processor, spans));
  turns.set(
    processor,
    done.catch(() => undefined),
  );
  return done;
}
