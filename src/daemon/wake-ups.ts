import { basename, dirname, join } from "node:path";
import { type FSWatcher, watch } from "chokidar";

/** Beyond these, polling alone finds changes: the system's watches are few, and chokidar lists a folder at each event. */
const MAX_WATCHES = 128;
const MAX_FOLDER_ENTRIES = 1000;

/** File system events, used only to end a poll's wait early. Losing any or all of them changes no result. */
export class WakeUps {
  readonly #watched = new Set<string>();
  readonly #watcher: FSWatcher;

  /** `onEvent` is given the paths that may have changed. */
  constructor(onEvent: (paths: string[]) => void, onError: (error: unknown) => void) {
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

  /** Watches a file, or a folder and so the files in it; a folder that has grown too large is dropped. */
  follow(path: string, entries: number = 0): void {
    if (entries > MAX_FOLDER_ENTRIES) return this.drop(path);
    if (this.#watched.has(path) || this.#watched.size >= MAX_WATCHES) return;
    this.#watched.add(path);
    this.#watcher.add(path);
  }

  drop(path: string): void {
    if (this.#watched.delete(path)) this.#watcher.unwatch(path);
  }

  close(): Promise<void> {
    return this.#watcher.close();
  }
}
