import { setTimeout as sleep } from "node:timers/promises";
import { causeOf } from "../errors.js";
import type { Intake } from "./intake.js";
import { type Lifetime, STATE } from "./lifetime.js";
import type { Reporter } from "./reporter.js";
import { markScanDone, pendingScan } from "../store/scan-requests.js";
import { Scanner } from "./scanner.js";

const POLL_MILLIS = 200;
/** A pause after each wake-up, so that a burst of commits is read at once and Touba has the file to itself meanwhile. */
const MIN_SCAN_GAP_MILLIS = 5;
const WORKER_REST_MILLIS = 2000;
const AFTER_FAULT_MILLIS = 1000;
const LAST_SCAN_PATIENCE_MILLIS = 5000;

/** Decides when the sources are scanned, and serves the scans that `status --wait` and `replay` ask for. */
export class ScanLoop {
  readonly #intake: Intake;
  readonly #lifetime: Lifetime;
  readonly #reporter: Reporter;
  readonly #onVisit: () => void;
  readonly #scanner: Scanner;
  #isWoken = false;
  /** The state's data version when the last client's options had been served. */
  #servedVersion: number | undefined;

  /** `onVisit` is called when another process has written to the state. */
  constructor(intake: Intake, lifetime: Lifetime, reporter: Reporter, onVisit: () => void) {
    this.#intake = intake;
    this.#lifetime = lifetime;
    this.#reporter = reporter;
    this.#onVisit = onVisit;
    this.#scanner = new Scanner(intake);
  }

  /** Scans until the daemon is told to end, and then once more, since a job's last run ends just before the job. */
  async follow(withEvents: boolean, afterBacklog?: () => Promise<void>): Promise<void> {
    const lifetime = this.#lifetime;
    if (withEvents) await this.#useWakeUps();
    let [bytesRead, readAt] = [0, 0];
    while (!lifetime.isEnding) {
      this.#isWoken = false;
      const isSound = await this.#scan(false);
      const { readers, store, health } = this.#intake;
      if (readers.bytesRead !== bytesRead) [bytesRead, readAt] = [readers.bytesRead, performance.now()];
      else if (performance.now() - readAt > WORKER_REST_MILLIS && (await readers.rest())) {
        store.rest();
        await afterBacklog?.();
        health.log.write("debug", "rested", "the backlog is through, and its workers have ended");
      }
      if (lifetime.isEnding) break;
      if (!isSound) await sleep(AFTER_FAULT_MILLIS);
      else if (!this.#isWoken) await lifetime.changed.wait(POLL_MILLIS);
      if (this.#isWoken) await sleep(MIN_SCAN_GAP_MILLIS);
    }
    await this.#scanAll(LAST_SCAN_PATIENCE_MILLIS);
  }

  /** Reads what is there now. A busy journal is waited for, but not for ever. */
  async readOnce(patienceMillis: number): Promise<void> {
    await this.#scanAll(patienceMillis);
    await this.#scanner.settleFiles(this.#lifetime.signal).catch((error: unknown) => this.#lifetime.meet(error));
  }

  close(): Promise<void> {
    return this.#scanner.close();
  }

  async #useWakeUps(): Promise<void> {
    const { WakeUps } = await import("./wake-ups.js");
    const onEvent = (paths: string[]): void => {
      this.#scanner.touch(paths);
      this.#isWoken = true;
      this.#lifetime.changed.wake();
    };
    const onError = (error: unknown): void =>
      this.#intake.health.log.write("debug", "watch_failed", `polling alone finds changes: ${causeOf(error)}`);
    this.#scanner.useWakeUps(new WakeUps(onEvent, onError));
  }

  async #scanAll(patienceMillis: number): Promise<void> {
    const deadline = performance.now() + patienceMillis;
    while (!this.#lifetime.signal.aborted && (await this.#scan(true))) {
      if (!this.#scanner.isUnfinished || performance.now() >= deadline) return;
      await sleep(MIN_SCAN_GAP_MILLIS);
    }
  }

  /** False after an error. */
  async #scan(thorough: boolean): Promise<boolean> {
    const { store, health } = this.#intake;
    try {
      const version = store.db.dataVersion;
      const wasVisited = version !== this.#servedVersion;
      const ticket = wasVisited ? pendingScan(store) : undefined;
      const replayed = wasVisited ? store.quarantine.sourcesToReplay() : [];
      if (wasVisited) this.#onVisit();
      this.#scanner.readAgain(replayed);
      health.readingSince = performance.now();
      const isAsked = ticket !== undefined || replayed.length > 0;
      if (!(await this.#scanner.scan(thorough || isAsked, this.#lifetime.signal))) return true;
      health.readingSince = undefined;
      // A scan that found nothing has written nothing, and so does not show that writing works.
      if (health.problems.has(STATE)) this.#reporter.save();
      health.clear(STATE, "the state can be written again");
      if (isAsked && this.#scanner.isUnfinished) return true;
      if (replayed.length) store.quarantine.endReplay(replayed);
      if (ticket !== undefined) {
        this.#reporter.save();
        markScanDone(store, ticket);
      }
      this.#servedVersion = version;
      return true;
    } catch (error) {
      this.#lifetime.meet(error);
      return false;
    } finally {
      health.readingSince = undefined;
    }
  }
}
