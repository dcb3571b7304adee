import { channel } from "node:diagnostics_channel";
import { BACKLOG_CHANNEL, MIB } from "../limits.js";
import type { ReadOptions } from "../model/items.js";
import type { DoneWork, JobWork, Output, Work } from "../model/source.js";
import type { JobWorker } from "./job-worker.js";
import { type Job, JobRunner, prepare } from "./jobs.js";
import { nextTurn } from "../suspension.js";

/** Less than this is done before a worker would have warmed up. */
const BACKLOG_BYTES = 12 * MIB;
/** Enough to keep a worker busy while the main thread does a job of its own, and a commit. */
const QUEUED_BYTES = 5 * MIB;
/** A worker with less than this to do would soon be waiting. */
const HUNGRY_BYTES = 2 * MIB;
/** How far the main thread may get ahead of a slow worker, in queues. */
const MAX_LEAD = 3;
/** Without workers, the event loop gets a turn this often. */
const TURN_MILLIS = 4;

type Pending = Omit<DoneWork, "outputs"> & { outputs: Output[] | Promise<Output[]> };

/** Runs jobs on as many threads as the backlog is worth. The main thread takes those that no worker has room for. */
export class WorkerPool {
  readonly options: ReadOptions;
  /** Input taken so far, for progress. */
  bytesTaken = 0;
  readonly #threads: number | undefined;
  readonly #isSending: (() => boolean) | undefined;
  #workers: JobWorker[] | undefined;
  #backlogBytes = 0;

  /**
   * Without `threads`, the CPU limit decides. `isSending` is given by a main thread that also stores and sends. That one
   * takes no job while it sends, since a request needs several turns of the event loop. And a journal keeps it as busy as
   * a worker, so it takes none of a journal's: V8 would compile all their code a second time, for a tenth more CPU.
   */
  constructor(options: ReadOptions, threads: number | undefined, isSending?: () => boolean) {
    this.#isSending = isSending;
    this.options = options;
    this.#threads = threads;
  }

  /** Gives the workers' memory back. They start again with the next backlog. False if there has been none. */
  async stopWorkers(): Promise<boolean> {
    const workers = this.#workers;
    this.#workers = undefined;
    this.#backlogBytes = 0;
    await Promise.all(workers?.map((worker) => worker.close()) ?? []);
    return workers !== undefined;
  }

  /** The work, done and in its order. One call at a time may use workers. */
  async *run(works: AsyncIterable<Work>, signal: AbortSignal): AsyncGenerator<DoneWork> {
    const here = new JobRunner(this.options);
    const pending: Pending[] = [];
    let [pendingBytes, turnedAt] = [0, performance.now()];
    let worker: JobWorker | undefined;
    const takeFirst = async (): Promise<DoneWork> => {
      const first = pending.shift()!;
      pendingBytes -= first.bytes;
      return { ...first, outputs: await first.outputs };
    };
    for await (const work of works) {
      signal.throwIfAborted();
      if ("job" in work) {
        const { job, bytes } = work as JobWork<Job>;
        worker = await this.#workerFor(work as JobWork<Job>, worker);
        pending.push(worker ? handOver(worker, job, bytes) : { outputs: here.run(job), bytes });
      } else pending.push(work);
      pendingBytes += work.bytes;
      this.bytesTaken += work.bytes;
      // Workers' results, the backend's answers and other polls get on only when the event loop turns.
      if (this.#workers?.length || performance.now() - turnedAt >= TURN_MILLIS)
        turnedAt = await nextTurn().then(() => performance.now());
      const room = "isBarrier" in work ? -1 : MAX_LEAD * QUEUED_BYTES * (this.#workers?.length ?? 0);
      while (pending.length && (Array.isArray(pending[0]!.outputs) || pendingBytes > room)) yield await takeFirst();
    }
    while (pending.length) yield await takeFirst();
  }

  /** Undefined for the main thread. */
  async #workerFor(
    { job, bytes, left, place }: JobWork<Job>,
    last: JobWorker | undefined,
  ): Promise<JobWorker | undefined> {
    if (!this.#workers && this.#backlogBytes + left >= BACKLOG_BYTES) {
      const { startWorkers } = await import("./job-worker.js");
      this.#workers ??= startWorkers(this.options, this.#threads);
      const announce = (): void => channel(BACKLOG_CHANNEL).publish(undefined);
      if (this.#workers[0]) void this.#workers[0].answered.wait().then(announce);
      // Live runs add up to as much, a little at a time.
      else if (left >= BACKLOG_BYTES) announce();
    }
    this.#backlogBytes += bytes;
    const sound = this.#workers?.filter(({ hasFailed }) => !hasFailed);
    const worker = place === "same" ? last : sound?.sort((a, b) => a.queuedBytes - b.queuedBytes)[0];
    if (!worker) return undefined;
    const mainTakesNone = this.#isSending !== undefined && (job.kind === "segments" || this.#isSending());
    // Near the end a worker holds no more than there is left, so that all threads finish together.
    if (place === "any" && !mainTakesNone)
      return worker.queuedBytes < Math.min(QUEUED_BYTES, left) ? worker : undefined;
    // Nothing then makes up for a worker that runs dry during a checkpoint, so it holds more.
    while (worker.queuedBytes >= (mainTakesNone ? 2 : 1) * QUEUED_BYTES) await worker.answered.wait();
    return worker;
  }
}

function handOver(worker: JobWorker, job: Job, bytes: number): Pending {
  if (worker.queuedBytes > HUNGRY_BYTES) prepare(job);
  const answer = worker.run(job, bytes);
  const pending: Pending = { outputs: answer, bytes };
  // A failure is thrown when its turn comes.
  answer.then(
    (outputs) => (pending.outputs = outputs),
    () => undefined,
  );
  return pending;
}
