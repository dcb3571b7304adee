import type { WatchSettings } from "./settings.js";
import type { Refusal, Segment, Skip } from "../model/items.js";
import { MIB } from "../limits.js";
import type { SpanBlock } from "../otlp/block.js";
import { free } from "../buffers.js";
import { cutRefusal } from "../ingest/final-text.js";
import type { FileEnd } from "../ingest/file-reading.js";
import type { Found } from "../ingest/jobs.js";
import { noticeMessage, refusalMessage } from "../ingest/messages.js";
import type { Admission, Caller } from "../ingest/publisher.js";
import type { Store } from "../store/store.js";
import { Entry, quarantineKeyOf } from "./entry.js";
import type { Health } from "./health.js";
import { type OpenRun, openKeyOf, type OpenRuns } from "./open-runs.js";
import { expiryOf } from "./retention.js";
import type { Vanishings } from "./vanishings.js";

/** Each commit rewrites some index pages, so a backlog is committed in steps of about this much. */
const COMMIT_BYTES = 2 * MIB;
const COMMIT_ITEMS = 1000;

/** Given to a file that stays cut short, long after it was read. It stands only until the file is whole. */
const CUT = cutRefusal(1);
const isCut = ({ code, offset }: Refusal): boolean => code === CUT.code && offset === undefined;

/** What is said, counted or remembered once a change is committed, and not before. */
type Effect = () => void;

/** What a request says of its runs. */
interface Posted {
  caller: Caller;
  expiresAt: number;
}

export interface RecorderParts {
  store: Store;
  health: Health;
  open: OpenRuns;
  vanishings: Vanishings;
  settings(): WatchSettings;
  onStored(): void;
  /** Offered each run's newly stored spans, and returns what will take them, if anything. */
  observe(run: Segment): ((block: Buffer) => void) | undefined;
}

/** Puts what was read into the store. */
export class Recorder {
  /** How many refusals were met, new or not. */
  refusals = 0;
  readonly #parts: RecorderParts;
  #pending: Found[] = [];
  #pendingBytes = 0;
  #afterCommit: Effect[] = [];
  /** The quarantine keys met in each file that is being read. */
  readonly #refusedIn = new Map<string, string[]>();

  constructor(parts: RecorderParts) {
    this.#parts = parts;
  }

  get isFull(): boolean {
    return this.#pendingBytes >= COMMIT_BYTES || this.#pending.length >= COMMIT_ITEMS;
  }

  get isEmpty(): boolean {
    return !this.#pending.length;
  }

  add(batch: Found[]): void {
    for (const found of batch) {
      this.#pending.push(found);
      this.#pendingBytes +=
        (found.staged?.size ?? 0) + (found.reading.kind === "segment" ? found.reading.spans.length : 0);
    }
  }

  /** Has an effect when all that was added is stored, and never if that is discarded. */
  onceStored(effect: Effect): void {
    if (this.isEmpty) effect();
    else this.#afterCommit.push(effect);
  }

  /** If it throws, nothing was stored, and all that was added must be read again. */
  commit(): void {
    try {
      if (this.#pending.length) this.#commit((entry) => this.#pending.map((found) => this.#record(entry, found)));
      for (const effect of this.#afterCommit) effect();
    } finally {
      this.discard();
    }
  }

  discard(): void {
    const done = this.#pending.splice(0);
    for (const { staged } of done) staged?.close();
    free(done.map(({ reading }) => (reading.kind === "segment" ? reading.spans : undefined)));
    this.#pendingBytes = 0;
    this.#afterCommit = [];
  }

  /** Sends the open spans of runs in error, marked incomplete. */
  giveUp(runs: OpenRun[], why: string): void {
    const { store, health, open, settings } = this.#parts;
    const expiresAt = expiryOf(settings().retention);
    const abandon = (entry: Entry, silent: OpenRun): Effect => {
      const key = openKeyOf(silent);
      // A reader has the open spans' events too; what was stored has only the spans.
      const fresh = open.readers.get(key)?.reading(false, true);
      if (fresh?.kind === "segment")
        entry.run(fresh, entry.publisher.admit(fresh), undefined, { giveUp: true, expiresAt });
      else entry.abandon(store.progress.byTraceId(silent.traceId)!, expiresAt);
      return () => {
        open.end(key);
        health.counters.abandoned_runs++;
        health.log.write(
          "warn",
          "run_abandoned",
          `trace ${silent.traceId} ${why}; its open spans are sent as incomplete`,
          { trace_id: silent.traceId },
        );
      };
    };
    if (runs.length) this.#commit((entry) => runs.map((run) => abandon(entry, run)));
  }

  /** Stores a request's runs at once, apart from what is pending. `within` sees each before it is stored, in the transaction. */
  commitPosted(
    runs: Found[],
    posted: Posted,
    within: (entry: Entry, found: Found, admission: Admission) => void,
  ): void {
    this.#commit((entry) =>
      runs.map((found) => {
        const run = found.reading as Segment;
        const admission = entry.publisher.admit(run);
        within(entry, found, admission);
        return this.#run(entry, found, run, admission, posted);
      }),
    );
  }

  #commit(write: (entry: Entry) => Effect[]): void {
    const { store, health, settings, onStored } = this.#parts;
    const [effects, stored] = Entry.commit(store, settings().mappings, write);
    health.counters.spans_stored += stored;
    for (const effect of effects) effect();
    if (stored) onStored();
  }

