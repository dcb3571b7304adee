// Reads a trace file, from where an earlier reading ended if it has only grown since.
import { hash } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import { causeOf, codeOf } from "../errors.js";
import { gzipText } from "../formats/gzip-text.js";
import { unfinishedRefusal } from "../formats/text-kinds.js";
import { splitText } from "../formats/trace-text.js";
import type { UnreadValue } from "../formats/trace-values.js";
import { KIB } from "../limits.js";
import type { Origin, ReadOptions, Refusal, Step } from "../model/items.js";
import type { Bookmark, FileCheckpoint, FileProgress } from "../model/ledger.js";
import type { FileState, LogFile } from "../model/logs.js";
import { cutRefusal } from "../model/verdicts.js";
import { type Bytes, bytesOf, FileBytes, Spool } from "../sources/bytes.js";
import { type FileEntry, identityOf } from "../sources/file-entry.js";
import { MAX_INFLATED_BYTES } from "../sources/gzip.js";

export interface FileTask extends FileEntry {
  bookmark?: Bookmark | undefined;
}

type FileStep = Step | UnreadValue | FileCheckpoint;

const FINGERPRINT_BYTES = 512;
/** Up to this size, one read of all of a file is cheaper than the several small ones that look at its ends. */
const ONE_READ_BYTES = 256 * KIB;
/** Damage may leave no text to tell such a file by. */
const GZIPPED_JSON = /\.(?:nd)?jsonl?(?:[.-]\d+)?\.gz$/;

/** A new file in an old one's place has not grown from it, however it begins. */
function fingerprintOf({ identity }: { identity: string }, bytes: Bytes, end: number): string {
  if (!end) return "";
  return hash(
    "sha256",
    Buffer.concat([
      Buffer.from(identity),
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

function endOf(file: FileEntry, bookmark: Bookmark, isCut: boolean, fromStart: boolean): FileCheckpoint {
  const signature = isCut ? undefined : file.signature;
  return checkpointOf({ ...bookmark, signature, isCut, failure: undefined }, fromStart);
}

function failureOf(file: FileTask, error: unknown): FileCheckpoint {
  if (!codeOf(error)) throw error;
  const { consumed = 0, fingerprint = "" } = file.bookmark ?? {};
  return checkpointOf({ consumed, fingerprint, signature: undefined, isCut: false, failure: causeOf(error) }, false);
}

function originOf(
  file: FileEntry,
  bytes: Bytes,
  modifiedAt: number,
  isResumed: boolean,
): Omit<Origin, "offset"> & { file: FileState } {
  const { path, named, identity, signature } = file;
  const state = {
    identity,
    signature,
    size: bytes.size,
    fingerprint: fingerprintOf(file, bytes, bytes.size),
    isResumed,
  };
  return { source: realpathSync.native(path), named, modifiedAt, file: state };
}

/** Whether the file is still there, and has at most grown. */
export function stillHolds(file: LogFile): boolean {
  let opened: FileBytes | undefined;
  try {
    if (identityOf(statSync(file.path)) !== file.identity) return false;
    return fingerprintOf(file, (opened = new FileBytes(file.path)), file.size) === file.fingerprint;
  } catch {
    return false;
  } finally {
    opened?.close();
  }
}

/** `onRead` is told the size of each read, for progress. */
export function* splitFile(
  file: FileTask,
  options: ReadOptions,
  onRead?: (bytes: number) => void,
): Generator<FileStep> {
  let opened: FileBytes | undefined;
  try {
    opened = new FileBytes(file.path, onRead);
    const { consumed = 0, fingerprint } = file.bookmark ?? {};
    const bytes = opened.size <= ONE_READ_BYTES ? bytesOf(opened.read(0, opened.size)) : opened;
    const from =
      consumed && consumed < bytes.size && fingerprint === fingerprintOf(file, bytes, consumed) ? consumed : 0;
    const origin = originOf(file, bytes, opened.modifiedAt, from > 0);
    const end = yield* splitText(bytes, origin, options, from);
    const seam = end.consumed === bytes.size ? origin.file.fingerprint : fingerprintOf(file, bytes, end.consumed);
    yield endOf(file, { consumed: end.consumed, fingerprint: seam }, end.cut, !from);
  } catch (error) {
    yield failureOf(file, error);
  } finally {
    opened?.close();
  }
}

/** A gzipped file is always read from its start. The caller closes `text`, once it has taken the steps. */
export async function splitGzipFile(
  file: FileTask,
  options: ReadOptions,
): Promise<{ steps: Iterable<FileStep>; text?: Spool }> {
  const end = (isCut: boolean): FileCheckpoint => endOf(file, { consumed: 0, fingerprint: "" }, isCut, true);
  let opened: FileBytes | undefined;
  try {
    opened = new FileBytes(file.path);
    const origin = originOf(file, opened, opened.modifiedAt, false);
    const text = await gzipText(opened, file.named || GZIPPED_JSON.test(file.path), MAX_INFLATED_BYTES);
    if (!(text instanceof Spool)) return { steps: text && !text.isProvisional ? [text, end(false)] : [end(!!text)] };
    const steps = function* (): Generator<FileStep> {
      if ((yield* splitText(text, origin, options)).cut) yield { ...unfinishedRefusal(text), isProvisional: false };
      yield end(false);
    };
    return { steps: steps(), text };
  } catch (error) {
    return { steps: [failureOf(file, error)] };
  } finally {
    opened?.close();
  }
}

/** What is wrong with a file that has stayed unfinished. */
export function unfinishedFileRefusal({ path, size }: FileEntry): Refusal {
  let opened: FileBytes | undefined;
  try {
    return unfinishedRefusal((opened = new FileBytes(path)));
  } catch {
    return cutRefusal(size);
  } finally {
    opened?.close();
  }
}
