import { hash } from "node:crypto";
import type { Segment } from "../model/items.js";
import type { Mappings } from "../model/mappings.js";
import {
  childrenOpenedBefore,
  EMPTY_BLOCK,
  type Published,
  type RootContext,
  rootSpanId,
  assignIds,
  type SpanBlock,
  withRootContext,
} from "../otlp/block.js";
import type { Spool } from "../sources/bytes.js";
import type { Ledger, SegmentRecord } from "../model/ledger.js";
import { outcomeSpan } from "./own-spans.js";

/** What the caller knows of a run's place in another trace. */
export type Caller = Pick<RootContext, "parent" | "link">;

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

/** Decides which spans of a run are new, and signs them. With one ledger, each span comes out of here once. */
export class Publisher {
  readonly #ledger: Ledger;
  readonly #mappings: Mappings;

  constructor(ledger: Ledger, mappings: Mappings) {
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

  /** The run's new spans. The ledger is brought up to date once they have all been taken. */
  *publish(
    run: Segment,
    record: SegmentRecord,
    staged: Spool | undefined,
    { caller = {}, giveUp }: PublishOptions,
  ): Generator<SpanBlock> {
    const hasOutcome = run.summary.status !== "running";
    for (const block of staged?.blocks() ?? []) yield this.#sign(block, record, record, caller, run);
    yield this.#sign(run.spans, record, record, caller, run);
    if (hasOutcome && !record.hasOutcome && record.openedBefore > 0) {
      yield this.#sign(outcomeSpan(run, this.#mappings), record, record, caller);
    }
    const { fingerprint, finished, position: closedBefore, summary } = run;
    const openSpans = openSpansOf(run, record);
    this.#ledger.save(
      Object.assign(record, { fingerprint, finished, hasOutcome, closedBefore, lastEventAt: summary.end, openSpans }),
    );
    for (const key of run.pauses ?? []) this.#ledger.savePause(key, { traceId: record.traceId, endedAt: summary.end });
    const open = giveUp ? this.abandon(record, caller, run) : undefined;
    if (open) yield open;
  }

  /** All of a run's spans, whatever was published before. It changes nothing. */
  *preview(run: Segment, record: SegmentRecord, staged: Spool | undefined, caller: Caller): Generator<SpanBlock> {
    const nothing = { closedBefore: 0, openedBefore: 0 };
    for (const block of staged?.blocks() ?? []) yield this.#sign(Buffer.from(block), record, nothing, caller, run);
    for (const block of [run.spans, run.openSpans ?? []])
      yield this.#sign(Buffer.from(block), record, nothing, caller, run);
  }

  /** Gives up on a run: its open spans, in error, so that every parent arrives. */
  abandon(record: SegmentRecord, caller: Caller = {}, run?: Segment): SpanBlock | undefined {
    const { openSpans, openedBefore } = record;
    if (!openSpans) return undefined;
    const signed = this.#sign(openSpans, record, { openedBefore, closedBefore: 0 }, caller, run);
    this.#ledger.save(Object.assign(record, { openSpans: undefined, openedBefore: record.closedBefore }));
    return signed;
  }

  /** A run with a counter for its id has other ids in a file than in a journal, and must still be sent once. */
  #copyElsewhere(run: Segment): SegmentRecord | undefined {
    if (!run.finished) return undefined;
    const twin = this.#ledger.twin(run.family, run.fingerprint, run.segmentId === undefined);
    if (twin || run.segmentId !== undefined) return twin;
    const open = this.#ledger.openTwin(run.family);
    return open && open.closedBefore <= run.position ? open : undefined;
  }

  #sign(
    unsigned: Uint8Array,
    { traceId }: SegmentRecord,
    published: Published,
    caller: Caller,
    run?: Segment,
  ): SpanBlock {
    const signed = assignIds(unsigned, traceId, published, caller.parent?.traceId);
    if (!signed.hasRoot) return signed;
    const pause = run?.resumes === undefined ? undefined : this.#ledger.pause(run.resumes);
    const resumes = pause && {
      traceId: caller.parent?.traceId ?? pause.traceId,
      spanId: rootSpanId(pause.traceId),
      waitedMillis: run!.summary.timed ? Math.max(0, Math.round(run!.summary.start - pause.endedAt)) : undefined,
    };
    signed.block = withRootContext(signed.block, { parent: caller.parent, link: caller.link, resumes });
    return signed;
  }
}

/** What was open before a gap stays so, since only the record still knows of it. */
function openSpansOf({ openSpans, gap }: Segment, record: SegmentRecord): Uint8Array | undefined {
  if (gap && record.openSpans) {
    // An id is encoded after its length, which keeps it from matching a part of another.
    const ids = gap.continued.map((id) => Buffer.from(String.fromCharCode(Buffer.byteLength(id)) + id));
    const earlier = [...childrenOpenedBefore(record.openSpans, gap.position)];
    openSpans = Buffer.concat([
      ...earlier.filter((span) => !ids.some((id) => span.includes(id))),
      openSpans ?? EMPTY_BLOCK,
    ]);
  }
  return openSpans?.length ? openSpans : undefined;
}

function isAnotherRun(holder: SegmentRecord, run: Segment): boolean {
  if (holder.segmentId !== undefined && run.segmentId !== undefined) return true;
  return holder.finished && run.finished && holder.fingerprint !== run.fingerprint;
}
