import type { WatchSettings } from "./settings.js";
import { GIVE_UP_MILLIS } from "../delivery/messages.js";
import { causeOf } from "../errors.js";
import type { Measured } from "../analysis/measure.js";
import type { Segment } from "../model/items.js";
import type { Publication } from "../model/source.js";
import { Log, type LogSink } from "../log.js";
import { withholdsSpans } from "../query/problems.js";
import { type Status, statusOf } from "../query/status.js";
import { rollUp } from "../query/stored-tables.js";
import { type DiskSpace, diskSpace, Eviction } from "../store/eviction.js";
import { stateError } from "../store/state-file.js";
import type { ResourceAttributes } from "../otlp/request.js";
import { Resources } from "../store/resources.js";
import { Store } from "../store/store.js";
import { type Change, StoreSink } from "../store/store-sink.js";
import { CommitLog } from "./commit-log.js";
import { Delivery } from "./delivery.js";
import { Health } from "./health.js";
import { Housekeeping } from "./housekeeping.js";
import { Intake } from "./intake.js";
import { takeUp } from "./last-setup.js";
import { Lifetime } from "./lifetime.js";
import { OpenSegments } from "./open-segments.js";
import { Reporter } from "./reporter.js";
import { expiryOf, steadyNow } from "./retention.js";
import { Room } from "./room.js";
import { Scheduler } from "./scheduler.js";
import { journalStates, SourceHealth } from "./source-health.js";
import { WakeUps } from "./wake-ups.js";

/** About a request's worth. So many are sent without waiting for the flush interval. */
const MANY_SPANS = 1000;
const DRAIN_CHECK_MILLIS = 1000;

type Origin = "live" | "history" | "posted";

/** Something that runs beside the daemon and ends with it, such as its HTTP server. */
export interface Service {
  url?: string;
  /** Called when the daemon has taken up new settings. */
  reload?(): void;
  close(): Promise<void>;
}

interface DaemonOptions {
  logSink: LogSink;
  /** Resolves the settings again, for a reload. */
  resolveSettings?: () => Promise<WatchSettings>;
  diskSpace?: () => DiskSpace;
  giveUpMillis?: number;
  /** False leaves polling to find every change. */
  watchEvents?: boolean;
  /** Called when reading has come to rest after a backlog. */
  afterBacklog?: () => Promise<void>;
}

/** How a daemon ended. */
export interface Ending {
  /** False if a one-shot run refused something, could not read something, or left something undelivered. */
  complete: boolean;
  status: Status;
}

/** `watch`: reads sources into the store, and delivers from it, until it is stopped. */
export class Daemon {
  readonly store: Store;
  readonly health: Health;
  readonly intake: Intake;
  readonly eviction: Eviction;
  readonly reporter: Reporter;
  /** Offered the spans of each run as they are stored. */
  observer: ((summary: Measured, resource?: ResourceAttributes) => ((block: Buffer) => void) | undefined) | undefined;
  #settings: WatchSettings;
  readonly #options: DaemonOptions;
  readonly #lifetime: Lifetime;
  readonly #delivery: Delivery;
  readonly #room: Room;
  readonly #resources: Resources;
  readonly #open = new OpenSegments();
  readonly #commitLog: CommitLog;
  readonly #wakeUps: WakeUps;
  readonly #scheduler: Scheduler;
  readonly #lostAtStart: number;
  readonly #services: Service[] = [];

