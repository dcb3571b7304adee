// Reads a list of inputs once, for the commands that keep no state.
import { randomUUID } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { causeOf, codeOf, OperatorError } from "../errors.js";
import type { Refusal } from "../formats/format.js";
import { isPending, type Pending } from "../formats/touba/referenced-segment.js";
import { Spool } from "../sources/bytes.js";
import { type FileEntry, FileTree } from "../sources/file-tree.js";
import { JournalTrouble } from "../sources/journal-trouble.js";
import { Journal } from "../sources/journal.js";
import { cutAnswer, fetchRun, isUrl, shownUrl } from "../sources/project-server.js";
import { onceChanged } from "../sources/settling.js";
import { beginsAsDatabase, isDatabase } from "../sources/sniff.js";
import { readParsed } from "../sources/trace-text.js";
import { cutRefusal, splitFinalText } from "./final-text.js";
import type { FileTask, Found, Output } from "./jobs.js";
import { PageSets } from "./page-sets.js";
import type { Readers } from "./readers.js";
import { likelyJournals, ReferenceReader } from "./reference-reader.js";
import { batchesAfter, segmentJobs } from "./segment-jobs.js";
import { BEFORE_SINCE, endedBefore } from "./since.js";
import { stepJobs } from "./text-jobs.js";
import type { Work } from "./threads.js";

export const JOURNAL_PATIENCE_MILLIS = 60_000;

/** A path, `-` for standard input, the URL of a run on a project server, or a parsed JSON value. */
export type Input = string | { value: unknown; name: string };

const refusal = (source: string, code: string, message: string): Found => ({
  source,
  reading: { kind: "refused", code, path: "$", message },
});
const refusalOf = (source: string, { code, message }: OperatorError): Found => refusal(source, code, message);
const unreadable = (source: string, cause: string): Found =>
  refusal(source, "InputUnreadable", `cannot be read: ${cause}`);

export class InputReader {
  /** The size of what has been found so far, for progress. */
  totalBytes = 0;
  readonly #readers: Readers;
  readonly #sinceMillis: number | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #journalsRead = new Map<string, string>();

  constructor(readers: Readers, sinceMillis: number | undefined, signal?: AbortSignal) {
    this.#readers = readers;
    this.#sinceMillis = sinceMillis;
    this.#signal = signal;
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
        const paths = journal === undefined ? likelyJournals(source, this.#journalsRead.values()) : [journal];
        yield [await reader.read(source, pending, paths)];
      }
    } finally {
      pages.clear();
      reader.close();
    }
  }

  async *#each(inputs: Input[], excluded: string[]): AsyncGenerator<Found[]> {
    let files: FileTask[] = [];
    const flush = (): AsyncGenerator<Found[]> => {
      const tasks = files;
      files = [];
      return this.#files(tasks);
    };
    for (const input of inputs) {
      if (typeof input !== "string" || isUrl(input) || isStream(input)) {
        yield* flush();
        yield* typeof input === "string" ? this.#stream(input) : this.#value(input.value, input.name);
        continue;
      }
      for (const change of new FileTree([input], excluded).poll(true)) {
        if (change.kind === "gone") yield [unreadable(change.path, "no such file or folder")];
        if (change.kind === "unreadable") yield [unreadable(change.path, causeOf(change.error))];
        if (change.kind !== "file") continue;
        if (isDatabase(change.file.path)) {
          yield* flush();
          yield* this.#journal(change.file);
        } else if (change.file.size || change.file.named) {
          files.push(change.file);
          this.totalBytes += change.file.size;
        }
      }
    }
    yield* flush();
  }

  async *#files(files: FileTask[]): AsyncGenerator<Found[]> {
    while (files.length) {
      const cut: FileTask[] = [];
      for await (const batch of this.#readers.files(files, this.#signal)) {
        yield batch.flatMap((found) => {
          const { reading } = found;
          if (reading.kind !== "end") return [found];
          if (reading.cut) cut.push({ ...reading.file, bookmark: { consumed: reading.consumed, seam: reading.seam } });
          return reading.failure ? [unreadable(found.source, reading.failure)] : [];
        });
      }
      files = [];
      for (const file of cut) {
        const changed = await onceChanged(file, this.#signal);
        if (changed) files.push({ ...changed, bookmark: file.bookmark });
        else yield [{ source: file.path, reading: cutRefusal(file.size) }];
      }
    }
  }

  async *#journal({ path, named, identity }: FileEntry): AsyncGenerator<Found[]> {
    if (this.#journalsRead.has(identity)) return;
    this.#journalsRead.set(identity, path);
    let journal: Journal | undefined;
    try {
      journal = new Journal(path, JOURNAL_PATIENCE_MILLIS);
      yield* this.#readers.read(this.#journalJobs(journal), this.#signal);
    } catch (error) {
      if (!(error instanceof JournalTrouble)) throw error;
      if (named || !error.isSomethingElse(path)) yield [refusalOf(path, error)];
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
    this.totalBytes += bytes;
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

  #value(value: unknown, name: string): AsyncGenerator<Found[]> {
    // Two equal values may be two runs, in a format whose runs are told apart by where they came from.
    const origin = { source: `${name} ${randomUUID()}`, offset: 0, modifiedAt: Date.now(), named: true };
    return this.#readers.steps(name, readParsed(value, origin, this.#readers.options), this.#signal);
  }

  /** Neither a pipe nor a server's answer can be read twice, so it is kept first. */
  async *#stream(path: string): AsyncGenerator<Found[]> {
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
        return yield [error instanceof OperatorError ? refusalOf(source, error) : unreadable(source, causeOf(error))];
      }
      if (beginsAsDatabase(spool)) {
        return yield [
          refusal(source, "InputUnreadable", "is a SQLite database, which cannot be read from a pipe; give its path"),
        ];
      }
      const origin = { source, modifiedAt: Date.now(), named: true };
      const ifCut = isUrl(path) ? (refusalOf(source, cutAnswer()).reading as Refusal) : cutRefusal(spool.size);
      const steps = splitFinalText(spool, origin, this.#readers.options, ifCut);
      yield* this.#readers.read(stepJobs(source, steps, spool.size), this.#signal);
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
