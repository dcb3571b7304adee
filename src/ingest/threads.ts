import { setImmediate as nextTurn } from "node:timers/promises";
import type { ReadOptions } from "../model/items.js";
import { MIB } from "../limits.js";
import type { JobWorker } from "./job-worker.js";
import { type Job, JobRunner, type Output, prepare } from "./jobs.js";

/** Less than this is done before a worker would have warmed up. */
const BACKLOG_BYTES = 12 * MIB;
/** Enough to keep a worker busy while the main thread does a job of its own, and a commit. */
const QUEUED_BYTES = 5 * MIB;
/** A worker with less than this to do would soon be waiting. */
const HUNGRY_BYTES = 2 * MIB;
/** How far the main thread may get ahead of a slow worker, in queues. */
const MAX_LEAD = 3;

interface Share {
  /** The size of its input. */
  bytes: number;
  /** Called once its outputs, and so all before them, have been taken. */
  onTaken?: ((outputs: Output[]) => void) | undefined;
}

interface JobWork extends Share {
  job: Job;
  /** About how much input is left for jobs, with its own. */
  left: number;
  /** `same` goes on from the job before it. `worker` begins more than the main thread should be tied to. */
  place: "any" | "worker" | "same";
}

interface Made extends Share {
  outputs: Output[] | Promise<Output[]>;
}

/** A job, or what the main thread has already made. */
export type Work = JobWork | Made;
export type Works = AsyncIterable<Work> | Iterable<Work>;

/** Runs jobs on as many threads as the backlog is worth. The main thread takes those that no worker has room for. */
export class Threads {
  /** Input taken so far, for progress. */
  bytesTaken = 0;
  readonly #options: ReadOptions;
  readonly #count: number | undefined;
  #workers: JobWorker[] | undefined;
  #backlogBytes = 0;

  /** Without a `count`, the CPU limit decides. */
  constructor(options: ReadOptions, count: number | undefined) {
    this.#options = options;
    this.#count = count;
  }

  /** Ends the workers, to give their memory back. They start again with the next backlog. False if there was none. */
  async rest(): Promise<boolean> {
    const workers = this.#workers;
    this.#workers = undefined;
    this.#backlogBytes = 0;
    await Promise.all(workers?.map((worker) => worker.close()) ?? []);
    return workers !== undefined;
  }

  /** The outputs, in the order of the work. */
  async *run(works: Works, signal: AbortSignal | undefined): AsyncGenerator<Output[]> {
    const here = new JobRunner(this.#options);
    const pending: Made[] = [];
    let pendingBytes = 0;
    let worker: JobWorker | undefined;
    async function* takeFirst(): AsyncGenerator<Output[]> {
      const { outputs, bytes, onTaken } = pending.shift()!;
      pendingBytes -= bytes;
      const taken = await outputs;
      yield taken;
      onTaken?.(taken);
    }
    for await (const work of works) {
      if (signal?.aborted) break;
      if ("job" in work) {
        worker = await this.#workerFor(work, worker);
        pending.push(
          worker ? handOver(worker, work) : { outputs: here.run(work.job), bytes: work.bytes, onTaken: work.onTaken },
        );
      } else pending.push(work);
      pendingBytes += work.bytes;
      this.bytesTaken += work.bytes;
      // Workers' results and the backend's answers arrive only when the event loop turns.
      await nextTurn();
      const room = MAX_LEAD * QUEUED_BYTES * (this.#workers?.length ?? 0);
      while (Array.isArray(pending[0]?.outputs) || pendingBytes > room) yield* takeFirst();
    }
    while (pending.length) yield* takeFirst();
  }

  /** Undefined for the main thread. */
  async #workerFor({ bytes, left, place }: JobWork, last: JobWorker | undefined): Promise<JobWorker | undefined> {
    if (!this.#workers && this.#backlogBytes + left >= BACKLOG_BYTES) {
      const { startWorkers } = await import("./job-worker.js");
      this.#workers ??= startWorkers(this.#options, this.#count);
    }
    this.#backlogBytes += bytes;
    const sound = this.#workers?.filter(({ hasFailed }) => !hasFailed);
    const worker = place === "same" ? last : sound?.sort((a, b) => a.queuedBytes - b.queuedBytes)[0];
    if (!worker) return undefined;
    // Near the end a worker holds no more than there is left, so that all threads finish together.
    if (place === "any") return worker.queuedBytes < Math.min(QUEUED_BYTES, left) ? worker : undefined;
    while (worker.queuedBytes >= QUEUED_BYTES) await worker.answered.wait();
    return worker;
  }
}

function handOver(worker: JobWorker, { job, bytes, onTaken }: JobWork): Made {
  if (worker.queuedBytes > HUNGRY_BYTES) prepare(job);
  const answer = worker.run(job, bytes);
  const made: Made = { outputs: answer, bytes, onTaken };
  // A failure is thrown when its turn comes.
  answer.then(
    (outputs) => (made.outputs = outputs),
    () => undefined,
  );
  return made;
}
