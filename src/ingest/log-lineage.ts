// Tells which known log a file holds, if any. Equal content alone does not show it: two sessions may run the same programs.
import { basename, dirname, extname } from "node:path";
import type { LogFile, LogLedger } from "../model/logs.js";
import { stillHolds } from "./file-reading.js";

/** So many responses tell a log. */
export const HEAD_RESPONSES = 16;
/** What editors leave beside a file that they change. */
const BACKUP = /(?:~|\.(?:bak|backup|orig|save))$/;

/** How many responses two heads share, and whether one is the beginning of the other. */
function compare({ head: old }: LogFile, { head }: LogFile): { shared: number; isPrefix: boolean } {
  const unmatched = old.map(({ content }) => content);
  const isPrefix = head.every(({ content }, nth) => content === (unmatched[nth] ?? content));
  for (const { content } of head) if (unmatched.includes(content)) unmatched.splice(unmatched.indexOf(content), 1);
  return { shared: old.length - unmatched.length, isPrefix };
}

/** Whether a file is the one that stood in its place, refreshed or mended, and no new log after a rotation. */
function continues(old: LogFile, file: LogFile, isWhole: boolean, logs: LogLedger): boolean {
  if (old.signature === file.signature) return true;
  const { shared, isPrefix } = compare(old, file);
  if (shared === HEAD_RESPONSES) return true;
  const count = isWhole ? old.head.length : Math.min(old.head.length, file.head.length);
  const isMost = shared > 1 && shared > count / 2;
  const wasRotated = logs
    .filesOf(old.log)
    .some(({ reading, realPath }) => reading > old.reading && realPath !== file.realPath && !BACKUP.test(realPath));
  if (wasRotated) return isMost && !isPrefix;
  if (old.hasEnded) return isMost;
  return isMost || (shared > 0 && shared >= count - 1 && file.head.length >= count);
}

/** `log.jsonl.1` of `log.jsonl`. With `isLoose`, also `log-20270102.jsonl`. */
function isNamedAfter(old: LogFile, { path }: LogFile, isLoose: boolean): boolean {
  const [original, name] = [basename(old.path), basename(path)];
  if (name.startsWith(original) && /^[-._~]/.test(name.slice(original.length))) return true;
  const stem = basename(original, extname(original));
  return (
    isLoose &&
    dirname(path) === dirname(old.path) &&
    name.startsWith(stem) &&
    /^(?:\.\d|[-_]\d{4})/.test(name.slice(stem.length))
  );
}

/** Whether a file is another that was renamed, or the copy that a rotation made of it. */
function comesFrom(old: LogFile, file: LogFile, logs: LogLedger): boolean {
  const { shared, isPrefix } = compare(old, file);
  if (!isPrefix) return false;
  const isSibling = isNamedAfter(old, file, shared > 1);
  // A rotation copies before it truncates. A copy is no older than what it copies.
  if (stillHolds(old)) return isSibling && file.modifiedAt >= old.modifiedAt;
  if (isSibling) return true;
  if (shared > 1 && shared === old.head.length && !logs.filesOf(old.log).some(stillHolds)) return true;
  // One response is too little to go by. A deleted file's inode is soon given to another.
  return file.modifiedAt === old.modifiedAt || (file.identity === old.identity && file.size > old.size);
}

/** `predecessor` was last read in the file's place. Unless it `isWhole`, the file's head may go on. */
export function logOf(
  file: LogFile,
  predecessor: LogFile | undefined,
  isWhole: boolean,
  logs: LogLedger,
): number | undefined {
  if (predecessor && continues(predecessor, file, isWhole, logs)) return predecessor.log;
  const likeness = (old: LogFile): number => 2 * compare(old, file).shared + Number(old.identity === file.identity);
  return logs
    .filesBeginning(file.head[0]!.content)
    .filter(({ path, realPath }) => path !== file.path && realPath !== file.realPath)
    .sort((a, b) => likeness(b) - likeness(a))
    .find((old) => comesFrom(old, file, logs))?.log;
}
