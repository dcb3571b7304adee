import { leadingSpans } from "../otlp/block.js";
import { Writer } from "../otlp/writer.js";

export interface Batch {
  block: Buffer;
  count: number;
}

/** One destination's queue of spans. */
export interface Outbox {
  /** The next spans, up to `maxBytes` but at least one. They stay queued until settled. The next call reuses the block. */
  peek(maxBytes: number): Batch | undefined;
  /** Removes the batch last peeked: delivered, or with a reason, parked. It may throw, and then changes nothing. */
  settle(batch: Batch, parkedBecause?: string): void;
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

/** The queue of a conversion, which keeps no state: what would be parked is only counted, by the sender. */
export class MemoryOutbox implements Outbox {
  bytes = 0;
  count = 0;
  readonly #peeked = new Writer(0);
  readonly #queue: { block: Buffer }[] = [];

  add({ block, count }: Batch): void {
    if (!count) return;
    this.#queue.push({ block });
    this.bytes += block.length;
    this.count += count;
  }

  peek(maxBytes: number): Batch | undefined {
    return joinBlocks(this.#queue, maxBytes, this.#peeked, () => undefined);
  }

  settle({ block, count }: Batch): void {
    this.bytes -= block.length;
    this.count -= count;
    let [left, whole] = [block.length, 0];
    while (left && left >= this.#queue[whole]!.block.length) left -= this.#queue[whole++]!.block.length;
    this.#queue.splice(0, whole);
    if (left) this.#queue[0]!.block = this.#queue[0]!.block.subarray(left);
  }
}
