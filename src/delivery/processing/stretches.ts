// Spans are processed from their bytes alone, so a queue, a resend and a conversion all come out alike.
import { INCOMPLETE } from "../../model/items.js";
import { isInOwnTrace, SpanCursor } from "../../otlp/block.js";
import { FLAGS } from "../../otlp/fields.js";
import { IS_INCOMPLETE } from "../../otlp/late-ends.js";
import { WireSpan } from "../../otlp/wire-span.js";

export const RUN_ID = "touba.run.id";
export const SPAN_TYPE = "touba.span.type";

/** Spans of one segment that lie together. */
export interface Stretch {
  /** The trace id. A caller's trace may hold many runs, so there the run id is added. */
  segment: string;
  block: Buffer;
  spans: WireSpan[];
  /** Nothing of its segment can follow. */
  isLast?: boolean;
}

export const segmentUnder = (traceId: string, span: WireSpan): string => `${traceId} ${span.attribute(RUN_ID) ?? ""}`;

export const isUnderCaller = (segment: string): boolean => segment.includes(" ");

export const isRoot = (span: WireSpan, segment: string): boolean =>
  !span.hasParent ||
  (isUnderCaller(segment) && ((span.flags & FLAGS.remote) > 0 || span.attribute(SPAN_TYPE) === "run"));

export const isIncomplete = (span: WireSpan): boolean =>
  span.attribute(IS_INCOMPLETE) === true || span.attribute("error.type") === INCOMPLETE;

export function* stretchesOf(block: Buffer): Generator<Stretch> {
  let [segment, from, spans] = ["", 0, [] as WireSpan[]];
  for (const cursor = new SpanCursor(block); cursor.next();) {
    const span = new WireSpan(block.subarray(cursor.start, cursor.end));
    const own = isInOwnTrace(block, cursor.body) ? span.traceId : segmentUnder(span.traceId, span);
    if (own !== segment && spans.length) {
      yield { segment, block: block.subarray(from, cursor.start), spans };
      [from, spans] = [cursor.start, []];
    }
    segment = own;
    spans.push(span);
    // Under one caller, the next segment may have the same run id.
    if (!isUnderCaller(segment) || !isRoot(span, segment) || isIncomplete(span)) continue;
    yield { segment, block: block.subarray(from, cursor.end), spans, isLast: true };
    [from, spans] = [cursor.end, []];
  }
  if (spans.length) yield { segment, block: block.subarray(from), spans };
}
