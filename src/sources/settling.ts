import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { entryOf, type FileEntry, signatureOf } from "./file-entry.js";

/** A file that changed this recently may still be being written. */
const SETTLING_MILLIS = 2000;

/** Waits while a file may still be being written. Returns it as it is then, or undefined if it has not changed. */
export async function onceChanged(file: FileEntry, signal?: AbortSignal): Promise<FileEntry | undefined> {
  for (;;) {
    const stats = statSync(file.path, { throwIfNoEntry: false });
    if (!stats || signal?.aborted) return undefined;
    if (signatureOf(stats) !== file.signature) {
      // Reading it again at every write would take quadratic time.
      await sleep(100 + stats.size / 100_000);
      return { ...file, ...entryOf(file.path, file.named, statSync(file.path, { throwIfNoEntry: false }) ?? stats) };
    }
    if (Math.abs(Date.now() - stats.mtimeMs) > SETTLING_MILLIS) return undefined;
    await sleep(50);
  }
}
