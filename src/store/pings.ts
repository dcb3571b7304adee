// A frozen daemon still holds its lock, so only an answer shows that it runs. A ping is an empty file in the state
// folder, which the daemon removes once it has saved its report. That needs no port, and no clock that both agree on.
import { randomUUID } from "node:crypto";
import { existsSync, type FSWatcher, mkdirSync, readdirSync, rmSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const PING_PATIENCE_MILLIS = 3000;
const PING_POLL_MILLIS = 10;

const folderOf = (stateDir: string): string => join(stateDir, "pings");

/** False if the daemon has not answered in time. */
export async function ping(stateDir: string): Promise<boolean> {
  const path = join(folderOf(stateDir), randomUUID());
  try {
    mkdirSync(folderOf(stateDir), { recursive: true, mode: 0o700 });
    writeFileSync(path, "");
  } catch {
    // A disk that cannot take an empty file is reported as a problem of its own.
    return true;
  }
  const deadline = performance.now() + PING_PATIENCE_MILLIS;
  while (existsSync(path) && performance.now() < deadline) await sleep(PING_POLL_MILLIS);
  const isAnswered = !existsSync(path);
  rmSync(path, { force: true });
  return isAnswered;
}

/** The daemon's side. Call `answer` each second too, since file events can be missing. */
export class Pings {
  readonly #folder: string;
  readonly #beforeAnswer: () => void;
  readonly #watcher: FSWatcher | undefined;

  constructor(stateDir: string, beforeAnswer: () => void, onEvent: () => void) {
    this.#folder = folderOf(stateDir);
    this.#beforeAnswer = beforeAnswer;
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      this.#watcher = watch(this.#folder, onEvent).on("error", () => undefined);
    } catch {
      this.#watcher = undefined;
    }
  }

  answer(): void {
    const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
    if (names.length) this.#beforeAnswer();
    for (const name of names) rmSync(join(this.#folder, name), { force: true });
  }

  close(): void {
    this.#watcher?.close();
  }
}
