// Work that needs neither a journal nor the store, and so can run on any thread.
import { free } from "../buffers.js";
import { prepareSegments, type SegmentsJob, SegmentsRunner } from "../formats/touba/journal/index.js";
import { readThrough, type UnreadValue } from "../formats/trace-values.js";
import type { ReadOptions } from "../model/items.js";
import type { Output } from "../model/source.js";
import { type FileTask, splitFile } from "./file-reading.js";

export type Job =
  SegmentsJob | { kind: "files"; files: FileTask[] } | { kind: "values"; source: string; values: UnreadValue[] };

/** Does the share of a job that needs no warming up, ahead of the thread that will run it. */
export function prepare(job: Job): void {
  if (job.kind === "segments") prepareSegments(job);
}

/** Runs one thread's jobs, in their order. */
export class JobRunner {
  readonly #options: ReadOptions;
  readonly #segments = new SegmentsRunner();

  constructor(options: ReadOptions) {
    this.#options = options;
  }

  run(job: Job): Output[] {
    if (job.kind === "values") return this.#read(job.source, job.values);
    if (job.kind === "files") return job.files.flatMap((file) => this.#read(file.path, splitFile(file, this.#options)));
    const outputs = this.#segments.run(job, this.#options);
    free(buffersIn(job));
    return outputs;
  }

  #read(source: string, steps: Iterable<Output["item"] | UnreadValue>): Output[] {
    return Array.from(readThrough<Output["item"]>(steps, this.#options), (item) => ({ source, item }));
  }
}

export function buffersIn(job: Job): (Uint8Array | null | undefined)[] {
  if (job.kind === "segments") return job.parts.map(({ page }) => page?.bodies);
  return job.kind === "values" ? job.values.map(({ text }) => text) : [];
}
