import type { WatchSettings } from "../config/settings.js";
import type { Since } from "../config/values.js";
import { GIVE_UP_MILLIS } from "../delivery/messages.js";
import { causeOf, codeOf } from "../errors.js";
import type { Run } from "../formats/format.js";
import { Log, type LogSink } from "../log.js";
import { type Status, statusOf } from "../reader/status.js";
import { type DiskSpace, diskSpace, Eviction } from "../store/eviction.js";
import { isDamage, stateError } from "../store/state-file.js";
import { Store } from "../store/store.js";
import { Waiter } from "../waiter.js";
import { Delivery } from "./delivery.js";
import { Health, withholdsSpans } from "./health.js";
import { Intake } from "./intake.js";
import { Reporter } from "./reporter.js";
import { markScanDone, pendingScan } from "./requests.js";
import { steadyNow } from "./retention.js";
import { Scanner } from "./scanner.js";

const POLL_MILLIS = 200;
const CHORE_MILLIS = 1000;
/** A pause after each wake-up, so that a burst of commits is read at once and Touba has the file to itself meanwhile. */
const MIN_SCAN_GAP_MILLIS = 5;
/** The last reading gets this long even with no time to drain. */
const MIN_LAST_READ_MILLIS = 200;
const WORKER_REST_MILLIS = 2000;
const CREDENTIAL_CHECK_MILLIS = 10_000;

/** Something that runs beside the daemon and ends with it, such as its HTTP server. */
export interface Service {
  url?: string;
  close(): Promise<void>;
}

export interface DaemonOptions {
  logSink: LogSink;
  /** Resolves the settings again, for a reload. */
  resolveSettings?: () => Promise<WatchSettings>;
  diskSpace?: () => DiskSpace;
  giveUpMillis?: number;
  /** False leaves polling to find every change. */
  watchEvents?: boolean;
}

/** How a daemon ended. */
export interface Ending {
  /** False if a one-shot run refused something, could not read something, or left something undelivered. */
  complete: boolean;
  status: Status;
}

/** A relative `--since` keeps the meaning it had at its first use: a restart after an outage must not skip the outage. */
function pinnedSince(store: Store, since: Since | undefined): Since | undefined {
  const pinned = store.db.meta<Since>("since");
  if (pinned && pinned.text === since?.text) return pinned;
  store.db.setMeta("since", since ?? null);
  return since;
}

/** `watch`: reads sources into the store, and delivers from it, until it is stopped. */
export class Daemon {
  readonly store: Store;
  readonly health: Health;
  readonly intake: Intake;
  readonly eviction: Eviction;
  readonly reporter: Reporter;
  /** Offered the spans of each run as they are stored. */
  observer: ((run: Run) => ((block: Buffer) => void) | undefined) | undefined;
  #settings: WatchSettings;
  readonly #options: DaemonOptions;
  readonly #delivery: Delivery;
  readonly #scanner: Scanner;
  readonly #services: Service[] = [];
  readonly #nap = new Waiter();
  /** Ends reading, wherever it is. */
  readonly #halt = new AbortController();
  #isWoken = false;
  #stopAt: number | undefined;
  #failure: unknown;
  #dataVersion: number | undefined;
  #credentialsCheckedAt = performance.now();
  #roomSeenAt = performance.now();

