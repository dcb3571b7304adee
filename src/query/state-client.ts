import { setTimeout as sleep } from "node:timers/promises";
import { askForScan, isScanDone } from "../store/scan-requests.js";
import { OperatorError } from "../errors.js";
import { type DiskSpace, diskSpace, isNearlyFull } from "../store/eviction.js";
import { isLocked } from "../store/lock.js";
import { ping, PING_PATIENCE_MILLIS } from "../store/pings.js";
import { stateError } from "../store/state-file.js";
import { Store } from "../store/store.js";
import { formatBytes, formatDuration } from "../text.js";
import { type Report, REPORT_KEY } from "./report.js";
import { type Status, statusOf } from "./status.js";

const WAIT_POLL_MILLIS = 100;
const POLLS_PER_PING = 50;

/** A look at a state folder from another process than its daemon. */
export class StateClient {
  readonly store: Store;
  readonly #stateDir: string;
  #isFrozen = false;

  /** Without `isChecked`, damage is found only where it is met, which spares a quick question some seconds. */
  static async with<T>(stateDir: string, use: (client: StateClient) => T | Promise<T>, isChecked = true): Promise<T> {
    const client = new StateClient(stateDir, isChecked);
    try {
      return await use(client);
    } catch (error) {
      throw stateError(client.store.path, error);
    } finally {
      client.store.close();
    }
  }

  private constructor(stateDir: string, isChecked: boolean) {
    this.#stateDir = stateDir;
    this.store = Store.visit(stateDir, isChecked);
  }

  get isDaemonRunning(): boolean {
    return isLocked(this.#stateDir);
  }

  /** A running daemon is asked for a fresh report first. */
  async status(disk: DiskSpace = diskSpace(this.#stateDir)): Promise<Status> {
    const isFrozen = this.#isFrozen || (await this.#checkFrozen());
    const report = this.store.db.meta<Report>(REPORT_KEY);
    if (!report)
      throw new OperatorError(
        "StateMissing",
        `the daemon in ${this.#stateDir} has not reported yet; try again in a moment`,
      );
    // A daemon whose disk is full cannot store the news of it.
    if (isNearlyFull(disk) && !report.problems.some(({ code }) => code === "DiskFull")) {
      const message = `the disk under the state folder has only ${formatBytes(disk.free)} free, so reading waits. Free some space; do not archive meanwhile`;
      report.problems.push({ code: "DiskFull", message });
    }
    if (isFrozen) {
      const message = `the daemon (pid ${report.pid}) has not answered for ${formatDuration(PING_PATIENCE_MILLIS)}, so its figures are old and nothing is being exported. It is suspended, stuck or starved of CPU: resume it with \`kill -CONT ${report.pid}\`, or restart it`;
      report.problems.unshift({ code: "DaemonUnresponsive", message });
    }
    return statusOf(this.store, report, this.isDaemonRunning);
  }

  /**
   * Has the daemon read all that its sources hold now, and waits until that has left the queues.
   * False if the time ran out, or the daemon is not there or does not answer.
   */
  async awaitDelivery(timeoutMillis: number): Promise<boolean> {
    const deadline = performance.now() + timeoutMillis;
    // A frozen daemon may hold the write lock that asking needs.
    if (await this.#checkFrozen()) return false;
    const ticket = askForScan(this.store);
    // The ping makes it look at once.
    if (await this.#checkFrozen()) return false;
    // Spans that are stored later do not count, or a busy journal would keep this waiting for ever.
    let owedBefore: number | undefined;
    for (let polls = 1; ; polls++) {
      const isRunning = this.isDaemonRunning;
      if (
        isScanDone(this.store, ticket) &&
        this.store.queues.isDeliveredBefore((owedBefore ??= this.store.queues.end()))
      )
        return true;
      if (!isRunning || performance.now() >= deadline) return false;
      if (polls % POLLS_PER_PING === 0 && (await this.#checkFrozen())) return false;
      await sleep(WAIT_POLL_MILLIS);
    }
  }

  async #checkFrozen(): Promise<boolean> {
    return (this.#isFrozen = this.isDaemonRunning && !(await ping(this.#stateDir)) && this.isDaemonRunning);
  }
}
