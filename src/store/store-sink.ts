import { free } from "../buffers.js";
import { type Refusal, type Segment, type Skip, VANISHED } from "../model/items.js";
import type { Checkpoint, Ledger, SegmentRecord } from "../model/ledger.js";
import type { Publication, Sink, SpanBlock, WriteBatch } from "../model/source.js";
import { cutRefusal, quarantineKeyOf } from "../model/verdicts.js";
import { markResource } from "../otlp/resource-marks.js";
import { holdsLogRecords } from "../otlp/log-records.js";
import { LogQueues } from "./log-queues.js";
import { NOT_RETAINED, SpanLog } from "./span-log.js";
import type { Store } from "./store.js";
import { noteWaits } from "./waits.js";

/** What a commit has done, for whoever counts and logs it. */
export type Change =
  | ({ kind: "published"; spans: number; logRecords: number; observed: Buffer[] } & Publication)
  | { kind: "refused"; source: string; refusal: Refusal; isNew: boolean }
  | { kind: "skipped"; skip: Skip }
  /** How many more rows of a journal are missing that were never seen. An archive makes them fewer. */
  | { kind: "missing"; journal: string; count: number };

export interface StoreSinkOptions {
  ready(signal: AbortSignal): Promise<void>;
  /** Until when what is stored now is retained. */
  expiresAt(): number;
  /** Its spans are of runs under way, and are sent ahead of a backlog. */
  isLive: boolean;
  /** The number of the resource that a source's new runs get, if it is not the general one. */
  resourceOf?: ((source: string) => number | undefined) | undefined;
  /** Its publications may hold log records. */
  hasLogs?: boolean | undefined;
  /** Whether a publication's blocks are wanted among the changes. */
  observes(publication: Publication): boolean;
  /** The blocks are good only during the call. */
  onCommit(changes: Change[]): void;
}

/** One transaction's spans, with the progress that produced them. */
export class StoreBatch implements WriteBatch {
  readonly changes: Change[] = [];
  readonly #store: Store;
  readonly #options: StoreSinkOptions;
  readonly #log: SpanLog;
  readonly #logQueues: LogQueues | undefined;
  readonly #expiresAt: number;
  #hasLosses: boolean;
  #hasQuarantined: boolean;
  /** Finished, and perhaps not retained. */
  readonly #retiring: SegmentRecord[] = [];

  constructor(store: Store, options: StoreSinkOptions) {
    this.#store = store;
    this.#options = options;
    this.#log = new SpanLog(store.db, store.chunks, Date.now(), options.isLive);
    this.#logQueues = options.hasLogs ? new LogQueues(store.db) : undefined;
    this.#expiresAt = options.expiresAt();
    this.#hasLosses = store.losses.hasSegments();
    this.#hasQuarantined = !store.quarantine.isEmpty;
  }

