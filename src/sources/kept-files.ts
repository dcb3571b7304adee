// Closing any descriptor of a file drops all of the process's POSIX locks on it. The library may run inside an
// application that has a database open, so a database that was looked at stays open until it is deleted.
import { closeSync, fstatSync, openSync, statSync } from "node:fs";
import { type Bytes, bytesOf, readRange } from "./bytes.js";
import { identityOf } from "./file-entry.js";

const SWEEP_MILLIS = 10_000;

/** Descriptors by device and inode. */
const kept = new Map<string, number>();
let sweeper: NodeJS.Timeout | undefined;

function closeDeleted(): void {
  for (const [identity, descriptor] of kept) {
    try {
      if (fstatSync(descriptor).nlink) continue;
      closeSync(descriptor);
    } catch {
      // Its file system has gone.
    }
    kept.delete(identity);
  }
}

/** Gives `look` a file's bytes. The file is closed afterwards only if `mayClose` says so of the result. */
export function lookAt<T>(path: string, look: (bytes: Bytes) => T, mayClose: (result: T) => boolean): T {
  const stats = statSync(path);
  // An empty file is never opened: it may be a lock file, whose lock the close would drop.
  if (!stats.size || !stats.isFile()) return look(bytesOf(Buffer.alloc(0)));
  const descriptor = kept.get(identityOf(stats)) ?? openSync(path, "r");
  // The path may have been given to another file meanwhile.
  const opened = fstatSync(descriptor);
  kept.set(identityOf(opened), descriptor);
  sweeper ??= setInterval(closeDeleted, SWEEP_MILLIS).unref();
  const { size } = opened;
  const result = look({ size, read: (start, end) => readRange(descriptor, start, Math.min(end, size)) });
  if (mayClose(result) && kept.delete(identityOf(opened))) closeSync(descriptor);
  return result;
}
