import { cutRefusal, onceChanged } from "../pipeline/inputs.js";
import type { FileTask, Found } from "../pipeline/jobs.js";
import type { FileEntry } from "../sources/file-tree.js";
import type { Intake } from "./intake.js";

/** Reads trace files as they appear and grow. */
export class FileFollower {
  readonly #intake: Intake;
  /** Changed, and not yet stored. */
  readonly #due = new Map<string, FileEntry>();
  /** Files that end in the middle of a value, and since when. */
  readonly #cut = new Map<string, { file: FileEntry; since: number }>();
  /** Files that could not be read. Mending one need not change it, so they are tried again. */
  readonly #failed = new Map<string, FileEntry>();

  constructor(intake: Intake) {
    this.#intake = intake;
  }

  get dueCount(): number {
    return this.#due.size;
  }

  notice(file: FileEntry): void {
    if (file.size) this.#due.set(file.path, file);
  }

  forget(path: string): void {
    for (const files of [this.#due, this.#cut, this.#failed]) files.delete(path);
    if (this.#intake.store.progress.file(path)) this.#intake.store.progress.forgetFile(path);
  }

  async poll(signal: AbortSignal): Promise<void> {
    const { store, readers } = this.#intake;
    for (const [path, file] of this.#failed) if (!this.#due.has(path)) this.#due.set(path, file);
    this.#failed.clear();
    if (!this.#due.size) return;
    const tasks = [...this.#due.values()].map((file): FileTask => ({
      ...file,
      bookmark: store.progress.file(file.path),
    }));
    if (await this.#intake.take(this.#noteEnds(readers.files(tasks, signal)), signal)) this.#due.clear();
  }

  /** Reads on in files that are being written, for as long as they keep changing. */
  async waitForWriters(signal: AbortSignal): Promise<void> {
    for (const { file } of this.#cut.values()) {
      const changed = await onceChanged(file, signal);
      if (!changed) continue;
      this.#cut.delete(file.path);
      this.notice(changed);
      await this.poll(signal);
    }
  }

  /** Quarantines the files that have been cut short, and unchanged, for so long. They are read again if they change. */
  giveUpOnCut(millis: number): void {
    const stale = [...this.#cut.values()].filter(({ since }) => performance.now() - since >= millis);
    this.#intake.recorder.add(stale.map(({ file }) => ({ source: file.path, reading: cutRefusal(file.size) })));
    this.#intake.recorder.commit();
    for (const { file } of stale) this.#cut.delete(file.path);
  }

  async *#noteEnds(batches: AsyncIterable<Found[]>): AsyncGenerator<Found[]> {
    for await (const batch of batches) {
      for (const { reading } of batch) {
        if (reading.kind !== "end") continue;
        const { file } = reading;
        this.#cut.delete(file.path);
        if (reading.cut) this.#cut.set(file.path, { file, since: performance.now() });
        if (reading.failure) this.#failed.set(file.path, file);
      }
      yield batch;
    }
  }
}
