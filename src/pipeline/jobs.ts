// Work that needs neither the journal nor the store, and so can run on any thread.
import { hash } from "node:crypto";
import { realpathSync } from "node:fs";
import { causeOf, codeOf } from "../errors.js";
import type { Reading, ReadOptions, Step } from "../formats/format.js";
import { JournalSegment, type SegmentRow } from "../formats/touba/journal-segment.js";
import { intactRows, type Page } from "../formats/touba/page-rows.js";
import { KIB, MIB } from "../limits.js";
import { type Bytes, bytesOf, FileBytes, type Spool } from "../sources/bytes.js";
import type { FileEntry } from "../sources/file-entry.js";
import { readThrough, splitText, type TextEnd, type UnreadValue } from "../sources/trace-text.js";
import { free } from "./buffers.js";

/** Anything larger is not held in memory whole. */
export const MAX_ITEM_BYTES = 8 * MIB;
/** A few milliseconds of work. */
export const JOB_LIMITS = { bytes: MIB, items: 192 };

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
interface Vanished {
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
  live?: boolean | undefined;
}

/** What a job gives. A long run's spans come in blocks, before its reading. */
export interface Output extends Pick<Found, "source" | "live"> {
  reading: Step | FileEnd | Vanished;
}

export interface SegmentPart {
  row: SegmentRow;
  /** Of the page's first event. */
  position: number;
  /** Undefined if the segment vanished. */
  page: Page | undefined;
  isLast: boolean;
}

export type Job =
  | { kind: "segments"; source: string; modifiedAt: number; parts: SegmentPart[] }
  | { kind: "files"; files: FileTask[] }
  | { kind: "values"; source: string; values: UnreadValue[] };

const SEAM_BYTES = 512;
/** Up to this size, one read of all of a file is cheaper than the several small ones that look at its ends. */
const ONE_READ_BYTES = 256 * KIB;

function seamOf(bytes: Bytes, end: number): string {
  if (!end) return "";
  return hash(
    "sha256",
    Buffer.concat([bytes.read(0, Math.min(end, SEAM_BYTES)), bytes.read(Math.max(0, end - SEAM_BYTES), end)]),
  ).slice(0, 16);
}

/** `onRead` is told the size of each read, for progress. */
export function* splitFile(
  file: FileTask,
  options: ReadOptions,
  onRead?: (bytes: number) => void,
): Generator<Step | UnreadValue | FileEnd> {
  let opened: FileBytes | undefined;
  try {
    opened = new FileBytes(file.path, onRead);
    const origin = { source: realpathSync.native(file.path), named: file.named, modifiedAt: opened.modifiedAt };
    const { consumed = 0, seam } = file.bookmark ?? {};
    const bytes = opened.size <= ONE_READ_BYTES ? bytesOf(opened.read(0, opened.size)) : opened;
    const from = consumed && consumed < bytes.size && seam === seamOf(bytes, consumed) ? consumed : 0;
    const end = yield* splitText(bytes, origin, options, from);
    yield { kind: "end", file, fromStart: from === 0, ...end, seam: seamOf(bytes, end.consumed) };
  } catch (error) {
    if (!codeOf(error)) throw error;
    yield { kind: "end", file, fromStart: false, consumed: 0, seam: "", cut: false, failure: causeOf(error) };
  } finally {
    opened?.close();
  }
}

export function readPart(source: string, segment: JournalSegment, { row, page, isLast }: SegmentPart): Output[] {
  if (!page) return [{ source, reading: { kind: "vanished", segmentId: row.id } }];
  segment.feed(page);
  if (!isLast && !segment.isDecided) return [{ source, reading: { kind: "spans", block: segment.takeSpans() } }];
  const reading = segment.reading(row.closed);
  return reading ? [{ source, reading, live: !row.closed }] : [];
}

/** Does the share of a job that needs no warming up, ahead of the thread that will run it. */
export function prepare(job: Job): void {
  if (job.kind === "segments") for (const { page } of job.parts) if (page) intactRows(page);
}

/** Runs one thread's jobs. The parts of a segment must come to the same runner, one after another. */
export class JobRunner {
  readonly #options: ReadOptions;
  #unfinished: JournalSegment | undefined;

  constructor(options: ReadOptions) {
    this.#options = options;
  }

  run(job: Job): Output[] {
    const outputs = this.#outputsOf(job);
    if (job.kind === "segments") free(buffersIn(job));
    return outputs;
  }

  #outputsOf(job: Job): Output[] {
    if (job.kind === "values") return this.#read(job.source, job.values);
    if (job.kind === "files") return job.files.flatMap((file) => this.#read(file.path, splitFile(file, this.#options)));
    return job.parts.flatMap((part) => {
      const segment = part.position ? this.#unfinished : new JournalSegment(part.row, job.modifiedAt, this.#options);
      // Parts that were on their way when their segment was refused give nothing.
      const outputs = segment ? readPart(job.source, segment, part) : [];
      this.#unfinished = outputs[0]?.reading.kind === "spans" ? segment : undefined;
      return outputs;
    });
  }

  #read(source: string, steps: Iterable<Step | UnreadValue | FileEnd>): Output[] {
    return Array.from(readThrough<Step | FileEnd>(steps, this.#options), (reading) => ({ source, reading }));
  }
}

export function buffersIn(job: Job): (Uint8Array | null | undefined)[] {
  if (job.kind === "segments") return job.parts.map(({ page }) => page?.bodies);
  return job.kind === "values" ? job.values.map(({ text }) => text) : [];
}
