// The publisher decides which spans of a segment are new, and gives them their ids. Sources may read a segment again,
// further, or from a copy: with one ledger, each span id still comes out of here once.
//
// The ledger has a record for each segment, with two positions. A position counts the segment's events from 0.
// - `closedBefore` is how far it has been read. Every span that ended before there has been sent.
// - `openedBefore` is where it was last given up on, or 0. The spans that were open there were sent as incomplete.
//   When one of them ends after all, its late end is sent: see incomplete-spans.ts.
//
// A segment's family is the digest of its header and first event, and is usually its trace id. Where two runs could
// begin alike, as with a counter for a run id, the trace id also takes in the journal's row or the file's content.
// A journal and a file then give one segment two trace ids. These copies are twins: they have one family and one
// fingerprint, a checksum of the events, and they share the record of the one that came first.
import { hash } from "node:crypto";
import type { Segment } from "../model/items.js";
import type { Ledger, SegmentRecord } from "../model/ledger.js";
import type { Mappings } from "../model/mappings.js";
import type { SpanBlock, Staged } from "../model/source.js";
import { assignIds, deriveSpanId, EMPTY_BLOCK } from "../otlp/block.js";
import { setTraceFlags, splitLogRecords } from "../otlp/log-records.js";
import { idSeedOf, traceFlagsUnder, withContext } from "../otlp/trace-context.js";
import { outcomeSpan } from "./own-spans.js";
import { type Caller, linksOf, placementOf, resumedFrom, rootOf } from "./placement.js";
import { type Sorted, SpanSorter } from "./span-sorter.js";

export type { Caller };

export interface PublishOptions {
  caller?: Caller | undefined;
  /** Send its open spans too. */
  giveUp: boolean;
}

export interface Admission {
  record: SegmentRecord;
  isNew: boolean;
  /** False for a copy of what was published before, or of less. */
  hasNews: boolean;
}

export class Publisher {
  readonly #ledger: Ledger;
  readonly #mappings: Mappings;
  readonly #hasLogs: boolean;

  constructor(ledger: Ledger, mappings: Mappings, logs = false) {
    this.#hasLogs = logs;
    this.#ledger = ledger;
    this.#mappings = mappings;
  }

  /** Finds the run's record, or makes one, with another trace id if a different run has taken its own. */
  admit(run: Segment): Admission {
    const { segmentId, family, fingerprint, level } = run;
    let record = segmentId === undefined ? undefined : this.#ledger.bySegmentId(segmentId);
    let { traceId } = run;
    if (!record) {
      record = this.#ledger.byTraceId(traceId);
      if (record && isAnotherRun(record, run)) {
        traceId = hash("sha256", `${traceId} ${segmentId ?? fingerprint}`).slice(0, 32);
        record = this.#ledger.byTraceId(traceId);
      }
      if (!record && traceId !== family) record = this.#copyElsewhere(run);
      if (record && segmentId !== undefined) this.#ledger.save(Object.assign(record, { segmentId }));
    }
    if (record) return { record, isNew: false, hasNews: !record.finished && run.position >= record.closedBefore };
    const blank = {
      closedBefore: 0,
      openedBefore: 0,
      finished: false,
      hasOutcome: false,
      lastEventAt: 0,
      openSpans: undefined,
    };
    return { record: { traceId, family, fingerprint, segmentId, level, ...blank }, isNew: true, hasNews: true };
  }

  /** The run's new spans, and in blocks of their own its new log records. The ledger is brought up to date once they have all been taken. */
  *publish(
    run: Segment,
    record: SegmentRecord,
    staged: Staged | undefined,
    { caller = {}, giveUp }: PublishOptions,
  ): Generator<SpanBlock> {
    record.placement = placementOf(record, run, caller);
    const hasOutcome = run.summary.status !== "running";
    // A segment that is met for the first time has nothing to be held against.
    const sorter = record.closedBefore > 0 ? new SpanSorter(record) : undefined;
    const ended = (block: Uint8Array): SpanBlock =>
      sorter ? this.#blockOf(sorter.ended(block), record, run) : this.#assignIds(block, record, run);
    for (const blocks of [staged?.blocks() ?? [], [run.spans]])
      for (const block of blocks) {
        if (!this.#hasLogs) yield ended(block);
        else {
          const { spans, records } = splitLogRecords(block, record.closedBefore);
          yield ended(spans);
          if (records.length) yield recordsWithIds(records, record);
        }
      }
    const { fingerprint, finished, position: closedBefore, summary } = run;
    let { openSpans } = run;
    if (sorter) {
      const open = sorter.open(run);
      if (finished) yield this.#blockOf(sorter.leftOver(open), record, run);
      openSpans = finished ? undefined : Buffer.concat(open.map(({ frame }) => frame));
      if (record.openedBefore > 0) record.incompleteSpans = finished ? undefined : sorter.incomplete.encode();
    }
    if (hasOutcome && !record.hasOutcome && record.openedBefore > 0)
      yield this.#assignIds(outcomeSpan(run, this.#mappings), record);
    record.openSpans = openSpans?.length ? openSpans : undefined;
    this.#ledger.save(
      Object.assign(record, { fingerprint, finished, hasOutcome, closedBefore, lastEventAt: summary.end }),
    );
    for (const key of run.pauses ?? [])
      this.#ledger.savePause(key, { traceId: record.traceId, endedAt: summary.end, placement: record.placement });
    const open = giveUp ? this.abandon(record, run) : undefined;
    if (open) yield open;
  }

