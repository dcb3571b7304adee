import type { ReadOptions, Step } from "../model/items.js";
import { Spool } from "../sources/bytes.js";
import type { FileTask } from "./file-reading.js";
import type { Found } from "./jobs.js";
import { fileJobs, stepJobs } from "./text-jobs.js";
import { Threads, type Works } from "./threads.js";

/** Turns work into readings, in its order. A long run's spans are staged until its end. */
export class Readers {
  readonly options: ReadOptions;
  readonly #threads: Threads;
  readonly #spoolFolder: string;

  /** Without `threads`, the CPU limit decides. */
  constructor(options: ReadOptions, threads: number | undefined, spoolFolder: string) {
    this.options = options;
    this.#threads = new Threads(options, threads);
    this.#spoolFolder = spoolFolder;
  }

  /** Input taken so far, for progress. */
  get bytesRead(): number {
    return this.#threads.bytesTaken;
  }

  rest(): Promise<boolean> {
    return this.#threads.rest();
  }

  files(files: FileTask[], signal?: AbortSignal): AsyncGenerator<Found[]> {
    return this.read(fileJobs(files, this.options), signal);
  }

  /** Takes one source's steps on this thread, leaving room for other work. */
  steps(source: string, steps: Iterable<Step>, signal?: AbortSignal): AsyncGenerator<Found[]> {
    return this.read(stepJobs(source, steps), signal);
  }

  async *read(works: Works, signal?: AbortSignal): AsyncGenerator<Found[]> {
    let staged: Spool | undefined;
    try {
      for await (const outputs of this.#threads.run(works, signal)) {
        const found: Found[] = [];
        for (const { source, reading, live } of outputs) {
          if (reading.kind !== "spans") {
            found.push({ source, reading, staged, live });
            staged = undefined;
          } else if (reading.block.length) (staged ??= new Spool(this.#spoolFolder)).add(reading.block);
        }
        yield found;
      }
    } finally {
      staged?.close();
    }
  }
}
