import { hash } from "node:crypto";
import type { Refusal, Segment } from "../model/items.js";
import type { Mappings } from "../model/mappings.js";
import type { SpanBlock } from "../otlp/block.js";
import type { SegmentRecord } from "../model/ledger.js";
import { quarantineRun } from "../ingest/own-spans.js";
import { type Admission, Publisher, type PublishOptions } from "../ingest/publisher.js";
import type { Spool } from "../sources/bytes.js";
import { NOT_RETAINED, SpanLog } from "../store/span-log.js";
import type { Store } from "../store/store.js";

interface RunOptions extends PublishOptions {
  expiresAt: number;
  /** Sees each block that is stored. */
  onSigned?: ((signed: SpanBlock) => void) | undefined;
}

export const quarantineKeyOf = (source: string, { segmentId, identity, offset, path }: Refusal): string =>
  segmentId ?? hash("sha256", JSON.stringify([source, offset, identity ?? path])).slice(0, 32);

/** One transaction's worth of spans, with the progress that produced them. A crash keeps both or neither. */
export class Entry {
  readonly publisher: Publisher;
  readonly #store: Store;
  readonly #mappings: Mappings;
  readonly #log: SpanLog;

  /** Returns what `write` returns, and how many spans were stored. */
  static commit<T>(store: Store, mappings: Mappings, write: (entry: Entry) => T): [T, number] {
    return store.db.transaction(() => {
      const entry = new Entry(store, mappings);
      const result = write(entry);
      entry.#log.finish();
      return [result, entry.#log.count];
    });
  }

  private constructor(store: Store, mappings: Mappings) {
    this.#store = store;
    this.#mappings = mappings;
    this.#log = new SpanLog(store.db, store.chunks, Date.now());
    this.publisher = new Publisher(store.progress, mappings);
  }

  run(run: Segment, { record, isNew, hasNews }: Admission, staged: Spool | undefined, options: RunOptions): void {
    if (!hasNews) return options.giveUp ? this.abandon(record, options.expiresAt) : undefined;
    const before = this.#log.count;
    for (const signed of this.publisher.publish(run, record, staged, options)) {
      this.#log.add(signed.block, record, options.expiresAt);
      options.onSigned?.(signed);
    }
    this.#log.describe(record, run, this.#log.count - before, isNew ? options.expiresAt : NOT_RETAINED);
  }

  keepCopy(record: SegmentRecord, run: Segment, blocks: Iterable<SpanBlock>, expiresAt: number): void {
    this.#log.keepCopy(record, run, blocks, expiresAt);
  }

  /** Sends the open spans that were stored with a run's progress. */
  abandon(record: SegmentRecord, expiresAt: number): void {
    const signed = this.publisher.abandon(record);
    if (!signed) return;
    this.#log.add(signed.block, record, expiresAt);
    this.#log.describeAbandoned(record, signed.count);
  }

  /** False when the refusal was on record already. */
  quarantine(source: string, refusal: Refusal): boolean {
    const key = quarantineKeyOf(source, refusal);
    if (!this.#store.quarantine.hold(key, source, refusal, Date.now())) return false;
    const marker = quarantineRun(key, refusal, Date.now(), this.#mappings);
    this.run(marker, this.publisher.admit(marker), undefined, { giveUp: false, expiresAt: NOT_RETAINED });
    return true;
  }
}