  /** All of a run's spans, whatever was published before. It changes nothing. */
  *preview(run: Segment, known: SegmentRecord, staged: Staged | undefined, caller: Caller): Generator<SpanBlock> {
    const record = { ...known, placement: placementOf(known, run, caller) };
    for (const blocks of [staged?.blocks() ?? [], [run.spans, run.openSpans ?? EMPTY_BLOCK]])
      for (const block of blocks)
        yield this.#assignIds(Buffer.from(splitLogRecords(block, Infinity).spans), record, run);
  }

  /** Gives up on a run: its open spans, in error, so that every parent arrives. */
  abandon(record: SegmentRecord, run?: Segment): SpanBlock | undefined {
    if (!record.openSpans) return undefined;
    const sorter = new SpanSorter(record);
    const block = this.#blockOf(sorter.givenUp(), record, run);
    const incompleteSpans = sorter.incomplete.encode();
    this.#ledger.save(
      Object.assign(record, { openSpans: undefined, incompleteSpans, openedBefore: record.closedBefore }),
    );
    return block;
  }

  /** A run with a counter for its id has other ids in a file than in a journal, and must still be sent once. */
  #copyElsewhere(run: Segment): SegmentRecord | undefined {
    if (!run.finished) return undefined;
    const twin = this.#ledger.twin(run.family, run.fingerprint, run.segmentId === undefined);
    if (twin || run.segmentId !== undefined) return twin;
    const open = this.#ledger.openTwin(run.family);
    return open && open.closedBefore <= run.position ? open : undefined;
  }

  #blockOf({ fresh, late }: Sorted, record: SegmentRecord, run: Segment | undefined): SpanBlock {
    const spans = this.#assignIds(Buffer.concat(fresh), record, run);
    if (!late.length) return spans;
    const parts = late.map(({ frame, part }) => {
      const { block } = this.#assignIds(frame, record);
      deriveSpanId(block, `late ${part}`);
      return block;
    });
    return { block: Buffer.concat([spans.block, ...parts]), count: spans.count + late.length };
  }

  /** Writes into `block`. */
  #assignIds(block: Uint8Array, record: SegmentRecord, run?: Segment): SpanBlock {
    const parent = record.placement?.parent;
    const spans = assignIds(block, idSeedOf(record.traceId, parent), parent?.traceId);
    if (!spans.hasRoot && !parent) return spans;
    const pause = spans.hasRoot && run?.resumes !== undefined ? this.#ledger.pause(run.resumes) : undefined;
    if (pause) record.placement = resumedFrom(pause, record.placement);
    const resumes = pause && {
      ...rootOf(pause),
      isRemote: false,
      ownTraceId: pause.traceId,
      waitedMillis: run!.summary.timed ? Math.max(0, Math.round(run!.summary.start - pause.endedAt)) : undefined,
    };
    spans.block = withContext(spans.block, { parent, links: linksOf(record.placement ?? {}), resumes });
    return spans;
  }
}

function recordsWithIds(records: Buffer, { traceId, placement }: SegmentRecord): SpanBlock {
  const parent = placement?.parent;
  const { block, count } = assignIds(records, idSeedOf(traceId, parent), parent?.traceId);
  if (parent) setTraceFlags(block, traceFlagsUnder(parent));
  return { block, count };
}

function isAnotherRun(holder: SegmentRecord, run: Segment): boolean {
  if (holder.segmentId !== undefined && run.segmentId !== undefined) return true;
  return holder.finished && run.finished && holder.fingerprint !== run.fingerprint;
}
