import { leadingSpans } from "../otlp/block.js";
import { Writer } from "../otlp/writer.js";
import { type Batch, type HeldBatch, type Hold, joinBlocks, type Outbox, rankOf } from "./outbox.js";

/** The outbox of a conversion, which keeps no state. */
export class MemoryOutbox implements Outbox {
  /** The size and number of the spans that are queued or deferred. */
  bytes = 0;
  count = 0;
  /** Spans that are parked, or were rejected. */
  refused = 0;
  readonly #peeked = new Writer(0);
  readonly #queue: { block: Buffer }[] = [];
  /** By rank, each list in the order of its holds. */
  readonly #held: HeldBatch[][] = [[], [], []];
  #lastHoldId = 0;
  /** The hold that was last peeked, unless that was the queue. */
  #peekedHold: HeldBatch | undefined;

  add({ block, count }: Batch): void {
    if (!count) return;
    this.#queue.push({ block });
    this.#tally({ block, count }, 1);
  }

  peek(maxBytes: number): Batch | undefined {
    this.#peekedHold = undefined;
    return joinBlocks(this.#queue, maxBytes, this.#peeked, () => undefined);
  }

  peekHeld(maxBytes: number): HeldBatch | undefined {
    const first = (this.#peekedHold = this.#held.find((list) => list.length)?.[0]);
    return first && { ...first, ...leadingSpans(first.block, maxBytes) };
  }

  deliver(batch: Batch, rejected?: { count: number }): void {
    this.#remove(batch);
    this.refused += rejected?.count ?? 0;
  }

  hold(parts: (Batch & Hold)[]): number {
    for (const part of parts) this.#remove(part);
    for (const part of parts) {
      const held = { ...part, block: Buffer.from(part.block), id: ++this.#lastHoldId };
      this.#tally(held, 1);
      if (held.state !== "final") this.#held[rankOf(held)]!.push(held);
    }
    return this.#lastHoldId;
  }

  #tally({ block, count, state = "deferred" }: Batch & Partial<Hold>, sign: 1 | -1): void {
    if (state !== "deferred") return void (this.refused += sign * count);
    this.bytes += sign * block.length;
    this.count += sign * count;
  }

  #remove(batch: Batch): void {
    const from = this.#peekedHold;
    this.#tally({ ...batch, state: from?.state }, -1);
    const list = from ? this.#held[rankOf(from)]! : this.#queue;
    let [left, whole] = [batch.block.length, 0];
    while (left && left >= list[whole]!.block.length) left -= list[whole++]!.block.length;
    list.splice(0, whole);
    if (left) list[0]!.block = list[0]!.block.subarray(left);
  }
}
