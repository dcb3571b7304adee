// The daemon's side of `ingest`. A poll reads what is under way, on the main thread, and commits it at once. What it finds
// too large for that is history, which a second poll reads beside it, with workers. Both share the source and the store.
import { likelyJournals } from "../formats/touba/journal/index.js";
import { Decider } from "../ingest/decider.js";
import { ingest } from "../ingest/ingest.js";
import { PathSource } from "../ingest/path-source.js";
import type { Policy } from "../ingest/policy.js";
import { Tally } from "../ingest/tally.js";
import { Waiting } from "../ingest/waiting.js";
import { WorkerPool } from "../ingest/worker-pool.js";
import type { ReadOptions } from "../model/items.js";
import type { PollMode, Sink, Source } from "../model/source.js";
import { UNKNOWN_JOURNAL, vanished } from "../model/verdicts.js";
import { formatDuration } from "../text.js";
import type { Health } from "./health.js";
import type { Lifetime } from "./lifetime.js";
import type { OpenSegment, OpenSegments } from "./open-segments.js";
import type { WatchSettings } from "./settings.js";
import type { SourceHealth } from "./source-health.js";
import type { WakeUps } from "./wake-ups.js";

/** A final poll that meets a lock goes on with the other sources after this, and the next one tries again. */
const LOCK_PATIENCE_MILLIS = 1000;

export interface IntakeParts {
  settings(): WatchSettings;
  sinkFor(isLive: boolean): Sink;
  /** Whether any destination has spans queued or in flight. */
  isSending: () => boolean;
  health: Health;
  sourceHealth: SourceHealth;
  lifetime: Lifetime;
  open: OpenSegments;
  wakeUps: WakeUps;
}

/** What is begun again after a failure, or under new mappings. */
interface Attempt {
  /** Ends both polls. */
  abort: AbortController;
  livePool: WorkerPool;
  pool: WorkerPool;
  waiting: Waiting;
}

export class Intake {
  readonly source: PathSource;
  /** Settles when the history that is being read is through, or has failed. */
  history: Promise<void> | undefined;
  /** Since when there has been input that is not read yet, on the monotonic clock. */
  readingSince: number | undefined;
  readonly #parts: IntakeParts;
  readonly #sinks: { live: Sink; history: Sink };
  #attempt: Attempt;
  /** When the last poll that got through began. */
  #polledAt: number | undefined;
  #hasSettled = false;