  #record(entry: Entry, found: Found): Effect {
    const { source, reading } = found;
    const { vanishings, open } = this.#parts;
    switch (reading.kind) {
      case "segment":
        return this.#run(entry, found, reading, entry.publisher.admit(reading));
      case "refused":
        return this.#refusal(entry, found, reading);
      case "skipped":
        return this.#skip(reading);
      case "end":
        return this.#fileEnd(reading);
      case "vanished":
        return () => {
          open.readers.delete(reading.segmentId);
          // One that we follow is reported when it is missed in every journal.
          if (!open.runs.has(reading.segmentId)) vanishings.note(source, reading.segmentId);
        };
    }
  }

  #run(entry: Entry, { source, staged }: Found, run: Segment, admission: Admission, posted?: Posted): Effect {
    const { store, health, open, settings, observe } = this.#parts;
    const { since, retention } = settings();
    const { record, isNew, hasNews } = admission;
    if (isNew && !posted && run.summary.end < (since?.millis ?? -Infinity)) return () => open.end(openKeyOf(run));
    const woke = !isNew && !record.openSpans && run.position > record.closedBefore;
    // Most of a live run's commits end no span, and its progress can wait for one that does.
    const canWait = run.segmentId !== undefined && record.openSpans && !run.finished && !run.spans.length && !staged;
    const observer = observe(run);
    const blocks: Buffer[] = [];
    const onSigned = observer && ((signed: SpanBlock) => void blocks.push(signed.block));
    if (!canWait)
      entry.run(run, admission, staged, {
        giveUp: false,
        expiresAt: posted?.expiresAt ?? expiryOf(retention),
        caller: posted?.caller,
        onSigned,
      });
    if (run.segmentId !== undefined && run.finished) store.quarantine.release(run.segmentId);
    else if (run.segmentId !== undefined) store.quarantine.releaseReplayed(run.segmentId, source);
    return () => {
      if (isNew) health.counters.runs++;
      if (hasNews) this.#note(source, run);
      for (const block of blocks) observer!(block);
      // It may have been followed in a file before it was met in a journal.
      if (record.segmentId !== undefined) open.end(record.traceId);
      if (record.openSpans) open.heard(source, record.traceId, { ...run, segmentId: record.segmentId }, woke);
      else open.end(openKeyOf(record));
    };
  }

  #note(source: string, { omitted, notices }: Segment): void {
    const { counters, log } = this.#parts.health;
    counters.omitted_values += omitted;
    for (const notice of notices) {
      const isFirst = !counters.notices[notice.code];
      counters.notices[notice.code] = (counters.notices[notice.code] ?? 0) + notice.count;
      log.write(isFirst ? "warn" : "debug", "notice", noticeMessage(source, notice), { code: notice.code });
    }
  }

  /** A finished segment that breaks a rule gives no span. One that we were following stops at the fault. */
  #refusal(entry: Entry, { source, staged, live }: Found, refusal: Refusal): Effect {
    const { store, health, open, settings } = this.#parts;
    const { partial, segmentId } = refusal;
    const expiresAt = expiryOf(settings().retention);
    const known = segmentId === undefined ? undefined : store.progress.bySegmentId(segmentId);
    if (partial && (live || known))
      entry.run(partial, entry.publisher.admit(partial), staged, { giveUp: true, expiresAt });
    else if (known) entry.abandon(known, expiresAt);
    const isNew = entry.quarantine(source, refusal);
    if (segmentId === undefined && !isCut(refusal))
      (this.#refusedIn.get(source) ?? this.#refusedIn.set(source, []).get(source)!).push(
        quarantineKeyOf(source, refusal),
      );
    return () => {
      if (segmentId !== undefined) open.end(segmentId);
      this.refusals++;
      if (!isNew) return;
      health.counters.quarantined_runs++;
      health.log.write("error", "run_quarantined", `quarantined: ${refusalMessage(source, refusal)}`, {
        code: refusal.code,
        source,
        run_id: refusal.runId,
      });
    };
  }

  #skip({ segmentId, reason }: Skip): Effect {
    const { store, health, open } = this.#parts;
    if (segmentId !== undefined) store.progress.pass(segmentId);
    return () => {
      if (segmentId !== undefined) open.end(segmentId);
      health.counters.skipped++;
      health.log.write("debug", "skipped", `skipped: ${reason}`);
    };
  }

  #fileEnd({ file, fromStart, failure, cut, consumed, fingerprint }: FileEnd): Effect {
    const { store, health } = this.#parts;
    const refused = this.#refusedIn.get(file.path) ?? [];
    this.#refusedIn.delete(file.path);
    if (failure) return () => health.raise(file.path, "InputUnreadable", `${file.path}: cannot be read: ${failure}`);
    // A file that is cut short is looked at again after a restart, changed or not.
    store.progress.saveFile(file.path, { signature: cut ? -1 : file.signature, consumed, fingerprint });
    if (fromStart && !cut) store.quarantine.keepOnly(file.path, refused);
    else if (!cut) store.quarantine.release(quarantineKeyOf(file.path, CUT));
    return () => health.clear(file.path, `${file.path} can be read again`);
  }
}
