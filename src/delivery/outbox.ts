// An outbox has two lanes. The queue holds spans that have not been offered yet. Spans that were refused are held
// apart, so that they hold up no others, and are offered again in turn.
import { leadingSpans } from "../otlp/block.js";
import type { Writer } from "../otlp/writer.js";

export interface Batch {
  block: Buffer;
  count: number;
  /** In a batch from the queue: more spans were behind it than it had room for. */
  hasMore?: boolean;
}

/** Why some spans are held. */
export interface Hold {
  reason: string;
  /** How often they were refused though the destination had taken other spans since their last offer. */
  strikes: number;
  /** `deferred` spans still count as queued. `parked` ones were refused alone, and `final` ones wait for an operator. */
  state: "deferred" | "parked" | "final";
}

export interface HeldBatch extends Batch, Hold {
  /** Grows with each hold, so it tells whether this one began before some event. */
  id: number;
}

/** A parked span with this many strikes goes behind all other held spans, and is offered only rarely. */
export const MAX_STRIKES = 4;

/** Held spans are offered by rank, and within a rank by age. */
export const rankOf = ({ state, strikes }: Hold): number => (state === "deferred" ? 0 : strikes < MAX_STRIKES ? 1 : 2);

/**
 * One destination's spans. They stay in it until they are delivered. `deliver` and `hold` take from the front of what
 * was last peeked. They may throw, and then change nothing.
 */
export interface Outbox {
  /** Set when `peek` gave nothing, but may if it is called again after this long. */
  readonly resumesInMillis?: number | undefined;
  /** The next spans of the queue, up to `maxBytes` but at least one. The next call reuses the block. */
  peek(maxBytes: number): Batch | undefined;
  /** The same for held spans: deferred before parked, then the oldest hold first. */
  peekHeld(maxBytes: number): HeldBatch | undefined;
  /** `rejected` is how many of them a partial success turned down, and why. */
  deliver(batch: Batch, rejected?: { count: number; reason: string }): void;
  /** Call it after `deliver`, so that a power cut cannot undo that record, or the reading that led to it. */
  sync?(delivered: Batch): Promise<void> | void;
  /** Holds each of these consecutive parts on its own. Returns the id of the last hold. */
  hold(parts: (Batch & Hold)[]): number;
}

/** Joins whole spans from the front of some blocks, in `out`. `taken` is told how much of each block was taken. */
export function joinBlocks<T extends { block: Buffer }>(
  sources: Iterable<T>,
  maxBytes: number,
  out: Writer,
  taken: (source: T, part: Batch) => void,
): Batch | undefined {
  let count = 0;
  out.length = 0;
  for (const source of sources) {
    const part = leadingSpans(source.block, maxBytes - out.length);
    if (count && out.length + part.block.length > maxBytes) break;
    out.bytes(part.block);
    count += part.count;
    taken(source, part);
    if (part.block.length < source.block.length) break;
  }
  return count ? { block: out.buffer.subarray(0, out.length), count } : undefined;
}