  constructor(parts: IntakeParts) {
    const { settings, sinkFor, wakeUps, sourceHealth } = (this.#parts = parts);
    const { paths, stateDir, destinations, since, abandonAfterMillis } = settings();
    this.#sinks = { live: sinkFor(true), history: sinkFor(false) };
    this.#attempt = this.#newAttempt();
    this.source = new PathSource(paths, {
      ledger: this.#sinks.live.ledger,
      read: this.#attempt.pool.options,
      sinceMillis: since?.millis,
      abandonAfterMillis,
      patienceMillis: LOCK_PATIENCE_MILLIS,
      excluded: [stateDir, ...destinations.flatMap((each) => (each.kind === "file" ? [each.path] : []))],
      isWatched: true,
      onFound: (path, entries) => wakeUps.add(path, entries),
      onGone: (path) => wakeUps.remove(path),
      onMoved: (journal) => sourceHealth.noteMoved(journal),
    });
    parts.lifetime.signal.addEventListener("abort", () => this.#attempt.abort.abort());
  }

  /** Input taken so far. It moves whenever something is read. */
  get bytesRead(): number {
    return this.#attempt.livePool.bytesTaken + this.#attempt.pool.bytesTaken;
  }

  /** Whether all that the last poll found has been read and committed. */
  get isThrough(): boolean {
    return !this.history && !this.source.hasHistory && !this.#attempt.abort.signal.aborted;
  }

  /** One poll, after which history may go on being read. False if it failed or was stopped. */
  async poll(mode: PollMode): Promise<boolean> {
    const { settings, sourceHealth, lifetime, open } = this.#parts;
    if (this.#attempt.abort.signal.aborted || this.#attempt.pool.options.mappings !== settings().mappings)
      await this.#beginAgain();
    if (lifetime.signal.aborted) return false;
    const { source } = this;
    const began = performance.now();
    this.readingSince ??= began;
    // A file with a run under way stays among those that are looked at most often.
    for (const { source: path, segmentId } of open.all.values())
      if (path && segmentId === undefined) source.touch(path);
    const isSound = await this.#try(async ({ abort: { signal }, livePool, pool }) => {
      if (this.#polledAt === undefined) await sourceHealth.announceHistory(source, settings(), signal);
      const isAhead = (): boolean => this.history !== undefined || source.hasHistory;
      if (mode === "final") await ingest(source, this.#sinks.history, this.#policy(mode, pool), signal);
      else await ingest(source, this.#sinks.live, this.#policy(mode, livePool, isAhead), signal);
    });
    if (isSound) this.#polledAt = began;
    if (isSound && source.hasHistory) this.history ??= this.#readHistory();
    if (!this.history) this.readingSince = undefined;
    return isSound;
  }

  /** Gives up on the runs that have gone silent. Call it only when `isThrough`, or a run's end may not have been read yet. */
  settle(): void {
    const { settings, open } = this.#parts;
    const { abandonAfterMillis, isReplay } = settings();
    if (isReplay || this.#polledAt === undefined) return;
    const { journals } = this.source;
    const failing = journals.filter(
      ({ failure, file }) =>
        file.hasMoved || (failure && failure.code !== "JournalEmpty" && failure.code !== "NotAJournal"),
    );
    // A journal that cannot be read may hold the end of one of its own runs, or of one that has not been met anywhere.
    const isInDoubt = ({ source, segmentId }: OpenSegment): boolean =>
      failing.some(
        (journal) => (source ?? journal.file.path) === journal.file.path || journal.follows(segmentId ?? ""),
      );
    if (!this.#hasSettled && !failing.length) {
      const unmet = [...open.all.values()].flatMap(({ source, segmentId }) =>
        source || !journals.length ? [] : (segmentId ?? []),
      );
      if (unmet.length)
        this.#sinks.live.commit((batch) => unmet.forEach((id) => batch.refuse(UNKNOWN_JOURNAL, vanished(id))));
      this.#hasSettled = true;
    }
    const silent = open.silent(abandonAfterMillis, this.#polledAt).filter((each) => !isInDoubt(each));
    this.giveUp(silent, `has been silent for ${formatDuration(abandonAfterMillis)}`);
  }

  /** Sends the open spans of these segments in error, marked incomplete. */
  giveUp(segments: OpenSegment[], why: string): void {
    if (!segments.length) return;
    const { live } = this.#sinks;
    const { counters, log } = this.#parts.health;
    const decider = new Decider(live.ledger, this.#policy("changes", this.#attempt.livePool), new Tally());
    live.commit((batch) => {
      for (const { source = "", traceId, unstored } of segments)
        decider.giveUp(batch, source, live.ledger.byTraceId(traceId)!, unstored);
    });
    for (const { traceId } of segments) {
      counters.abandoned_runs++;
      log.write("warn", "run_abandoned", `trace ${traceId} ${why}; its open spans are sent as incomplete`, {
        trace_id: traceId,
      });
    }
  }

  /** False if there were none. */
  stopWorkers(): Promise<boolean> {
    return this.#attempt.pool.stopWorkers();
  }

  async close(): Promise<void> {
    await this.#endAttempt();
    this.source.close();
  }

  async #readHistory(): Promise<void> {
    const history: Source = { poll: (_, signal) => this.source.pollHistory(signal), close: () => undefined };
    await this.#try(({ abort, pool }) =>
      ingest(history, this.#sinks.history, this.#policy("changes", pool), abort.signal),
    );
    this.history = this.readingSince = undefined;
  }

  async #try(read: (attempt: Attempt) => Promise<unknown>): Promise<boolean> {
    const { lifetime, sourceHealth, settings } = this.#parts;
    const attempt = this.#attempt;
    try {
      await read(attempt);
      sourceHealth.review(this.source, attempt.waiting, settings());
      return true;
    } catch (error) {
      if (error !== attempt.abort.signal.reason) lifetime.meet(error);
      attempt.abort.abort();
      return false;
    }
  }

  #policy(mode: PollMode, pool: WorkerPool, isAheadOfHistory?: () => boolean): Policy {
    const { stateDir: spoolFolder, since, abandonAfterMillis } = this.#parts.settings();
    const { waiting } = this.#attempt;
    return {
      mode,
      pool,
      spoolFolder,
      waiting,
      isAheadOfHistory,
      sinceMillis: since?.millis,
      abandonAfterMillis,
      openSegments: "follow",
    };
  }

  #newAttempt(): Attempt {
    const { mappings, level, strict, logs, threads } = this.#parts.settings();
    const read: ReadOptions = { mappings, level, strict, logs };
    const journalsFor = (source: string): string[] =>
      likelyJournals(
        source,
        this.source.journals.map(({ file }) => file.path),
      );
    const waiting = new Waiting(this.#sinks.live.ledger, journalsFor);
    return {
      abort: new AbortController(),
      livePool: new WorkerPool(read, 1),
      pool: new WorkerPool(read, threads, this.#parts.isSending),
      waiting,
    };
  }

  async #endAttempt(): Promise<void> {
    const { abort, pool, waiting } = this.#attempt;
    abort.abort();
    await this.history;
    waiting.close();
    await pool.stopWorkers();
  }

  /** What was not committed is read again, and open segments are projected again from their start. */
  async #beginAgain(): Promise<void> {
    await this.#endAttempt();
    if (this.#parts.lifetime.signal.aborted) return;
    this.#attempt = this.#newAttempt();
    this.source.rewind(this.#attempt.pool.options);
  }
}