  /** Takes the state folder. Nothing is read or sent before `run`, which must then be called. */
  constructor(settings: WatchSettings, options: DaemonOptions) {
    const { stateDir, logLevel, maxStoreBytes } = settings;
    const store = (this.store = Store.own(stateDir));
    try {
      this.#options = options;
      this.#settings = settings.isReplay ? settings : takeUp(store, settings);
      const health = (this.health = new Health(new Log(logLevel, options.logSink)));
      const lifetime = (this.#lifetime = new Lifetime(health, stateDir));
      this.eviction = new Eviction(store, maxStoreBytes, options.diskSpace ?? (() => diskSpace(stateDir)));
      this.eviction.endSession();
      this.#lostAtStart = this.#lostCount();
      const delivery = (this.#delivery = new Delivery(store, health, () => this.#settings.mappings));
      this.#resources = new Resources(store.db, settings.isReplay ? undefined : settings.projects);
      delivery.storedResources = this.#resources.stored;
      this.#room = new Room(this.eviction, delivery.changed, health);
      this.#commitLog = new CommitLog(store, health);
      const [open, current] = [this.#open, (): WatchSettings => this.#settings];
      for (const { traceId, segmentId, lastEventAt } of settings.isReplay ? [] : store.progress.openSegments())
        open.meet(traceId, segmentId ?? undefined, lastEventAt);
      const wakeUps = (this.#wakeUps = new WakeUps(
        (paths) => this.#scheduler.noteEvent(paths),
        (error) => health.log.write("debug", "watch_failed", `polling alone finds changes: ${causeOf(error)}`),
      ));
      const intake = (this.intake = new Intake({
        settings: current,
        sinkFor: (isLive) => this.sink(isLive ? "live" : "history"),
        isSending: () => !delivery.isIdle,
        health,
        sourceHealth: new SourceHealth(store, health),
        lifetime,
        open,
        wakeUps,
      }));
      this.reporter = new Reporter({
        store,
        health,
        settings: current,
        reading: () => ({
          since: intake.readingSince,
          openSegments: open.all.size,
          journals: journalStates(intake.source, settings.journalLimitBytes),
        }),
      });
      const onThrough = (): void => this.#commitLog.reportVanished();
      this.#scheduler = new Scheduler({
        store,
        intake,
        lifetime,
        wakeUps,
        flushMillis: settings.flushIntervalMillis,
        onThrough,
        onServed: () => delivery.flush(),
      });
    } catch (error) {
      store.close();
      throw stateError(store.path, error);
    }
  }

  get settings(): WatchSettings {
    return this.#settings;
  }

  status(): Status {
    return statusOf(this.store, this.reporter.report(), true);
  }

