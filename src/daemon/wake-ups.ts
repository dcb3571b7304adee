import { type FSWatcher as PlainWatcher, watch as watchPlainly } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type FSWatcher, watch } from "chokidar";

/** Beyond these, polling alone finds changes: the system's watches are few. */
const MAX_WATCHES = 128;
/** Chokidar lists a folder at each event, so a larger one gets a plain watch. */
const MAX_FOLDER_ENTRIES = 1000;

/** File system events, used only to end a poll's wait early. Losing any or all of them changes no result. */
export class WakeUps {
  readonly #watched = new Set<string>();
  readonly #watcher: FSWatcher;
  readonly #large = new Map<string, PlainWatcher>();
  readonly #onEvent: (paths: string[]) => void;
  readonly #onError: (error: unknown) => void;

  /** `onEvent` is given the paths that may have changed. */
  constructor(onEvent: (paths: string[]) => void, onError: (error: unknown) => void) {
    this.#onEvent = onEvent;
    this.#onError = onError;
    this.#watcher = watch([], {
      ignoreInitial: true,
      depth: 0,
      atomic: false,
      ignored: (path) => !this.#watched.has(path),
    });
    this.#watcher.on("error", onError).on("raw", (_, name, details) => {
      const watched = (details as { watchedPath: string }).watchedPath;
      onEvent([watched, join(basename(watched) === name ? dirname(watched) : watched, name ?? "")]);
    });
  }

  /** Watches a file, or a folder and so the files in it. */
  follow(path: string, entries: number = 0): void {
    if (this.#large.has(path)) return;
    if (entries > MAX_FOLDER_ENTRIES) return this.#followLarge(path);
    if (this.#watched.has(path) || this.#watched.size >= MAX_WATCHES) return;
    this.#watched.add(path);
    this.#watcher.add(path);
  }

  drop(path: string): void {
    if (this.#watched.delete(path)) this.#watcher.unwatch(path);
    this.#large.get(path)?.close();
    this.#large.delete(path);
  }

  close(): Promise<void> {
    for (const watcher of this.#large.values()) watcher.close();
    return this.#watcher.close();
  }

  #followLarge(path: string): void {
    this.drop(path);
    if (this.#large.size >= MAX_WATCHES) return;
    try {
      const watcher = watchPlainly(path, (_, name) => this.#onEvent([name ? `${path}/${name}` : path]));
      this.#large.set(path, watcher.on("error", this.#onError));
    } catch (error) {
      this.#onError(error);
    }
  }
}
