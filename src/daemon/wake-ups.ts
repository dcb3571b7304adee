import { type FSWatcher as PlainWatcher, watch as watchPlainly } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { FSWatcher } from "chokidar";

/** Beyond these, polling alone finds changes: the system's watches are few. */
const MAX_WATCHES = 128;
/** Chokidar lists a folder at each event, so a larger one gets a plain watch. */
const MAX_FOLDER_ENTRIES = 1000;

/** File system events, used only to end a quiet daemon's wait early. Losing any or all of them changes no result. */
export class WakeUps {
  /** The paths to watch while listening, each with whether it is a large folder. */
  readonly #wanted = new Map<string, boolean>();
  readonly #large = new Map<string, PlainWatcher>();
  readonly #onEvent: (paths: string[]) => void;
  readonly #onError: (error: unknown) => void;
  #watcher: FSWatcher | undefined;

  /** `onEvent` is given the paths that may have changed. */
  constructor(onEvent: (paths: string[]) => void, onError: (error: unknown) => void) {
    this.#onEvent = onEvent;
    this.#onError = onError;
  }

  /** A file, or a folder and so the files in it. */
  add(path: string, entries: number): void {
    const isLarge = entries > MAX_FOLDER_ENTRIES;
    const wasLarge = this.#wanted.get(path);
    if (wasLarge || wasLarge === isLarge || this.#wanted.size >= (isLarge ? 2 : 1) * MAX_WATCHES) return;
    this.remove(path);
    this.#wanted.set(path, isLarge);
    this.#watch(path, isLarge);
  }

  remove(path: string): void {
    if (this.#wanted.get(path) === false) this.#watcher?.unwatch(path);
    this.#wanted.delete(path);
    this.#large.get(path)?.close();
    this.#large.delete(path);
  }

  async listen(): Promise<void> {
    if (this.#watcher) return;
    const { watch } = await import("chokidar");
    this.#watcher = watch([], {
      ignoreInitial: true,
      depth: 0,
      atomic: false,
      ignored: (path) => this.#wanted.get(path) !== false,
    });
    this.#watcher.on("error", this.#onError).on("raw", (_, name, details) => {
      const watched = (details as { watchedPath: string }).watchedPath;
      this.#onEvent([watched, join(basename(watched) === name ? dirname(watched) : watched, name ?? "")]);
    });
    for (const [path, isLarge] of this.#wanted) this.#watch(path, isLarge);
  }

  /** Stops listening, until the next `listen`. */
  async close(): Promise<void> {
    const watcher = this.#watcher;
    this.#watcher = undefined;
    for (const large of this.#large.values()) large.close();
    this.#large.clear();
    await watcher?.close();
  }

  #watch(path: string, isLarge: boolean): void {
    if (!this.#watcher || !isLarge) return void this.#watcher?.add(path);
    try {
      const watcher = watchPlainly(path, (_, name) => this.#onEvent([name ? `${path}/${name}` : path]));
      this.#large.set(path, watcher.on("error", this.#onError));
    } catch (error) {
      this.#onError(error);
    }
  }
}
