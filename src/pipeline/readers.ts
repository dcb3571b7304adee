import { setImmediate as nextTurn } from "node:timers/promises";
import type { ReadOptions, Step } from "../formats/format.js";
import { JournalSegment, type SegmentRow } from "../formats/touba/journal-segment.js";
import type { Page } from "../formats/touba/page-rows.js";
import { MIB } from "../limits.js";
import { Spool } from "../sources/bytes.js";
import { PAGE_BYTES } from "../sources/journal-queries.js";
import type { Journal } from "../sources/journal.js";
import { type FileEnd, type FileTask, type Found, type Job, readFile, runJob } from "./jobs.js";
import type { WorkerPool } from "./worker-pool.js";

/** Less than this is done before a worker would have warmed up. */
const BACKLOG_BYTES = 12 * MIB;
/** Anything larger is not held in memory whole. */
const MAX_ITEM_BYTES = 8 * MIB;
const MAX_ITEMS_PER_JOB = 128;
const MAX_TURN_MILLIS = 10;

/** Small things are grouped into a job for any thread; a large or live one is read on this thread, in steps. */
type Group<T> = { isJob: true; items: T[]; bytes: number } | { isJob: false; item: T };

interface Ways<T> {
  job(items: T[]): Job | Promise<Job>;
  here(item: T): AsyncGenerator<Found[]>;
}

function grouped<T>(items: T[], sizeOf: (item: T) => number | undefined): Group<T>[] {
  const groups: Group<T>[] = [];
  for (const item of items) {
    const bytes = sizeOf(item);
    const last = groups.at(-1);
    if (bytes === undefined || bytes > MAX_ITEM_BYTES) groups.push({ isJob: false, item });
    else if (last?.isJob && last.bytes + bytes <= PAGE_BYTES && last.items.length < MAX_ITEMS_PER_JOB) {
      last.items.push(item);
      last.bytes += bytes;
    } else groups.push({ isJob: true, items: [item], bytes });
  }
  return groups;
}

/** Small segments share one read. A larger one takes a read for each page, so that the lock is never held for long. */
async function pagesOf(journal: Journal, rows: SegmentRow[], signal?: AbortSignal): Promise<(Page[] | undefined)[]> {
  const firsts = await journal.read((queries) => rows.map((row) => queries.page(row, 0)), signal);
  const all: (Page[] | undefined)[] = [];
  for (const [index, row] of rows.entries()) {
    const pages: Page[] = [];
    let [page, position] = [firsts[index], 0];
    for (; page; page = await journal.read((queries) => queries.page(row, position), signal)) {
      pages.push(page);
      if ((position += page.expected) >= row.eventCount || page.found < page.expected || !page.bodies) break;
      await nextTurn();
    }
    all.push(page && pages);
  }
  return all;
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

  /** Workers start once the jobs that have come add up to a backlog. */
  async #expect(bytes: number): Promise<void> {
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
    const { path: source, modifiedAt } = journal;
    yield* this.#inOrder(
      grouped(rows, (row) => (row.closed && !readers.get(row) ? row.bytes : undefined)),
      signal,
      {
        here: (row) =>
          this.#longSegment(
            journal,
            row,
            readers.get(row) ?? new JournalSegment(row, modifiedAt, this.options),
            signal,
          ),
        async job(items) {
          const pages = await pagesOf(journal, items, signal);
          return {
            kind: "segments",
            source,
            modifiedAt,
            segments: items.map((row, index) => ({ row, pages: pages[index] })),
          };
        },
      },
    );
  }

  files(files: FileTask[], signal?: AbortSignal): AsyncGenerator<Found[]> {
    // A large file is read twice: for its outline, then for its events.
    const onRead = (bytes: number): void => void (this.bytesRead += bytes / 2);
    return this.#inOrder(
      grouped(files, ({ size }) => size),
      signal,
      {
        here: (file) => this.steps(file.path, readFile(file, this.options, onRead), signal),
        job: (items) => ({ kind: "files", files: items }),
      },
    );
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

  async *#inOrder<T>(groups: Group<T>[], signal: AbortSignal | undefined, ways: Ways<T>): AsyncGenerator<Found[]> {
    let left = groups.reduce((sum, group) => sum + (group.isJob ? group.bytes : 0), 0);
    await this.#expect(left);
    const pending: { result: Promise<Found[]>; isDone: boolean; bytes: number }[] = [];
    const isOverfull = (): boolean =>
      pending.reduce((sum, { bytes }) => sum + bytes, 0) > 4 * (this.#pool?.capacityBytes ?? 0);
    for (const group of groups) {
      if (signal?.aborted) break;
      if (!group.isJob) {
        while (pending.length) yield await pending.shift()!.result;
        yield* ways.here(group.item);
        continue;
      }
      const { items, bytes } = group;
      const job = await ways.job(items);
      const offered = this.#pool?.offer(job, bytes, left);
      const entry = { result: offered ?? Promise.resolve(runJob(job, this.options)), isDone: !offered, bytes };
      const settle = (): void => void (entry.isDone = true);
      offered?.then(settle, settle);
      pending.push(entry);
      left -= bytes;
      this.bytesRead += bytes;
      // Workers' results and the backend's answers arrive only when the event loop turns.
      await nextTurn();
      while (pending[0]?.isDone || isOverfull()) yield await pending.shift()!.result;
    }
    while (pending.length) yield await pending.shift()!.result;
  }
}
