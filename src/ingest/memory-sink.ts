import { tmpdir } from "node:os";
import type { Refusal, Segment } from "../model/items.js";
import type { Placement } from "../model/ledger.js";
import type { Sink, SpanBlock, WriteBatch } from "../model/source.js";
import { Spool } from "../sources/bytes.js";
import { MemoryLedger } from "./memory-ledger.js";

export type Converted =
  /** `blocks` is good until the function that it is given to has settled. */
  | {
      kind: "run";
      source: string;
      run: Segment;
      traceId: string;
      placement?: Placement | undefined;
      blocks: Iterable<SpanBlock>;
    }
  | { kind: "refused"; source: string; refusal: Refusal };

/** More blocks than these are a long segment's, and wait in a spool. */
const MAX_BLOCKS_IN_MEMORY = 3;

/** Hands what is committed to a function, which sets the pace. It keeps no state. */
export class MemorySink implements Sink {
  readonly ledger = new MemoryLedger();
  readonly #take: (converted: Converted) => void | Promise<void>;
  #committed: Converted[] = [];
  #spools: Spool[] = [];

  constructor(take: (converted: Converted) => void | Promise<void>) {
    this.#take = take;
  }

  async ready(): Promise<void> {
    try {
      for (const converted of this.#committed) await this.#take(converted);
    } finally {
      this.close();
    }
  }

  commit(write: (batch: WriteBatch) => void): void {
    write({
      publish: ({ source, segment, record, blocks }) => {
        if (!blocks) return;
        const kept = this.#keep(blocks);
        const { traceId, placement } = record;
        this.#committed.push({ kind: "run", source, run: segment!, traceId, placement, blocks: kept });
      },
      refuse: (source, refusal) => (this.#committed.push({ kind: "refused", source, refusal }), false),
      skip: () => undefined,
      checkpoint: (source, checkpoint) => checkpoint.of === "file" && this.ledger.saveFile(source, checkpoint.progress),
    });
  }

  /** Drops what has not been taken. */
  close(): void {
    for (const spool of this.#spools) spool.close();
    [this.#committed, this.#spools] = [[], []];
  }

  #keep(blocks: Iterable<SpanBlock>): Iterable<SpanBlock> {
    const first: SpanBlock[] = [];
    const counts: number[] = [];
    let spool: Spool | undefined;
    for (const each of blocks) {
      if (!each.count) continue;
      if (first.length < MAX_BLOCKS_IN_MEMORY) first.push(each);
      else {
        if (!spool) this.#spools.push((spool = new Spool(tmpdir())));
        spool.add(each.block);
        counts.push(each.count);
      }
    }
    if (!spool) return first;
    const rest = spool;
    return (function* (): Generator<SpanBlock> {
      yield* first;
      let nth = 0;
      for (const block of rest.blocks()) yield { block, count: counts[nth++]! };
    })();
  }
}
