// Work that needs neither the journal nor the store, and so can run on any thread.
import type { Reading, ReadOptions, Step } from "../model/items.js";
import { JournalSegment, type SegmentRow } from "../formats/touba/journal/journal-segment.js";
import { intactRows, type Page } from "../formats/touba/journal/page-rows.js";
import { MIB } from "../limits.js";
import type { Spool } from "../sources/bytes.js";
import { readThrough, type UnreadValue } from "../formats/trace-text.js";
import { free } from "../buffers.js";
import { type FileEnd, type FileTask, splitFile } from "./file-reading.js";

/** Anything larger is not held in memory whole. */
export const MAX_ITEM_BYTES = 8 * MIB;
/** A few milliseconds of work. */
export const JOB_LIMITS = { bytes: MIB, items: 192 };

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
    const outputs: Output[] = [];
    if (job.kind === "values") this.#read(job.source, job.values, outputs);
    else if (job.kind === "files")
      for (const file of job.files) this.#read(file.path, splitFile(file, this.#options), outputs);
    else {
      for (const part of job.parts) outputs.push(...this.#readPart(job.source, job.modifiedAt, part));
      free(buffersIn(job));
    }
    return outputs;
  }

  #readPart(source: string, modifiedAt: number, part: SegmentPart): Output[] {
    const segment = part.position ? this.#unfinished : new JournalSegment(part.row, modifiedAt, this.#options);
    // Parts that were on their way when their segment was refused give nothing.
    const outputs = segment ? readPart(source, segment, part) : [];
    this.#unfinished = outputs[0]?.reading.kind === "spans" ? segment : undefined;
    return outputs;
  }

  #read(source: string, steps: Iterable<Step | UnreadValue | FileEnd>, outputs: Output[]): void {
    for (const reading of readThrough<Step | FileEnd>(steps, this.#options)) outputs.push({ source, reading });
  }
}

export function buffersIn(job: Job): (Uint8Array | null | undefined)[] {
  if (job.kind === "segments") return job.parts.map(({ page }) => page?.bodies);
  return job.kind === "values" ? job.values.map(({ text }) => text) : [];
}
