import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { OperatorError } from "../errors.js";
import { Chunks } from "./chunks.js";
import { StateDatabase } from "./database.js";
import { isLocked, type Lock, takeLock } from "./lock.js";
import { Losses } from "./losses.js";
import { Progress } from "./progress.js";
import { Quarantine } from "./quarantine.js";
import { Queues } from "./queues.js";
import { Resends } from "./resends.js";
import { checkStateFile, openStateFile, stateError } from "./state-file.js";
import { WalFile } from "./wal-file.js";

export const statePath = (stateDir: string): string => join(stateDir, "state.sqlite");

/** `<state-dir>/state.sqlite`: finished spans, and the progress that produced them. */
export class Store {
  readonly folder: string;
  readonly path: string;
  readonly db: StateDatabase;
  readonly wal: WalFile;
  readonly chunks: Chunks;
  readonly progress: Progress;
  readonly quarantine: Quarantine;
  readonly queues: Queues;
  readonly resends: Resends;
  readonly losses: Losses;
  readonly #lock: Lock | undefined;

  /** Opens it as its one daemon. */
  static own(stateDir: string): Store {
    let lock: Lock | undefined;
    try {
      mkdirSync(stateDir, { recursive: true, mode: 0o700 });
      lock = takeLock(stateDir);
      if (!lock) {
        throw new OperatorError(
          "StateInUse",
          `another touba-otel is already running with the state folder ${stateDir}. Stop it, or choose another --state-dir`,
        );
      }
      return new Store(stateDir, lock);
    } catch (error) {
      lock?.release();
      throw stateError(statePath(stateDir), error);
    }
  }

  /** Opens it beside the daemon, or in its absence. Only then is it checked whole: damage may be why none runs. */
  static visit(stateDir: string, isChecked: boolean = true): Store {
    try {
      if (isChecked && !isLocked(stateDir)) checkStateFile(statePath(stateDir), true);
      return new Store(stateDir, undefined);
    } catch (error) {
      throw stateError(statePath(stateDir), error);
    }
  }

  private constructor(stateDir: string, lock: Lock | undefined) {
    this.folder = stateDir;
    this.path = statePath(stateDir);
    this.db = new StateDatabase(openStateFile(this.path, lock !== undefined));
    this.wal = new WalFile(this.path);
    this.chunks = new Chunks(this.db);
    this.losses = new Losses(this.db);
    this.progress = new Progress(this.db, this.losses);
    this.quarantine = new Quarantine(this.db);
    this.resends = new Resends(this.db, this.chunks);
    this.queues = new Queues(this.db);
    this.#lock = lock;
  }

  /** What counts against the cap. */
  get cappedBytes(): number {
    return this.db.usedBytes - this.progress.permanentBytes;
  }

  /** Whether a segment was read to its end, or to its fault, in any place. It is then no loss if it vanishes from `source`. */
  hasRead(segmentId: string, source: string): boolean {
    return this.progress.statesOf([segmentId], source)[0] === "done" || this.quarantine.has(segmentId);
  }

  /** Frees the caches that a backlog has filled. */
  freeCaches(): void {
    this.db.connection.exec("PRAGMA shrink_memory");
    this.chunks.dropSpares();
  }

  close(): void {
    this.wal.close();
    this.db.connection.close();
    this.#lock?.release();
  }
}
