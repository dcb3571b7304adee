import { setImmediate as nextTurn } from "node:timers/promises";
import type { ReadOptions, Step } from "../formats/format.js";
import { JournalSegment, type SegmentRow } from "../formats/touba/journal-segment.js";
import { MIB } from "../limits.js";
import { Spool } from "../sources/bytes.js";
import { fitsOnePage, PAGE_BYTES } from "../sources/journal-queries.js";
import type { Journal } from "../sources/journal.js";
import { SMALL_BYTES } from "../sources/json-values.js";
import { type FileEnd, type FileTask, type Found, type Job, readFile, runJob } from "./jobs.js";
import type { WorkerPool } from "./worker-pool.js";

/** Less than this is done before a worker would have warmed up. */
const BACKLOG_BYTES = 12 * MIB;
const MAX_ITEMS_PER_JOB = 128;
const MAX_TURN_MILLIS = 10;

/** Small things are grouped into a job for any thread; a large or live one is read on this thread, in steps. */
type Task = Job | { kind: "here"; read: () => AsyncGenerator<Found[]> };

function* grouped<T>(items: Iterable<T>, sizeOf: (item: T) => number | undefined): Generator<T[] | T> {
  let [group, bytes]: [T[], number] = [[], 0];
  for (const item of items) {
    const size = sizeOf(item);
    if (group.length && (size === undefined || bytes + size > PAGE_BYTES || group.length >= MAX_ITEMS_PER_JOB)) {
      yield group;
      [group, bytes] = [[], 0];
    }
    if (size === undefined) yield item;
    else {
      group.push(item);
      bytes += size;
    }
  }
  if (group.length) yield group;
}

/** Reads segments and files, on as many threads as the backlog is worth. Results keep the order of the input. */
export class Readers {
  readonly options: ReadOptions;
  /** Input taken so far, for progress. */
  bytesRead = 0;
  readonly #threads: number | undefined;
  readonly #spoolFolder: string;
  #pool: WorkerPool | undefined;
  #backlogBytes = 0;

  /** Without `threads`, the CPU limit decides. */
  constructor(options: ReadOptions, threads: number | undefined, spoolFolder: string) {
    this.options = options;
    this.#threads = threads;
    this.#spoolFolder = spoolFolder;
  }

  /** Says that so many bytes of small items are coming; workers start once that adds up to a backlog. */
  async expect(bytes: number): Promise<void> {
    if (this.#pool || (this.#backlogBytes += bytes) < BACKLOG_BYTES) return;
    const { defaultThreads, WorkerPool } = await import("./worker-pool.js");
    this.#pool ??= new WorkerPool((this.#threads ?? defaultThreads()) - 1, this.options);
  }

  /** Ends the workers, to give their memory back. They start again with the next backlog. */
  async rest(): Promise<void> {
    const pool = this.#pool;
    this.#pool = undefined;
    this.#backlogBytes = 0;
    await pool?.close();
  }

  /** `continued` gives the reader of a segment that the caller follows, which may already have read some of it. */
  async *segments(
    journal: Journal,
    rows: SegmentRow[],
    continued: (row: SegmentRow) => JournalSegment | undefined,
    signal?: AbortSignal,
  ): AsyncGenerator<Found[]> {
    const readers = new Map(rows.map((row) => [row, continued(row)]));
    const sizeOf = (row: SegmentRow): number | undefined =>
      row.closed && fitsOnePage(row) && !readers.get(row) ? row.bytes : undefined;
    await this.expect(rows.reduce((sum, row) => sum + (sizeOf(row) ?? 0), 0));
    yield* this.#inOrder(grouped(rows, sizeOf), signal, async (group): Promise<Task> => {
      if (!Array.isArray(group)) {
        const segment = readers.get(group) ?? new JournalSegment(group, journal.modifiedAt, this.options);
        return { kind: "here", read: () => this.#longSegment(journal, group, segment, signal) };
      }
      const segments = await journal.read(
        (queries) => group.map((row) => ({ row, page: queries.page(row, 0) })),
        signal,
      );
      for (const row of group) this.bytesRead += row.bytes;
      return { kind: "segments", source: journal.path, modifiedAt: journal.modifiedAt, segments };
    });
  }

