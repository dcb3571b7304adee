// The two ends of `ingest`. Each interface is crossed once for a batch or a segment, never for an event.
import type { Fragment, Reading, Refusal, Segment, Skip, Step } from "./items.js";
import type { Checkpoint, Ledger, SegmentRecord } from "./ledger.js";

/** `changes` may leave quiet files and history for later. `all` looks at everything. `final` also waits for writers. */
export type PollMode = "changes" | "all" | "final";

export type Item = Reading | Fragment | Checkpoint;

/** Blocks of spans that wait, on disk if they are many. */
export interface Staged {
  readonly size: number;
  blocks(): Iterable<Buffer>;
  close(): void;
}

export interface Found<Kind = Item> {
  /** The path or other name that messages use. */
  source: string;
  item: Kind;
  /** A long segment's earlier spans. The receiver must close it. */
  staged?: Staged | undefined;
}

/** A long segment's spans come out of a job in blocks, before the segment itself. */
export type Output = Found<Step | Checkpoint>;

/** A job is plain data that any thread can read. These bounds keep it to a few milliseconds. */
export const JOB_LIMITS = { bytes: 1024 * 1024, items: 192 };
/** Anything larger is not held in memory whole. */
export const MAX_ITEM_BYTES = 8 * 1024 * 1024;

export interface JobWork<Job extends { kind: string } = { kind: string }> {
  job: Job;
  /** The size of the job's input. */
  bytes: number;
  /** About how many bytes the source still has for jobs, counting this one. Workers start when it is large. */
  left: number;
  /**
   * The thread to run on. `same` is that of the job before, whose segment this job continues. `worker` asks for a
   * worker, because the job begins a segment that would tie up the main thread.
   */
  place: "any" | "worker" | "same";
}

/** What the source has read itself, and so needs no job. */
export interface DoneWork {
  outputs: Output[];
  bytes: number;
  /** The poll goes on only once all before this is committed. A segment that was broken off before it is dropped. */
  isBarrier?: true;
}

export type Work = JobWork | DoneWork;

export const BARRIER: DoneWork = { outputs: [], bytes: 0, isBarrier: true };

/** A journal, files, a stream or a request's body. */
export interface Source {
  /**
   * What is new since the last poll, in input order. A source moves on as it yields, and learns what was stored only from
   * the ledger. If its work is not all committed, it must be closed or rewound.
   */
  poll(mode: PollMode, signal: AbortSignal): AsyncIterable<Work>;
  /** Safe to call twice. */
  close(): void;
}

export interface SpanBlock {
  block: Buffer;
  count: number;
}

/** A segment's new spans, if it has any. */
export interface Publication {
  source: string;
  /** Undefined when no segment was read: for the open spans of a run that is given up on, or a refusal's marker span. */
  segment: Segment | undefined;
  record: SegmentRecord;
  isNew: boolean;
  /** The run had been given up on, and has grown since. */
  hasWoken: boolean;
  /** Undefined if nothing is published: it is a copy, or no span has ended. Taking them updates the record. */
  blocks: Iterable<SpanBlock> | undefined;
}

/** The writes of one commit. A crash keeps all of them or none. */
export interface WriteBatch {
  publish(publication: Publication): void;
  /** True if the backend should be shown this refusal, because it is new. */
  refuse(source: string, refusal: Refusal): boolean;
  skip(source: string, skip: Skip): void;
  checkpoint(source: string, checkpoint: Checkpoint): void;
}

/** Memory, or the store. */
export interface Sink {
  readonly ledger: Ledger;
  /** Resolves when there is room for another commit. Rejects if the signal ends a wait for it. */
  ready(signal: AbortSignal): Promise<void>;
  commit(write: (batch: WriteBatch) => void): void;
}
