// Reads a trace file, from where an earlier reading ended if it has only grown since.
import { hash } from "node:crypto";
import { realpathSync } from "node:fs";
import { causeOf, codeOf } from "../errors.js";
import type { ReadOptions, Step } from "../model/items.js";
import { KIB } from "../limits.js";
import type { Bookmark, FileCheckpoint, FileProgress } from "../model/ledger.js";
import { type Bytes, bytesOf, FileBytes } from "../sources/bytes.js";
import type { FileEntry } from "../sources/file-entry.js";
import { splitText, type UnreadValue } from "../formats/trace-text.js";

export interface FileTask extends FileEntry {
  bookmark?: Bookmark | undefined;
}

const FINGERPRINT_BYTES = 512;
/** Up to this size, one read of all of a file is cheaper than the several small ones that look at its ends. */
const ONE_READ_BYTES = 256 * KIB;

function fingerprintOf(bytes: Bytes, end: number): string {
  if (!end) return "";
  return hash(
    "sha256",
    Buffer.concat([
      bytes.read(0, Math.min(end, FINGERPRINT_BYTES)),
      bytes.read(Math.max(0, end - FINGERPRINT_BYTES), end),
    ]),
  ).slice(0, 16);
}

export const checkpointOf = (progress: FileProgress | undefined, fromStart: boolean): FileCheckpoint => ({
  kind: "checkpoint",
  of: "file",
  progress,
  fromStart,
  refusals: [],
});

/** `onRead` is told the size of each read, for progress. */
export function* splitFile(
  file: FileTask,
  options: ReadOptions,
  onRead?: (bytes: number) => void,
): Generator<Step | UnreadValue | FileCheckpoint> {
  let opened: FileBytes | undefined;
  try {
    opened = new FileBytes(file.path, onRead);
    const origin = { source: realpathSync.native(file.path), named: file.named, modifiedAt: opened.modifiedAt };
    const { consumed = 0, fingerprint } = file.bookmark ?? {};
    const bytes = opened.size <= ONE_READ_BYTES ? bytesOf(opened.read(0, opened.size)) : opened;
    const from = consumed && consumed < bytes.size && fingerprint === fingerprintOf(bytes, consumed) ? consumed : 0;
    const end = yield* splitText(bytes, origin, options, from);
    const signature = end.cut ? undefined : file.signature;
    const bookmark = { consumed: end.consumed, fingerprint: fingerprintOf(bytes, end.consumed) };
    yield checkpointOf({ ...bookmark, signature, isCut: end.cut, failure: undefined }, from === 0);
  } catch (error) {
    if (!codeOf(error)) throw error;
    const { consumed = 0, fingerprint = "" } = file.bookmark ?? {};
    yield checkpointOf({ consumed, fingerprint, signature: undefined, isCut: false, failure: causeOf(error) }, false);
  } finally {
    opened?.close();
  }
}
