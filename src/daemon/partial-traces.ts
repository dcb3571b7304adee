import { isPending, type Pending } from "../formats/touba/references/referenced-segment.js";
import type { FileEnd } from "../ingest/file-reading.js";
import type { Found } from "../ingest/jobs.js";
import { type PageSet, PageSets } from "../formats/touba/references/page-sets.js";
import { likelyJournals, ReferenceReader } from "../formats/touba/references/reference-reader.js";
import type { FileEntry } from "../sources/file-entry.js";
import type { Intake } from "./intake.js";

/** Other sources wait meanwhile. */
const JOURNAL_PATIENCE_MILLIS = 1000;

/**
 * The end of a file that is to be read again from its start. A refusal that comes after its file was read must be
 * followed by this, or it would count as met in the next reading too, and stay in quarantine.
 */
export const unread = (end: FileEnd): FileEnd => ({ ...end, cut: true, consumed: 0, fingerprint: "" });

/**
 * Completes the references and pages in watched files. Pages wait outside the state, so a file counts as read only
 * once their segment is stored: after a restart, it is read again.
 */
export class PartialTraces {
  readonly #intake: Intake;
  readonly #pages = new PageSets();
  /** The files that have pages waiting. */
  readonly #waiting = new Map<string, FileEnd>();
  /** The sets that have changed since they were last judged, and when. */
  readonly #changed = new Map<PageSet, number>();

  constructor(intake: Intake) {
    this.#intake = intake;
  }

  /** Call before a file is read again, and when it has gone. */
  forget(path: string): void {
    if (!this.#waiting.delete(path)) return;
    this.#pages.forget(path);
    for (const set of this.#changed.keys()) if (!set.pages.length) this.#changed.delete(set);
  }

  async *complete(batches: AsyncIterable<Found[]>, signal: AbortSignal): AsyncGenerator<Found[]> {
    const { readers, health } = this.#intake;
    const references = new ReferenceReader(readers.options, JOURNAL_PATIENCE_MILLIS, signal);
    const [withPages, blocked] = [new Set<string>(), new Map<string, string>()];
    const withheld = (end: FileEnd): FileEnd => {
      const { path } = end.file;
      if (withPages.has(path)) this.#waiting.set(path, end);
      if (blocked.has(path)) return { ...end, failure: blocked.get(path)! };
      return withPages.has(path) ? unread(end) : end;
    };
    try {
      for await (const batch of batches) {
        const completed: Found[] = [];
        for (const found of batch) {
          const { source, reading } = found;
          if (!isPending(reading))
            completed.push(reading.kind === "end" ? { source, reading: withheld(reading) } : found);
          else if (this.#isStored(source, reading)) continue;
          else if (reading.needs.page) {
            withPages.add(source);
            this.#changed.set(this.#pages.add(source, reading), performance.now());
          } else if (!blocked.has(source)) {
            const read = await references.read(source, reading, likelyJournals(source, health.journals.keys()));
            if (signal.aborted) return read.staged?.close();
            if (read.reading.kind === "refused" && /^Journal(?:Busy|Hot)$/.test(read.reading.code))
              blocked.set(source, read.reading.message);
            else completed.push(read);
          }
        }
        yield completed;
      }
    } finally {
      references.close();
      // A file whose end was not reached will be read again from its start.
      for (const path of withPages) if (!this.#waiting.has(path)) this.#pages.forget(path);
    }
  }

  /** Stores the segments whose pages are all there. Returns their files, to be read once more and so noted as read. */
  async storeWhole(signal: AbortSignal): Promise<FileEntry[]> {
    const files = new Set<FileEntry>();
    for (const set of this.#changed.keys()) {
      if (!this.#isStored(set.source, set.pending)) {
        if (set.gaps()) continue;
        if (!(await this.#intake.take(this.#read(set, signal), signal))) break;
      }
      this.#changed.delete(set);
      // A set that was refused stays, since one of its files may yet be mended.
      if (!this.#isStored(set.source, set.pending)) continue;
      for (const { source } of set.pages) files.add(this.#waiting.get(source)!.file);
      this.#pages.remove(set);
    }
    return [...files];
  }

  /** The refusals of sets that have lacked pages for so long. A page that comes later still completes its set. */
  overdue(millis: number): Found[] {
    return [...this.#changed].flatMap(([set, since]) => {
      const reading = performance.now() - since >= millis && set.gaps();
      if (!reading) return [];
      this.#changed.delete(set);
      return set.pages.length ? [{ source: set.source, reading }, this.#endOf(set)] : [];
    });
  }

  async *#read(set: PageSet, signal: AbortSignal): AsyncGenerator<Found[]> {
    const { readers } = this.#intake;
    yield* readers.steps(set.source, set.read(readers.options), signal);
    yield [this.#endOf(set)];
  }

  #endOf({ source }: PageSet): Found {
    return { source, reading: unread(this.#waiting.get(source)!) };
  }

  #isStored(source: string, { needs }: Pending): boolean {
    return this.#intake.store.progress.isDone(needs.reference.segment_id, source);
  }
}