  /** Takes the state folder. Nothing is read or sent before `run`, which must then be called. */
  constructor(settings: WatchSettings, options: DaemonOptions) {
    const store = (this.store = Store.own(settings.stateDir));
    try {
      this.#options = options;
      this.#settings = {
        ...settings,
        since: settings.isReplay
          ? (store.db.meta<Since | null>("since") ?? undefined)
          : pinnedSince(store, settings.since),
      };
      const health = (this.health = new Health(new Log(settings.logLevel, options.logSink)));
      this.eviction = new Eviction(
        store.db,
        settings.maxStoreBytes,
        options.diskSpace ?? (() => diskSpace(settings.stateDir)),
      );
      this.eviction.endSession();
      const delivery = (this.#delivery = new Delivery(store, health));
      this.intake = new Intake({
        store,
        health,
        eviction: this.eviction,
        delivered: delivery.changed,
        settings: () => this.#settings,
        onStored: () => delivery.wake(),
        observe: (run) => this.observer?.(run),
      });
      this.#scanner = new Scanner(this.intake);
      this.reporter = new Reporter(this.intake);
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

  /** `start` makes the services, once the store is open. Resolves when all is closed. */
  async run(start: (daemon: Daemon) => Promise<Service[]>): Promise<Ending> {
    const chores = setInterval(() => this.#guarded(() => this.#doChores()), CHORE_MILLIS);
    try {
      this.store.queues.configure(this.#settings.destinations);
      this.#services.push(...(await start(this)));
      this.reporter.announce(this.#services.find(({ url }) => url)?.url);
      await this.#delivery.start(this.#settings, (error) => this.#fail(error));
      await (this.#settings.once ? this.#readOnce() : this.#follow());
      if (this.#settings.abandonOnExit && !this.#settings.isReplay)
        this.#guarded(() => this.intake.recorder.giveUp(this.intake.open.silentFor(0), "was open at exit"));
      await this.#drain();
    } catch (error) {
      this.#fail(error);
    } finally {
      clearInterval(chores);
    }
    return this.#close();
  }

  /** Reads once more, then delivers for up to the drain timeout. A second call ends the drain. */
  stop(): void {
    const millis = this.#stopAt === undefined ? this.#settings.drainTimeoutMillis : 0;
    this.#stopAt = performance.now() + millis;
    setTimeout(() => this.#halt.abort(), Math.min(Math.max(millis, MIN_LAST_READ_MILLIS), 2 ** 31 - 1)).unref();
    if (millis) this.#delivery.hurry();
    else void this.#delivery.stop();
    this.#nap.wake();
    this.#delivery.changed.wake();
  }

  /** Takes up new mappings and credentials. If any of them is bad, all the old ones stay in force. */
  async reload(): Promise<void> {
    try {
      const fresh = await this.#options.resolveSettings!();
      const names = (settings: WatchSettings): string => settings.destinations.map(({ name }) => name).join();
      this.#settings = { ...this.#settings, mappings: fresh.mappings, token: fresh.token };
      await this.#delivery.update(fresh);
      this.health.clear("reload");
      const ignored =
        names(fresh) === names(this.#settings) ? "" : "; adding or removing a destination takes a restart";
      this.health.log.write(
        "info",
        "reloaded",
        `reloaded the mappings (${this.reporter.mappingVersion}) and credentials${ignored}`,
      );
    } catch (error) {
      this.health.clear("reload");
      this.health.raise(
        "reload",
        "ReloadFailed",
        `cannot reload, so the old mappings and credentials stay in force: ${causeOf(error)}`,
      );
    }
    this.#guarded(() => this.reporter.save());
  }

  async #follow(): Promise<void> {
    if (this.#options.watchEvents !== false) {
      const { WakeUps } = await import("./wake-ups.js");
      const onEvent = (paths: string[]): void => {
        this.#scanner.touch(paths);
        this.#isWoken = true;
        this.#nap.wake();
      };
      this.#scanner.useWakeUps(
        new WakeUps(onEvent, (error) =>
          this.health.log.write("debug", "watch_failed", `polling alone finds changes: ${causeOf(error)}`),
        ),
      );
    }
    let [bytesRead, readAt] = [0, 0];
    while (this.#stopAt === undefined) {
      this.#isWoken = false;
      await this.#scan(false);
      if (this.intake.readers.bytesRead !== bytesRead)
        [bytesRead, readAt] = [this.intake.readers.bytesRead, performance.now()];
      else if (performance.now() - readAt > WORKER_REST_MILLIS) await this.intake.readers.rest();
      if (!this.#isWoken && this.#stopAt === undefined) await this.#nap.wait(POLL_MILLIS);
      if (this.#isWoken) await new Promise((resolve) => setTimeout(resolve, MIN_SCAN_GAP_MILLIS));
    }
    // A job's last run ends just before it does.
    if (!this.#halt.signal.aborted) await this.#scan(true);
  }

  async #readOnce(): Promise<void> {
    const began = performance.now();
    await this.#scan(true);
    while (this.#scanner.isBusy && !this.#halt.signal.aborted && performance.now() - began < this.#giveUpMillis)
      await this.#scan(true);
    await this.#scanner.settleFiles(this.#halt.signal);
  }

  get #giveUpMillis(): number {
    return this.#options.giveUpMillis ?? GIVE_UP_MILLIS;
  }

  async #scan(thorough: boolean): Promise<void> {
    const { store, health } = this;
    try {
      // It changes only when another process, such as `replay`, has written.
      const version = store.db.value<number>("PRAGMA data_version");
      const ticket = version === this.#dataVersion ? undefined : pendingScan(store);
      const replayed = version === this.#dataVersion ? [] : store.quarantine.sourcesToReplay();
      if (version !== this.#dataVersion) this.#delivery.wake();
      this.#scanner.readAgain(replayed);
      health.readingSince = performance.now();
      if (!(await this.#scanner.scan(thorough || ticket !== undefined, this.#halt.signal))) return;
      health.clear("state", "the state can be written again");
      if (ticket !== undefined && this.#scanner.isBusy) return;
      if (replayed.length) store.quarantine.endReplay(replayed);
      health.readingSince = undefined;
      if (ticket !== undefined) store.db.transaction(() => (this.reporter.save(), markScanDone(store, ticket)));
      this.#dataVersion = version;
    } catch (error) {
      this.#survive(error);
      if (this.#stopAt === undefined && !this.#settings.once)
        await new Promise((resolve) => setTimeout(resolve, CHORE_MILLIS));
    } finally {
      health.readingSince = undefined;
    }
  }

  /** A full disk or a passing fault of the system loses nothing, since what was not stored is read again. */
  #survive(error: unknown): void {
    if (isDamage(error) || !/^(?:SQLITE_(?:FULL|IOERR|BUSY|CANTOPEN|NOMEM|READONLY)|E[A-Z]+$)/.test(codeOf(error)))
      throw error;
    this.health.raise(
      "state",
      "StateUnwritable",
      `cannot write the state in ${this.#settings.stateDir}: ${causeOf(error)}. Reading waits, and nothing is lost`,
    );
  }

  #guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      try {
        this.#survive(error);
      } catch (fatal) {
        this.#fail(fatal);
      }
    }
  }

  #doChores(): void {
    const began = performance.now();
    while (this.eviction.expire(steadyNow()) && performance.now() - began < 20);
    this.reporter.save();
    this.reporter.noteIfCaughtUp(this.#delivery.isIdle);
    if (this.#settings.once && this.health.readingSince !== undefined && this.#hasStalled()) this.#halt.abort();
    if (began - this.#credentialsCheckedAt < CREDENTIAL_CHECK_MILLIS) return;
    this.#credentialsCheckedAt = began;
    // A mounted secret changes without a signal. A file that is bad now is reported by the next reload.
    const isRefused = this.store.queues.states().some(({ configured, parked_spans: parked }) => configured && parked);
    if (isRefused)
      this.#options
        .resolveSettings?.()
        .then((fresh) => this.#delivery.update(fresh))
        .catch(() => undefined);
  }

  #hasStalled(): boolean {
    const isWaitingForRoom = this.health.problems.has("store");
    if (!isWaitingForRoom) this.#roomSeenAt = performance.now();
    const roomlessMillis = performance.now() - this.#roomSeenAt;
    return (
      roomlessMillis >= this.#giveUpMillis &&
      (this.#delivery.isIdle || this.#delivery.stalledMillis >= this.#giveUpMillis)
    );
  }

  async #drain(): Promise<void> {
    while (!this.#delivery.isIdle && !this.#failure) {
      const untilStop = (this.#stopAt ?? Infinity) - performance.now();
      const untilGiveUp = this.#settings.once ? this.#giveUpMillis - this.#delivery.stalledMillis : Infinity;
      if (Math.min(untilStop, untilGiveUp) <= 0) return;
      await this.#delivery.changed.wait(Math.min(untilStop, untilGiveUp, CHORE_MILLIS));
    }
  }

  #fail(error: unknown): void {
    this.#failure ??= error;
    this.#stopAt = performance.now();
    this.#halt.abort();
    this.#nap.wake();
  }

  /** Requests stop first, then sources, then senders, and the store last. */
  async #close(): Promise<Ending> {
    try {
      await Promise.allSettled(this.#services.map((service) => service.close()));
      await Promise.all([this.#scanner.close(), this.#delivery.stop()]);
      if (this.#failure) throw this.#failure;
      this.#guarded(() => {
        this.eviction.endSession();
        while (this.eviction.expire(steadyNow()));
        this.reporter.save();
      });
      const status = this.status();
      const isLeft = status.destinations.some(
        ({ configured, queued_spans, parked_spans, rejected_spans }) =>
          configured && queued_spans + parked_spans + rejected_spans,
      );
      const isUnread = [...this.health.problems.values()].some(withholdsSpans);
      this.reporter.farewell(status);
      return { complete: !isLeft && !isUnread && !this.intake.recorder.refusals, status };
    } catch (error) {
      throw stateError(this.store.path, error);
    } finally {
      this.store.close();
    }
  }
}
