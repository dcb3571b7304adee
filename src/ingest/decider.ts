import { type Refusal, type Segment, VANISHED } from "../model/items.js";
import type { Ledger, SegmentRecord } from "../model/ledger.js";
import type { Found, SpanBlock, WriteBatch } from "../model/source.js";
import { BEFORE_SINCE, quarantineKeyOf } from "../model/verdicts.js";
import { holdsLogRecords } from "../otlp/log-records.js";
import { quarantineRun } from "./own-spans.js";
import type { Policy } from "./policy.js";
import { Publisher } from "./publisher.js";
import type { Tally } from "./tally.js";

export const REPEATED = "copy of a run that was already read";

/** Decides what becomes of each item, for every command alike, and writes that. */
export class Decider {
  readonly #ledger: Ledger;
  readonly #policy: Policy;
  readonly #tally: Tally;
  readonly #publisher: Publisher;

  constructor(ledger: Ledger, policy: Policy, tally: Tally) {
    this.#ledger = ledger;
    this.#policy = policy;
    this.#tally = tally;
    this.#publisher = new Publisher(ledger, policy.pool.options.mappings, policy.pool.options.logs);
  }

  write(batch: WriteBatch, found: Found): void {
    const { source, item } = found;
    switch (item.kind) {
      case "segment":
        return this.#segment(batch, found, item, this.#policy.openSegments !== "follow");
      case "refused":
        return this.#refusal(batch, found, item);
      case "skipped":
        this.#tally.skip(item.reason);
        return batch.skip(source, item);
      case "checkpoint":
        return batch.checkpoint(source, item);
    }
  }

  /** Sends a run's open spans as incomplete. `latest` is a reading that has more than its record. */
  giveUp(batch: WriteBatch, source: string, record: SegmentRecord, latest?: Segment): void {
    if (latest) return this.#segment(batch, { source, item: latest }, latest, true);
    const open = this.#publisher.abandon(record);
    if (open) batch.publish({ source, segment: undefined, record, isNew: false, hasWoken: false, blocks: [open] });
  }

  #segment(batch: WriteBatch, found: Found, segment: Segment, giveUp: boolean): void {
    const { source, staged } = found;
    const { sinceMillis = -Infinity, caller, beforePublishing, mode } = this.#policy;
    const admission = this.#publisher.admit(segment);
    const { record, isNew, hasNews } = admission;
    if (isNew && segment.summary.end < sinceMillis) return this.#tally.skip(BEFORE_SINCE);
    beforePublishing?.(this.#publisher, found, admission);
    if (isNew) this.#tally.runs++;
    if (hasNews) this.#tally.note(source, segment);
    else this.#tally.skip(REPEATED);
    if (!hasNews && giveUp && record.openSpans) return this.giveUp(batch, source, record);
    const hasWoken = !isNew && !record.openSpans && segment.position > record.closedBefore;
    // Most polls of a live segment end no span, and its progress can wait for one that does.
    const isFollowed = mode !== "final" && segment.segmentId !== undefined && !segment.finished && !giveUp;
    const isPlaced = !segment.caller || record.closedBefore > segment.caller.knownAt;
    const canWait = isFollowed && isPlaced && record.openSpans && !segment.spans.length && !staged;
    const blocks =
      hasNews && !canWait
        ? this.#counted(this.#publisher.publish(segment, record, staged, { caller, giveUp }))
        : undefined;
    batch.publish({ source, segment, record, isNew, hasWoken, blocks });
  }

  /** A finished segment that breaks a rule gives no span. One that is live, or was being followed, stops at the fault. */
  #refusal(batch: WriteBatch, found: Found, refusal: Refusal): void {
    const { source } = found;
    const { partial, segmentId, isLive, code } = refusal;
    // The rest of a segment that vanished may still be found in an archive.
    const known = segmentId === undefined || code === VANISHED ? undefined : this.#ledger.bySegmentId(segmentId);
    if (partial && (isLive || known)) this.#segment(batch, { ...found, item: partial }, partial, true);
    else if (known) this.giveUp(batch, source, known);
    this.#tally.refused++;
    if (!batch.refuse(source, refusal)) return;
    const marker = quarantineRun(
      quarantineKeyOf(source, refusal),
      refusal,
      Date.now(),
      this.#policy.pool.options.mappings,
    );
    const { record, isNew } = this.#publisher.admit(marker);
    if (!isNew) return;
    const blocks = this.#publisher.publish(marker, record, undefined, { giveUp: false });
    batch.publish({ source, segment: undefined, record, isNew, hasWoken: false, blocks });
  }

  *#counted(blocks: Iterable<SpanBlock>): Generator<SpanBlock> {
    for (const block of blocks) {
      if (!this.#policy.pool.options.logs || !holdsLogRecords(block.block)) this.#tally.spans += block.count;
      yield block;
    }
  }
}
