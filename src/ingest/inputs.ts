// Reads a list of inputs once, for the commands that keep no state.
import { isPending, type Pending } from "../formats/touba/references/referenced-segment.js";
import { JOURNAL_PATIENCE_MILLIS } from "../formats/touba/journal/journal.js";
import { onceChanged } from "../sources/settling.js";
import { cutRefusal } from "./final-text.js";
import { type Input, InputJobs, unreadable } from "./input-jobs.js";
import type { FileTask } from "./file-reading.js";
import type { Found } from "./jobs.js";
import { PageSets } from "../formats/touba/references/page-sets.js";
import type { Readers } from "./readers.js";
import { likelyJournals, ReferenceReader } from "../formats/touba/references/reference-reader.js";
import { fileJobs } from "./text-jobs.js";
import type { Works } from "./threads.js";

export class InputReader {
  readonly #readers: Readers;
  readonly #jobs: InputJobs;
  readonly #signal: AbortSignal | undefined;

  constructor(readers: Readers, sinceMillis: number | undefined, signal?: AbortSignal) {
    this.#readers = readers;
    this.#jobs = new InputJobs(readers.options, sinceMillis, signal);
    this.#signal = signal;
  }

  /** The share of the input found so far that has been read. */
  get progress(): number {
    return Math.min(1, this.#readers.bytesRead / (this.#jobs.totalBytes || 1));
  }

  /**
   * An input that cannot be read gives a refusal, and the others are still read. Pages and references come last, since
   * any later input may hold what they need. `journal` is the one that references point into.
   */
  async *read(inputs: Input[], excluded: string[] = [], journal?: string): AsyncGenerator<Found[]> {
    const { options } = this.#readers;
    const pages = new PageSets();
    const references: [source: string, pending: Pending][] = [];
    const reader = new ReferenceReader(options, JOURNAL_PATIENCE_MILLIS, this.#signal);
    try {
      for await (const batch of this.#each(inputs, excluded)) {
        yield batch.filter(({ source, reading }) => {
          if (!isPending(reading)) return true;
          if (reading.needs.page) pages.add(source, reading);
          else references.push([source, reading]);
          return false;
        });
      }
      for (const set of pages.all) yield* this.#readers.steps(set.source, set.read(options), this.#signal);
      references.sort(([, a], [, b]) => a.needs.reference.start_index - b.needs.reference.start_index);
      for (const [source, pending] of references) {
        if (this.#signal?.aborted) return;
        const paths = journal === undefined ? likelyJournals(source, this.#jobs.journals.values()) : [journal];
        yield [await reader.read(source, pending, paths)];
      }
    } finally {
      pages.clear();
      reader.close();
    }
  }

  /** A file that ends in the middle of a value is read on for as long as it keeps changing. */
  async *#each(inputs: Input[], excluded: string[]): AsyncGenerator<Found[]> {
    for (let works: Works | undefined = this.#jobs.of(inputs, excluded); works;) {
      const cut: FileTask[] = [];
      for await (const batch of this.#readers.read(works, this.#signal)) {
        yield batch.flatMap((found) => {
          const { reading } = found;
          if (reading.kind !== "end") return [found];
          if (reading.cut)
            cut.push({ ...reading.file, bookmark: { consumed: reading.consumed, fingerprint: reading.fingerprint } });
          return reading.failure ? [unreadable(found.source, reading.failure)] : [];
        });
      }
      const grown: FileTask[] = [];
      for (const file of cut) {
        const changed = await onceChanged(file, this.#signal);
        if (changed) grown.push({ ...changed, bookmark: file.bookmark });
        else yield [{ source: file.path, reading: cutRefusal(file.size) }];
      }
      works = grown.length ? fileJobs(grown, this.#readers.options) : undefined;
    }
  }
}
