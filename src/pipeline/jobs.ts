// Work that needs no state, and so can run on any thread: whole small segments and whole small files.
import { hash } from "node:crypto";
import { realpathSync } from "node:fs";
import { causeOf, codeOf } from "../errors.js";
import type { Reading, ReadOptions, Step } from "../formats/format.js";
import { JournalSegment, type SegmentRow } from "../formats/touba/journal-segment.js";
import type { Page } from "../formats/touba/page-rows.js";
import { type Bytes, FileBytes, type Spool } from "../sources/bytes.js";
import type { FileEntry } from "../sources/file-tree.js";
import { readText, type TextEnd } from "../sources/trace-text.js";

/** How far a file was read. */
export interface Bookmark {
  consumed: number;
  /** A digest of the ends of what was consumed, to tell a file that grew from one that was replaced. */
  seam: string;
}

export interface FileTask extends FileEntry {
  bookmark?: Bookmark | undefined;
}

/** Follows the last reading of a file. */
export interface FileEnd extends TextEnd, Bookmark {
  kind: "end";
  file: FileTask;
  fromStart: boolean;
  /** Why the file could not be read. */
  failure?: string;
}

/** A segment that an archive removed before it was read. */
export interface Vanished {
  kind: "vanished";
  segmentId: string;
}

export interface Found {
  /** The path or other name that messages use. */
  source: string;
  reading: Reading | FileEnd | Vanished;
  /** A long run's earlier spans, unsigned. Whoever takes this closes it. */
  staged?: Spool | undefined;
  /** The segment was still open in its journal. */
  live?: boolean;
}

/** A segment has no pages if it vanished. */
export type Job =
  | { kind: "segments"; source: string; modifiedAt: number; segments: { row: SegmentRow; pages: Page[] | undefined }[] }
  | { kind: "files"; files: FileTask[] };

const SEAM_BYTES = 512;

function seamOf(bytes: Bytes, end: number): string {
  if (!end) return "";
  return hash(
    "sha256",
    Buffer.concat([bytes.read(0, Math.min(end, SEAM_BYTES)), bytes.read(Math.max(0, end - SEAM_BYTES), end)]),
  ).slice(0, 16);
}

/** `onRead` is told the size of each read, for progress. */
export function* readFile(
  file: FileTask,
  options: ReadOptions,
  onRead?: (bytes: number) => void,
): Generator<Step | FileEnd> {
  let bytes: FileBytes | undefined;
  try {
    bytes = new FileBytes(file.path, onRead);
    const origin = { source: realpathSync.native(file.path), named: file.named, modifiedAt: bytes.modifiedAt };
    const { consumed = 0, seam } = file.bookmark ?? {};
    const from = consumed && consumed < bytes.size && seam === seamOf(bytes, consumed) ? consumed : 0;
    const end = yield* readText(bytes, origin, options, from);
    yield { kind: "end", file, fromStart: from === 0, ...end, seam: seamOf(bytes, end.consumed) };
  } catch (error) {
    if (!codeOf(error)) throw error;
    yield { kind: "end", file, fromStart: false, consumed: 0, seam: "", cut: false, failure: causeOf(error) };
  } finally {
    bytes?.close();
  }
}

function readSmallFile(file: FileTask, options: ReadOptions): Found[] {
  const found: Found[] = [];
  let blocks: Uint8Array[] = [];
  for (const step of readFile(file, options)) {
    if (step.kind === "spans") blocks.push(step.block);
    else {
      if (step.kind === "run" && blocks.length) step.spans = Buffer.concat([...blocks, step.spans]);
      found.push({ source: file.path, reading: step });
      blocks = [];
    }
  }
  return found;
}

export function runJob(job: Job, options: ReadOptions): Found[] {
  if (job.kind === "files") return job.files.flatMap((file) => readSmallFile(file, options));
  return job.segments.map(({ row, pages }): Found => {
    if (!pages) return { source: job.source, reading: { kind: "vanished", segmentId: row.id } };
    const segment = new JournalSegment(row, job.modifiedAt, options);
    for (const page of pages) segment.feed(page);
    return { source: job.source, reading: segment.reading(true)! };
  });
}

/** The buffers that can be moved to another thread rather than copied: those that nothing else shares. */
export function movable(views: (Uint8Array | null | undefined)[]): ArrayBuffer[] {
  return views.flatMap((view) =>
    view?.length && view.length === view.buffer.byteLength ? [view.buffer as ArrayBuffer] : [],
  );
}