  publish(publication: Publication): void {
    const { source, segment, record, isNew, blocks } = publication;
    const [log, { quarantine }] = [this.#log, this.#store];
    // The marker of a refusal is no run to look up.
    const expiresAt = isNew && !segment ? NOT_RETAINED : this.#expiresAt;
    if (isNew) record.resource = this.#options.resourceOf?.(source);
    const observed: Buffer[] = [];
    const isObserved = blocks && this.#options.observes(publication);
    const before = log.count;
    const known = { position: record.closedBefore, hadOutcome: record.hasOutcome };
    let logRecords = 0;
    for (const { block, count } of blocks ?? []) {
      if (record.resource) markResource(block, record.resource);
      if (this.#logQueues && holdsLogRecords(block)) {
        this.#logQueues.add(block);
        logRecords += count;
        continue;
      }
      log.add({ block, count }, record, expiresAt);
      if (isObserved) observed.push(block);
    }
    const spans = log.count - before;
    if (blocks && segment) log.describe(record, segment, spans, isNew ? expiresAt : NOT_RETAINED);
    else if (blocks && !isNew) log.describeAbandoned(record, spans);
    if (blocks && segment) noteWaits(this.#store.db, segment, record.traceId, source, known);
    if (record.finished && (!isNew || expiresAt === NOT_RETAINED)) this.#retiring.push(record);
    // The record's id counts too, since a copy in a file has none.
    const segmentId = segment?.segmentId ?? record.segmentId;
    if (segmentId && segment?.finished) this.#found(segmentId);
    if (segment?.segmentId !== undefined && segment.finished) {
      if (this.#hasQuarantined) quarantine.release(segment.segmentId);
    } else if (this.#hasQuarantined && segment?.segmentId !== undefined)
      quarantine.releaseReplayed(segment.segmentId, source);
    if (this.#hasQuarantined && segment && segment.summary.status !== "running") quarantine.discardCopiesOf(segment);
    this.changes.push({ kind: "published", ...publication, spans, logRecords, observed });
  }

  /** Retains a segment that was published before without being retained. */
  keepCopy(record: SegmentRecord, segment: Segment, blocks: Iterable<SpanBlock>): void {
    if (record.id === undefined) this.#store.progress.save(Object.assign(record, { level: segment.level }));
    this.#log.keepCopy(record, segment, blocks, this.#expiresAt);
  }

  refuse(source: string, refusal: Refusal): boolean {
    const { quarantine, losses } = this.#store;
    const { code, segmentId } = refusal;
    const isVanished = code === VANISHED;
    if (isVanished && this.#store.hasRead(segmentId!, source)) return false;
    if (isVanished) losses.vanished(source, segmentId!);
    else if (segmentId !== undefined) this.#found(segmentId);
    this.#hasLosses ||= isVanished;
    const isNew = !isVanished && quarantine.hold(quarantineKeyOf(source, refusal), source, refusal, Date.now());
    this.#hasQuarantined ||= isNew;
    this.changes.push({ kind: "refused", source, refusal, isNew });
    return isNew;
  }

  skip(_: string, skip: Skip): void {
    if (skip.segmentId !== undefined) {
      this.#store.progress.pass(skip.segmentId);
      this.#found(skip.segmentId);
    }
    this.changes.push({ kind: "skipped", skip });
  }

  checkpoint(source: string, checkpoint: Checkpoint): void {
    const { progress, quarantine, losses } = this.#store;
    if (checkpoint.of === "journal") {
      if (checkpoint.mark) progress.saveMark(source, checkpoint.mark);
      return void this.changes.push({ kind: "missing", journal: source, count: losses.addGaps(checkpoint.gaps) });
    }
    if (checkpoint.of === "archive") {
      for (const { gap, left } of checkpoint.filled)
        this.changes.push({ kind: "missing", journal: gap.journal, count: -losses.fillGap(gap, left) });
      return;
    }
    progress.saveFile(source, checkpoint.progress);
    if (checkpoint.progress?.signature === undefined) return;
    // The file has been read to its end, and only the refusals of this reading still stand.
    if (checkpoint.fromStart)
      quarantine.keepOnly(
        source,
        checkpoint.refusals.map((refusal) => quarantineKeyOf(source, refusal)),
      );
    else quarantine.release(quarantineKeyOf(source, cutRefusal(1)));
  }

  finish(): void {
    this.#log.finish();
    this.#logQueues?.flush();
    this.#store.progress.retire(this.#retiring.flatMap(({ id }) => id ?? []));
  }

  /** A segment that vanished is no loss once it has been read to its end elsewhere, as in an archive. */
  #found(segmentId: string): void {
    if (this.#hasLosses) this.#store.losses.found(segmentId);
  }
}

export class StoreSink implements Sink {
  readonly ledger: Ledger;
  readonly #store: Store;
  readonly #options: StoreSinkOptions;

  constructor(store: Store, options: StoreSinkOptions) {
    this.ledger = store.progress;
    this.#store = store;
    this.#options = options;
  }

  ready(signal: AbortSignal): Promise<void> {
    return this.#options.ready(signal);
  }

  commit(write: (batch: StoreBatch) => void): void {
    const { changes } = this.#store.db.transaction(() => {
      const batch = new StoreBatch(this.#store, this.#options);
      write(batch);
      batch.finish();
      return batch;
    });
    this.#options.onCommit(changes);
    free(changes.map((change) => (change.kind === "published" ? change.segment?.spans : undefined)));
  }
}
