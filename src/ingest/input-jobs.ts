// Turns the inputs that a user names into work, finding a folder's files while the first ones are being read.
import { randomUUID } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { causeOf, codeOf, OperatorError } from "../errors.js";
import type { ReadOptions, Refusal } from "../model/items.js";
import { MIB } from "../limits.js";
import { Spool } from "../sources/bytes.js";
import type { FileEntry } from "../sources/file-entry.js";
import { FileTree } from "../sources/file-tree.js";
import { JournalTrouble } from "../formats/touba/journal/journal-trouble.js";
import { Journal, JOURNAL_PATIENCE_MILLIS } from "../formats/touba/journal/journal.js";
import { cutAnswer, fetchRun, isUrl, shownUrl } from "../formats/touba/project-server.js";
import { beginsAsDatabase, isDatabase } from "../sources/sniff.js";
import { readParsed } from "../formats/trace-text.js";
import { cutRefusal, splitFinalText } from "./final-text.js";
import type { FileTask } from "./file-reading.js";
import type { Found, Output } from "./jobs.js";
import { batchesAfter, segmentJobs } from "./segment-jobs.js";
import { BEFORE_SINCE, endedBefore } from "./since.js";
import { fileJobs, stepJobs } from "./text-jobs.js";
import type { Work } from "./threads.js";

/** Reading begins when this much of a folder has been found. */
const FOUND_BYTES = 8 * MIB;

/** A path, `-` for standard input, the URL of a run on a project server, or a parsed JSON value. */
export type Input = string | { value: unknown; name: string };

const refusal = (source: string, code: string, message: string): Found => ({
  source,
  reading: { kind: "refused", code, path: "$", message },
});
const refusalOf = (source: string, { code, message }: OperatorError): Found => refusal(source, code, message);
export const unreadable = (source: string, cause: string): Found =>
  refusal(source, "InputUnreadable", `cannot be read: ${cause}`);

const made = (found: Found): Work => ({ outputs: [found], bytes: 0 });

export class InputJobs {
  /** The paths of the journals that were met, by identity. */
  readonly journals = new Map<string, string>();
  readonly #options: ReadOptions;
  readonly #sinceMillis: number | undefined;
  readonly #signal: AbortSignal | undefined;
  #foundBytes = 0;
  /** Of the folder that is being walked: the names that its listings hold, and how many have been looked at. */
  #names = { listed: 1, seen: 1 };

  constructor(options: ReadOptions, sinceMillis: number | undefined, signal: AbortSignal | undefined) {
    this.#options = options;
    this.#sinceMillis = sinceMillis;
    this.#signal = signal;
  }

  /** The size of what has been found so far, and a guess at the rest of a folder. */
  get totalBytes(): number {
    return this.#foundBytes * Math.max(1, this.#names.listed / this.#names.seen);
  }

  async *of(inputs: Input[], excluded: string[]): AsyncGenerator<Work> {
    let [files, bytes] = [[] as FileTask[], 0];
    const flush = (bytesAfter: number = 0): Generator<Work> => {
      const jobs = fileJobs(files, this.#options, bytesAfter);
      [files, bytes] = [[], 0];
      return jobs;
    };
    for (const input of inputs) {
      if (typeof input !== "string" || isUrl(input) || isStream(input)) {
        yield* flush();
        yield* typeof input === "string" ? this.#stream(input) : this.#value(input.value, input.name);
        continue;
      }
      for (const change of new FileTree([input], excluded).poll(true)) {
        this.#names.seen++;
        if (change.kind === "folder") this.#names.listed += change.entries;
        if (change.kind === "gone") yield made(unreadable(change.path, "no such file or folder"));
        if (change.kind === "unreadable") yield made(unreadable(change.path, causeOf(change.error)));
        if (change.kind !== "file") continue;
        if (isDatabase(change.file.path)) {
          yield* flush();
          yield* this.#journal(change.file);
        } else if (change.file.size || change.file.named) {
          if (bytes >= FOUND_BYTES) yield* flush(FOUND_BYTES);
          files.push(change.file);
          bytes += change.file.size;
          this.#foundBytes += change.file.size;
        }
      }
      this.#names = { listed: 1, seen: 1 };
    }
    yield* flush();
  }

  async *#journal({ path, named, identity }: FileEntry): AsyncGenerator<Work> {
    if (this.journals.has(identity)) return;
    this.journals.set(identity, path);
    let journal: Journal | undefined;
    try {
      journal = new Journal(path, JOURNAL_PATIENCE_MILLIS);
      yield* this.#journalJobs(journal);
    } catch (error) {
      if (!(error instanceof JournalTrouble)) throw error;
      if (named || !error.isSomethingElse(path)) yield made(refusalOf(path, error));
      else this.journals.delete(identity);
    } finally {
      journal?.close();
    }
  }

  async *#journalJobs(journal: Journal): AsyncGenerator<Work> {
    const signal = this.#signal;
    const [last, bytes] = await journal.read(
      (queries) => [queries.lastRowid(), queries.storedBytes()] as const,
      signal,
    );
    this.#foundBytes += bytes;
    for (let after = 0; after < last;) {
      const rows = await journal.read((queries) => queries.segmentsAfter(after), signal);
      after = rows.at(-1)?.rowid ?? last;
      const early = await endedBefore(journal, rows, this.#sinceMillis);
      const skip: Output = { source: journal.path, reading: { kind: "skipped", reason: BEFORE_SINCE } };
      yield { outputs: [...early].map(() => skip), bytes: 0 };
      yield* segmentJobs(
        journal,
        { rows: rows.filter((row) => !early.has(row)), more: batchesAfter(rows, last) },
        signal,
      );
    }
  }

  #value(value: unknown, name: string): Generator<Work> {
    // Two equal values may be two runs, in a format whose runs are told apart by where they came from.
    const origin = { source: `${name} ${randomUUID()}`, offset: 0, modifiedAt: Date.now(), named: true };
    return stepJobs(name, readParsed(value, origin, this.#options));
  }

  /** Neither a pipe nor a server's answer can be read twice, so it is kept first. */
  async *#stream(path: string): AsyncGenerator<Work> {
    const source = path === "-" ? "standard input" : isUrl(path) ? shownUrl(path) : path;
    const spool = new Spool(tmpdir());
    try {
      try {
        const chunks = isUrl(path)
          ? fetchRun(path, this.#signal)
          : path === "-"
            ? process.stdin
            : createReadStream(path);
        for await (const chunk of chunks) spool.add(chunk as Uint8Array);
      } catch (error) {
        if (!codeOf(error)) throw error;
        return yield made(
          error instanceof OperatorError ? refusalOf(source, error) : unreadable(source, causeOf(error)),
        );
      }
      if (beginsAsDatabase(spool)) {
        return yield made(
          refusal(source, "InputUnreadable", "is a SQLite database, which cannot be read from a pipe; give its path"),
        );
      }
      const origin = { source, modifiedAt: Date.now(), named: true };
      const ifCut = isUrl(path) ? (refusalOf(source, cutAnswer()).reading as Refusal) : cutRefusal(spool.size);
      const steps = splitFinalText(spool, origin, this.#options, ifCut);
      yield* stepJobs(source, steps, spool.size);
    } finally {
      spool.close();
    }
  }
}

function isStream(path: string): boolean {
  try {
    const stats = path === "-" ? undefined : statSync(path);
    return !stats || !(stats.isFile() || stats.isDirectory());
  } catch {
    // The walk reports it.
    return false;
  }
}