  /** A way into the store. All but history goes ahead of a backlog. */
  sink(origin: Origin, expiresAt: () => number = () => expiryOf(this.#settings.retention)): StoreSink {
    return new StoreSink(this.store, {
      ready: (signal) => this.#room.wait(signal),
      expiresAt,
      isLive: origin !== "history",
      hasLogs: this.#settings.logs,
      resourceOf: origin === "posted" ? undefined : (source) => this.#resources.numberFor(source),
      observes: (publication) => this.#observerOf(publication) !== undefined,
      onCommit: (changes) => this.#afterCommit(changes, origin),
    });
  }

  /** `start` makes the services, once the store is open. Resolves when all is closed. */
  async run(start: (daemon: Daemon) => Promise<Service[]>): Promise<Ending> {
    const { intake, eviction, reporter } = this;
    const [lifetime, delivery] = [this.#lifetime, this.#delivery];
    const { once, isReplay, abandonOnExit, destinations } = this.#settings;
    const { giveUpMillis = GIVE_UP_MILLIS, resolveSettings, watchEvents = true } = this.#options;
    const patienceMillis = once ? giveUpMillis : Infinity;
    const housekeeping = new Housekeeping({
      store: this.store,
      room: this.#room,
      delivery,
      eviction,
      reporter,
      lifetime,
      isCaughtUp: () => intake.readingSince === undefined,
      onVisit: () => (delivery.reoffer(), this.#scheduler.noteVisit()),
      resolveSettings,
      patienceMillis,
    });
    try {
      // A replay may reach only some destinations. The others are still owed what it stores.
      if (!isReplay) this.store.queues.configure(destinations);
      this.#services.push(...(await start(this)));
      reporter.announce(this.#services.find(({ url }) => url)?.url);
      await delivery.start(this.#settings, (error) => lifetime.fail(error));
      await (once
        ? this.#scheduler.readOnce(patienceMillis)
        : this.#scheduler.follow(
            watchEvents,
            () => housekeeping.doIfDue(),
            () => this.#afterBacklog(),
          ));
      if (abandonOnExit && !isReplay && !lifetime.failure)
        lifetime.attempt(() => intake.giveUp([...this.#open.all.values()], "was open at exit"));
      delivery.flush();
      await this.#drain(patienceMillis);
    } catch (error) {
      lifetime.fail(error);
    } finally {
      housekeeping.stop();
    }
    return this.#close();
  }

  /** Reads once more, then delivers for up to the drain timeout. A second call ends the drain. */
  stop(): void {
    const millis = this.#lifetime.isEnding ? 0 : this.#settings.drainTimeoutMillis;
    this.#lifetime.endWithin(millis);
    if (millis) this.#delivery.hurry();
    else void this.#delivery.stop();
    this.#delivery.changed.wake();
  }

  /** Takes up new mappings and credentials. If any of them is bad, all the old ones stay in force. */
  async reload(): Promise<void> {
    const { health, reporter } = this;
    health.clear("reload");
    try {
      const fresh = await this.#options.resolveSettings!();
      await this.#delivery.update(fresh);
      const metrics = this.#settings.metrics && (fresh.metrics ?? this.#settings.metrics);
      this.#settings = { ...this.#settings, mappings: fresh.mappings, token: fresh.token, metrics };
      for (const service of this.#services) service.reload?.();
      const names = ({ destinations }: WatchSettings): string => destinations.map(({ name }) => name).join();
      const rest = names(fresh) === names(this.#settings) ? "" : "; adding or removing a destination takes a restart";
      health.log.write("info", "reloaded", `reloaded the mappings (${reporter.mappingVersion}) and credentials${rest}`);
    } catch (error) {
      const message = `cannot reload, so the old mappings and credentials stay in force: ${causeOf(error)}`;
      health.raise("reload", "ReloadFailed", message);
    }
    this.#lifetime.attempt(() => reporter.save());
  }

  /** A live segment's latest reading, where that is ahead of the store. */
  unstored(traceId: string): Segment | undefined {
    return [...this.#open.all.values()].find((open) => open.traceId === traceId)?.unstored;
  }

  /** The open spans of a run that is given up on may hold cost and refusals too. */
  #observerOf({ segment, record, isNew }: Publication): ((block: Buffer) => void) | undefined {
    if (!segment && isNew) return undefined;
    const summary = segment?.summary ?? { end: record.lastEventAt, timed: true, status: "running" };
    return this.observer?.(summary, record.resource ? this.#resources.get(record.resource) : undefined);
  }

  #afterCommit(changes: Change[], origin: Origin): void {
    let spans = 0;
    for (const change of changes) {
      this.#commitLog.note(change);
      if (change.kind !== "published") continue;
      this.#open.note(change);
      spans += change.spans + change.logRecords;
      const observe = change.observed.length ? this.#observerOf(change) : undefined;
      for (const block of change.observed) observe?.(block);
    }
    // Live polls keep the flush interval themselves, and to wait again would double the delay.
    if (spans >= (origin === "live" ? 1 : MANY_SPANS)) this.#delivery.flush();
    else if (spans) this.#delivery.wake();
  }

  async #afterBacklog(): Promise<void> {
    this.store.freeCaches();
    await this.#options.afterBacklog?.();
    this.health.log.write("debug", "rested", "the backlog is through, and its workers have ended");
  }

  async #drain(patienceMillis: number): Promise<void> {
    while (!this.#delivery.isIdle) {
      const millis = Math.min(this.#lifetime.millisLeft, patienceMillis - this.#delivery.stalledMillis);
      if (millis <= 0) return;
      await this.#delivery.changed.wait(Math.min(millis, DRAIN_CHECK_MILLIS));
    }
  }

  /** Requests stop first, then sources, then senders, and the store last. */
  async #close(): Promise<Ending> {
    const lifetime = this.#lifetime;
    try {
      await Promise.allSettled(this.#services.map((service) => service.close()));
      await Promise.all([this.#wakeUps.close(), this.intake.close(), this.#delivery.stop()]);
      if (!lifetime.failure) lifetime.attempt(() => this.#tidy());
      if (lifetime.failure) throw lifetime.failure;
      const status = this.status();
      const isLeft = status.destinations.some(
        ({ configured, queued_spans, parked_spans }) => configured && queued_spans + parked_spans,
      );
      const isUnread = [...this.health.problems.values()].some(withholdsSpans);
      const hasLost = this.#lostCount() > this.#lostAtStart;
      this.reporter.farewell(status);
      return { complete: !isLeft && !isUnread && !hasLost && !this.#commitLog.refusals, status };
    } catch (error) {
      throw stateError(this.store.path, error);
    } finally {
      this.store.close();
    }
  }

  #lostCount(): number {
    return this.store.losses.list().reduce((sum, { count }) => sum + count, 0);
  }

  #tidy(): void {
    this.eviction.endSession();
    while (this.eviction.expire(steadyNow()));
    rollUp(this.store.db);
    this.reporter.save();
  }
}
