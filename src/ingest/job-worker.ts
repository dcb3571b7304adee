import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { causeOf, OperatorError } from "../errors.js";
import type { ReadOptions } from "../model/items.js";
import type { Output } from "../model/source.js";
import { Waiter } from "../waiter.js";
import { movable } from "../buffers.js";
import { buffersIn, type Job } from "./jobs.js";

/** The main thread also stores and sends, and cannot feed more. */
const MAX_THREADS = 4;

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Threads that the container's CPU limit has room for. Node 20 reports the host's cores. */
export function defaultThreads(read: (path: string) => string = readOrEmpty): number {
  const limit =
    read("/sys/fs/cgroup/cpu.max") ||
    `${read("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")} ${read("/sys/fs/cgroup/cpu/cpu.cfs_period_us")}`;
  const [quota = NaN, period = NaN] = limit.trim().split(/\s+/).map(Number);
  const cores = quota > 0 && period > 0 ? Math.round(quota / period) : Infinity;
  return Math.max(1, Math.min(cores, availableParallelism(), MAX_THREADS));
}

/** One worker thread, which does its jobs in the order given. */
export class JobWorker {
  queuedBytes = 0;
  /** Woken whenever it has less to do. */
  readonly answered = new Waiter();
  readonly #worker: Worker;
  readonly #waiting: { bytes: number; resolve: (outputs: Output[]) => void; reject: (error: unknown) => void }[] = [];
  #failure: OperatorError | undefined;

  constructor(options: ReadOptions) {
    this.#worker = new Worker(createRequire(import.meta.url).resolve("#worker"), {
      workerData: options,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 24 },
    });
    this.#worker.on("message", (outputs: Output[]) => {
      const { bytes, resolve } = this.#waiting.shift()!;
      this.queuedBytes -= bytes;
      resolve(outputs);
      this.answered.wake();
    });
    let cause: unknown;
    this.#worker.on("error", (error) => (cause = error));
    // A worker that is ended from within gives no error.
    this.#worker.on("exit", (code) => {
      const message = `a worker thread has failed: ${cause ? causeOf(cause) : `exit code ${code}`}. Try --threads 1, and please report it`;
      this.#failure = new OperatorError("WorkerFailed", message, { cause });
      this.queuedBytes = 0;
      for (const { reject } of this.#waiting.splice(0)) reject(this.#failure);
      this.answered.wake();
    });
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  /** The job's buffers are moved, and cannot be used afterwards. */
  async run(job: Job, bytes: number): Promise<Output[]> {
    if (this.#failure) throw this.#failure;
    this.#worker.postMessage(job, movable(buffersIn(job)));
    this.queuedBytes += bytes;
    return new Promise((resolve, reject) => this.#waiting.push({ bytes, resolve, reject }));
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }
}

/** Workers beside the main thread, for `threads` in all. */
export const startWorkers = (options: ReadOptions, threads: number = defaultThreads()): JobWorker[] =>
  Array.from({ length: threads - 1 }, () => new JobWorker(options));
