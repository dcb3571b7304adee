import { MIB } from "../limits.js";
import type { ReadOptions } from "../model/items.js";
import type { Ledger } from "../model/ledger.js";
import { BARRIER, type PollMode, type Source, type Work } from "../model/source.js";
import type { FileEntry } from "../sources/file-entry.js";
import { onceChanged } from "../sources/settling.js";
import { checkpointOf, unfinishedFileRefusal } from "./file-reading.js";
import { fileJobs } from "./text-jobs.js";

/** More than this at once is history, and waits for `pollHistory`. */
const LIVE = { bytes: 4 * MIB, files: 1000 };
/** Bounds the memory that a backlog of many small files takes. */
const FILES_PER_STEP = 2000;

export interface FileOptions {
  ledger: Ledger;
  read: ReadOptions;
  /** How long a file may stay cut short, unchanged, before it is refused. */
  abandonAfterMillis: number;
}

interface Reading {
  file: FileEntry;
  /** When it was read. Undefined once it has been refused as cut short. */
  at: number | undefined;
  /** `pollHistory` is reading it now. */
  isHistory: boolean;
}

/** Reads the trace files that it is told of, as they appear and grow. */
export class FileSource implements Source {
  /** Why files could not be read, by path. Mending one need not change it, so they are tried again at each poll. */
  readonly failures = new Map<string, string>();
  /** The size of the files that are due. */
  dueBytes = 0;
  readonly #options: FileOptions;
  #due = new Map<string, FileEntry>();
  readonly #history = new Map<string, FileEntry>();
  /** The files that have been read, until the ledger shows them finished. */
  readonly #read = new Map<string, Reading>();
  #gone: string[] = [];

  constructor(options: FileOptions) {
    this.#options = options;
  }

  get dueCount(): number {
    return this.#due.size + this.#history.size;
  }

  get hasHistory(): boolean {
    return this.#history.size > 0;
  }

  notice(file: FileEntry): void {
    // One poll at a time reads a file.
    const isInHistory = this.#history.has(file.path) || this.#read.get(file.path)?.isHistory;
    (isInHistory ? this.#history : this.#due).set(file.path, file);
    if (!isInHistory) this.dueBytes += file.size;
  }

  forget(path: string): void {
    for (const files of [this.#due, this.#history, this.#read, this.failures]) files.delete(path);
    if (this.#options.ledger.file(path)) this.#gone.push(path);
  }

  /** Goes back to what the ledger says. */
  rewind(): void {
    const read = [...this.#read.values()];
    this.#read.clear();
    this.failures.clear();
    for (const { file } of read) if (!this.#isDue(file.path)) this.notice(file);
  }

  async *poll(mode: PollMode, signal: AbortSignal): AsyncGenerator<Work> {
    const gone = this.#gone.splice(0).map((source) => ({ source, item: checkpointOf(undefined, false) }));
    if (gone.length) yield { outputs: gone, bytes: 0 };
    // What the ledger says of the files that were read decides what follows. An ordinary poll leaves that to the next.
    if (mode === "changes") yield* this.#review(mode, false, signal);
    for (const path of this.failures.keys()) if (!this.#isDue(path)) this.notice(this.#read.get(path)!.file);
    if (mode !== "final" && (this.dueBytes > LIVE.bytes || this.#due.size > LIVE.files)) {
      for (const [path, file] of this.#takeDue()) this.#history.set(path, file);
    }
    do {
      yield* this.readDue();
      if (mode === "changes" || !this.#read.size) return;
      yield BARRIER;
      yield* this.#review(mode, false, signal);
    } while (mode === "final" && this.#due.size);
  }

  /** Reads what `poll` has set aside. It may run beside `poll`. */
  async *pollHistory(signal: AbortSignal): AsyncGenerator<Work> {
    while (this.#history.size) {
      // A file that changes meanwhile is read on from its checkpoint, and so only in the next round.
      const round = new Map(this.#history);
      this.#history.clear();
      for (const [path, file] of round) this.#read.set(path, { file, at: 0, isHistory: true });
      while (round.size) yield* this.#work(round, 0, true);
      yield BARRIER;
      yield* this.#review("changes", true, signal);
    }
  }

  /** `bytesAfter` is a guess at the files that are still to be found. */
  async *readDue(bytesAfter: number = 0): AsyncGenerator<Work> {
    for (const due = this.#due; due.size;) yield* this.#work(due, bytesAfter, false);
    this.dueBytes = 0;
  }

  close(): void {
    this.#takeDue();
  }

  #isDue(path: string): boolean {
    return this.#due.has(path) || this.#history.has(path);
  }

  #takeDue(): Map<string, FileEntry> {
    const due = this.#due;
    [this.#due, this.dueBytes] = [new Map(), 0];
    return due;
  }

  #work(files: Map<string, FileEntry>, bytesAfter: number, isHistory: boolean): AsyncGenerator<Work> {
    const { ledger, read } = this.#options;
    const tasks = [];
    for (const [path, file] of files) {
      files.delete(path);
      this.#read.set(path, { file, at: performance.now(), isHistory });
      if (tasks.push({ ...file, bookmark: ledger.file(path) }) >= FILES_PER_STEP) break;
    }
    // A rotated log is read before the file that has taken its name, which is then known to be a new log.
    const known = tasks.filter(({ bookmark }) => bookmark);
    known.sort((a, b) => b.path.length - a.path.length || (a.path < b.path ? 1 : -1));
    return fileJobs(
      [...tasks.filter(({ bookmark }) => !bookmark), ...known],
      read,
      bytesAfter + (files.size ? 3 * LIVE.bytes : 0),
    );
  }

  /** A final poll reads on in a file that is cut short for as long as it keeps changing. It is read again if it does. */
  async *#review(mode: PollMode, ofHistory: boolean, signal: AbortSignal): AsyncGenerator<Work> {
    if (!this.#read.size) return;
    const unfinished = this.#options.ledger.unfinishedFiles();
    for (const [path, reading] of this.#read) {
      if (reading.isHistory !== ofHistory) continue;
      reading.isHistory = false;
      const { failure, isCut } = unfinished.get(path) ?? {};
      if (failure) this.failures.set(path, failure);
      else this.failures.delete(path);
      if (!unfinished.has(path)) this.#read.delete(path);
      if (!isCut || reading.at === undefined || this.#isDue(path)) continue;
      const changed = mode === "final" && (await onceChanged(reading.file, signal));
      if (changed) this.notice(changed);
      else if (mode === "final" || performance.now() - reading.at >= this.#options.abandonAfterMillis) {
        reading.at = undefined;
        yield { outputs: [{ source: path, item: unfinishedFileRefusal(reading.file) }], bytes: 0 };
      }
    }
  }
}