  async *files(files: FileTask[], signal?: AbortSignal): AsyncGenerator<Found[]> {
    const sizeOf = (file: FileTask): number | undefined => (file.size <= SMALL_BYTES ? file.size : undefined);
    await this.expect(files.reduce((sum, file) => sum + (sizeOf(file) ?? 0), 0));
    yield* this.#inOrder(grouped(files, sizeOf), signal, (group): Task => {
      if (Array.isArray(group)) {
        for (const file of group) this.bytesRead += file.size;
        return { kind: "files", files: group };
      }
      // A large file is read twice: for its outline, then for its events.
      const steps = readFile(group, this.options, (bytes) => (this.bytesRead += bytes / 2));
      return { kind: "here", read: () => this.steps(group.path, steps, signal) };
    });
  }

  /** Follows one source's steps on this thread, staging long runs and leaving room for other work. */
  async *steps(source: string, steps: Iterable<Step | FileEnd>, signal?: AbortSignal): AsyncGenerator<Found[]> {
    let found: Found[] = [];
    let staged: Spool | undefined;
    let turnBegan = performance.now();
    try {
      for (const step of steps) {
        if (step.kind !== "spans") {
          found.push({ source, reading: step, staged });
          staged = undefined;
        } else if (step.block.length) (staged ??= new Spool(this.#spoolFolder)).add(step.block);
        if (performance.now() - turnBegan < MAX_TURN_MILLIS) continue;
        yield found;
        found = [];
        await nextTurn();
        if (signal?.aborted) return;
        turnBegan = performance.now();
      }
      yield found;
    } finally {
      staged?.close();
    }
  }

  async *#longSegment(
    journal: Journal,
    row: SegmentRow,
    segment: JournalSegment,
    signal?: AbortSignal,
  ): AsyncGenerator<Found[]> {
    const source = journal.path;
    let staged: Spool | undefined;
    try {
      while (!segment.isDecided && segment.position < row.eventCount) {
        const page = await journal.read((queries) => queries.page(row, segment.position), signal);
        if (!page) return yield [{ source, reading: { kind: "vanished", segmentId: row.id } }];
        segment.feed(page);
        this.bytesRead += page.bodies?.length ?? 0;
        if (segment.isDecided || segment.position >= row.eventCount) break;
        (staged ??= new Spool(this.#spoolFolder)).add(segment.takeSpans());
        yield [];
        await nextTurn();
        if (signal?.aborted) return;
      }
      const reading = segment.reading(row.closed);
      if (!reading) return;
      const found = { source, reading, staged, live: !row.closed };
      staged = undefined;
      yield [found];
    } finally {
      staged?.close();
    }
  }

  async *#inOrder<T>(
    groups: Iterable<T>,
    signal: AbortSignal | undefined,
    taskOf: (group: T) => Task | Promise<Task>,
  ): AsyncGenerator<Found[]> {
    const pending: { result: Promise<Found[]>; isDone: boolean }[] = [];
    for (const group of groups) {
      if (signal?.aborted) break;
      const task = await taskOf(group);
      if (task.kind === "here") {
        while (pending.length) yield await pending.shift()!.result;
        yield* task.read();
        continue;
      }
      const offered = this.#pool?.offer(task);
      const entry = { result: offered ?? Promise.resolve(runJob(task, this.options)), isDone: !offered };
      const settle = (): void => void (entry.isDone = true);
      offered?.then(settle, settle);
      pending.push(entry);
      // Workers' results and the backend's answers arrive only when the event loop turns.
      await nextTurn();
      while (pending[0]?.isDone || pending.length > 2 * (this.#pool?.capacity ?? 0))
        yield await pending.shift()!.result;
    }
    while (pending.length) yield await pending.shift()!.result;
  }
}
