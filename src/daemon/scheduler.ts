import { setTimeout as sleep } from "node:timers/promises";
import type { PollMode } from "../model/source.js";
import { markScanDone, pendingScan } from "../store/scan-requests.js";
import type { Store } from "../store/store.js";
import type { Intake } from "./intake.js";
import type { Lifetime } from "./lifetime.js";
import type { WakeUps } from "./wake-ups.js";

/** A quiet daemon polls as often as it would flush, within these bounds. */
const QUIET_POLL_MILLIS = { least: 200, most: 1000 };
/** A pause after each event, so that a burst of commits is read at once and Touba has the file to itself meanwhile. */
const EVENT_GAP_MILLIS = 5;
/** After this many polls in a row that met changes, events cost more than they save. After as many that met none, less. */
const POLLS_TO_SWITCH = 3;
/** A commit gives a few events. So many between two polls are steady traffic, which need not wait to be seen as such. */
const BURST_EVENTS = 12;
const WORKER_REST_MILLIS = 2000;
const AFTER_FAULT_MILLIS = 1000;
const LAST_POLL_PATIENCE_MILLIS = 5000;

interface SchedulerParts {
  store: Store;
  intake: Intake;
  lifetime: Lifetime;
  wakeUps: WakeUps;
  flushMillis: number;
  /** Called whenever all that was found has been committed. */
  onThrough(): void;
  /** Called before `status --wait` or `replay` is told that its scan is done. */
  onServed(): void;
}

/** What `status --wait` and `replay` have asked for through the state. */
interface Request {
  ticket: number | undefined;
  replayed: string[];
  isPolled: boolean;
}

/** Decides when the sources are polled. */
export class Scheduler {
  readonly #parts: SchedulerParts;
  #request: Request | undefined;
  #isVisited = true;
  /** Since the last poll began. */
  #events = 0;
  #isHistoryOver = false;

  constructor(parts: SchedulerParts) {
    this.#parts = parts;
  }

  /** Another process has written to the state, and may have asked for a scan. */
  noteVisit(): void {
    this.#isVisited = true;
    this.#parts.lifetime.changed.wake();
  }

  noteEvent(paths: string[]): void {
    for (const path of paths) this.#parts.intake.source.touch(path);
    const { lifetime, wakeUps, flushMillis } = this.#parts;
    if (++this.#events === 1) lifetime.changed.wake();
    else if (this.#events === BURST_EVENTS && flushMillis) void wakeUps.close();
  }

  /** Polls until the daemon is told to end, and then once more, since a job's last run ends just before the job. */
  async follow(withEvents: boolean, afterPoll: () => void, afterBacklog: () => Promise<void>): Promise<void> {
    const { intake, lifetime, wakeUps, flushMillis } = this.#parts;
    const quietMillis = Math.min(Math.max(flushMillis, QUIET_POLL_MILLIS.least), QUIET_POLL_MILLIS.most);
    /** Polls in a row that met changes, or below zero, that met none. */
    let streak = -POLLS_TO_SWITCH;
    let historyAt = 0;
    while (!lifetime.isEnding) {
      const [began, bytes, changes] = [performance.now(), intake.bytesRead, intake.source.changes];
      const hadEvent = this.#events > 0;
      [this.#events, this.#isHistoryOver] = [0, false];
      const isSound = await this.#poll("changes");
      afterPoll();
      const hasRead = intake.bytesRead !== bytes;
      const isFirst = changes === 0;
      if (hasRead || hadEvent || intake.source.changes !== changes)
        streak = isFirst && !intake.history ? streak : Math.max(streak, 0) + 1;
      else streak = Math.min(streak, 0) - 1;
      if (withEvents && (!flushMillis || streak <= -POLLS_TO_SWITCH)) await wakeUps.listen();
      else if (streak >= POLLS_TO_SWITCH) await wakeUps.close();
      if (intake.history) historyAt = performance.now();
      else if (performance.now() - historyAt > WORKER_REST_MILLIS && (await intake.stopWorkers())) await afterBacklog();
      const gap = !isSound ? AFTER_FAULT_MILLIS : hasRead && !isFirst ? flushMillis : 0;
      await this.#wait(began + gap, () => isSound && (this.#isVisited || this.#isHistoryOver));
      await this.#wait(began + quietMillis, () => this.#isVisited || this.#isHistoryOver || this.#events > 0);
      if (this.#events && !lifetime.isEnding) await sleep(EVENT_GAP_MILLIS);
    }
    await this.#pollToEnd("all", LAST_POLL_PATIENCE_MILLIS);
  }

  /** Reads what is there now. */
  readOnce(patienceMillis: number): Promise<void> {
    return this.#pollToEnd("final", patienceMillis);
  }

  /** A busy journal is waited for, but not for ever. */
  async #pollToEnd(mode: PollMode, patienceMillis: number): Promise<void> {
    const { intake, lifetime } = this.#parts;
    const deadline = performance.now() + patienceMillis;
    // A poll that failed with no fault of the state has lost a worker, and is tried again.
    while ((await this.#poll(mode)) || !(lifetime.hasFault || lifetime.signal.aborted)) {
      await intake.history;
      if (intake.isThrough && (!intake.source.isUnfinished || performance.now() >= deadline)) return;
      await sleep(EVENT_GAP_MILLIS);
    }
  }

  async #wait(until: number, isWoken: () => boolean): Promise<void> {
    const { lifetime } = this.#parts;
    while (!lifetime.isEnding && !isWoken() && performance.now() < until)
      await lifetime.changed.wait(until - performance.now());
  }

  async #poll(mode: PollMode): Promise<boolean> {
    const { intake, lifetime } = this.#parts;
    lifetime.attempt(() => this.#takeRequest());
    const request = this.#request;
    const hadHistory = intake.history;
    const isThorough = request && (!request.isPolled || intake.source.isUnfinished);
    if (!(await intake.poll(isThorough && mode === "changes" ? "all" : mode))) return false;
    if (request) request.isPolled = true;
    if (intake.history && intake.history !== hadHistory) void intake.history.then(() => this.#afterHistory());
    lifetime.attempt(() => this.#settle());
    return true;
  }

  #afterHistory(): void {
    this.#parts.lifetime.attempt(() => this.#settle());
    this.#isHistoryOver = this.#parts.intake.source.hasHistory;
    this.#parts.lifetime.changed.wake();
  }

  #takeRequest(): void {
    const { store, intake } = this.#parts;
    if (!this.#isVisited) return;
    this.#isVisited = false;
    const [ticket, replayed] = [pendingScan(store), store.quarantine.sourcesToReplay()];
    if (ticket === undefined && !replayed.length) return;
    intake.source.readAgain(replayed);
    this.#request = { ticket, replayed, isPolled: false };
  }

  #settle(): void {
    const { store, intake, onThrough, onServed } = this.#parts;
    if (!intake.isThrough) return;
    intake.settle();
    onThrough();
    if (!this.#request?.isPolled || intake.source.isUnfinished) return;
    const { ticket, replayed } = this.#request;
    if (replayed.length) store.quarantine.endReplay(replayed);
    onServed();
    if (ticket !== undefined) markScanDone(store, ticket);
    this.#request = undefined;
  }
}
