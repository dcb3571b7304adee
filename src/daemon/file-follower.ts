import { cutRefusal } from "../ingest/final-text.js";
import type { FileEnd, FileTask } from "../ingest/file-reading.js";
import type { Found } from "../ingest/jobs.js";
import type { FileEntry } from "../sources/file-entry.js";
import { onceChanged } from "../sources/settling.js";
import type { Intake } from "./intake.js";
import { PartialTraces, unread } from "./partial-traces.js";

/** Bounds the memory that a backlog of many small files takes. */
const FILES_PER_TAKE = 2000;

/** Reads trace files as they appear and grow. */
export class FileFollower {
  readonly #intake: Intake;
  readonly #partial: PartialTraces;
  /** Changed, and not yet stored. */
  readonly #due = new Map<string, FileEntry>();
  /** Files that end in the middle of a value, and since when. */
  readonly #cut = new Map<string, { file: FileEntry; end: FileEnd; since: number }>();
  /** Files that could not be read. Mending one need not change it, so they are tried again. */
  readonly #failed = new Map<string, FileEntry>();

  constructor(intake: Intake) {
    this.#intake = intake;
    this.#partial = new PartialTraces(intake);
  }

  get dueCount(): number {
    return this.#due.size;
  }

  notice(file: FileEntry): void {
    if (file.size) this.#due.set(file.path, file);
  }

  forget(path: string): void {
    for (const files of [this.#due, this.#cut, this.#failed]) files.delete(path);
    this.#partial.forget(path);
    if (this.#intake.store.progress.file(path)) this.#intake.store.progress.forgetFile(path);
  }

  async poll(signal: AbortSignal): Promise<void> {
    for (const [path, file] of this.#failed) if (!this.#due.has(path)) this.#due.set(path, file);
    this.#failed.clear();
    await this.#readDue(signal);
    if (this.#due.size) return;
    for (const file of await this.#partial.storeWhole(signal)) this.notice(file);
    await this.#readDue(signal);
  }

  async #readDue(signal: AbortSignal): Promise<void> {
    const { store, readers } = this.#intake;
    while (this.#due.size) {
      const tasks: FileTask[] = [];
      for (const file of this.#due.values()) {
        this.#partial.forget(file.path);
        if (tasks.push({ ...file, bookmark: store.progress.file(file.path) }) >= FILES_PER_TAKE) break;
      }
      const found = this.#partial.complete(this.#noteCuts(readers.files(tasks, signal)), signal);
      if (!(await this.#intake.take(this.#noteFailures(found), signal))) return;
      for (const { path } of tasks) this.#due.delete(path);
    }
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

  /** Quarantines what has been cut short or lacked pages, unchanged, for so long. It is read again if it changes. */
  giveUpOnCut(millis: number): void {
    const stale = [...this.#cut.values()].filter(({ since }) => performance.now() - since >= millis);
    this.#intake.recorder.add(
      stale.flatMap(({ file, end }) =>
        [cutRefusal(file.size), unread(end)].map((reading) => ({ source: file.path, reading })),
      ),
    );
    this.#intake.recorder.add(this.#partial.overdue(millis));
    this.#intake.recorder.commit();
    for (const { file } of stale) this.#cut.delete(file.path);
  }

  async *#noteCuts(batches: AsyncIterable<Found[]>): AsyncGenerator<Found[]> {
    for await (const batch of batches) {
      for (const { reading } of batch) {
        if (reading.kind !== "end") continue;
        const { file } = reading;
        this.#cut.delete(file.path);
        if (reading.cut) this.#cut.set(file.path, { file, end: reading, since: performance.now() });
      }
      yield batch;
    }
  }

  async *#noteFailures(batches: AsyncIterable<Found[]>): AsyncGenerator<Found[]> {
    for await (const batch of batches) {
      for (const { reading } of batch)
        if (reading.kind === "end" && reading.failure) this.#failed.set(reading.file.path, reading.file);
      yield batch;
    }
  }
}
