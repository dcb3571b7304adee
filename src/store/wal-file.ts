import { closeSync, fdatasync, fdatasyncSync, openSync } from "node:fs";
import { promisify } from "node:util";

/**
 * A commit reaches the state's write-ahead log, which outlives a kill but not a power cut. What has no other copy is then
 * synced from here: SQLite would hold up the thread meanwhile. It takes no lock on this file, so closing it drops none.
 */
export class WalFile {
  readonly #path: string;
  #opened: number | undefined;

  constructor(statePath: string) {
    this.#path = `${statePath}-wal`;
  }

  syncNow(): void {
    fdatasyncSync(this.#descriptor);
  }

  /** For a busy thread. It costs a quiet one more than the wait does. */
  sync(): Promise<void> {
    return promisify(fdatasync)(this.#descriptor);
  }

  close(): void {
    if (this.#opened !== undefined) closeSync(this.#opened);
    this.#opened = undefined;
  }

  get #descriptor(): number {
    return (this.#opened ??= openSync(this.#path, "r+"));
  }
}
