import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import type { ReadOptions } from "../formats/format.js";
import { MIB } from "../limits.js";
import { type Found, type Job, movable } from "./jobs.js";

/** The main thread also stores and sends, and cannot feed more. */
const MAX_THREADS = 4;
/** Enough to keep a worker busy while the main thread does a job of its own, or a checkpoint of the store. */
const QUEUED_BYTES_PER_WORKER = 7 * MIB;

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

interface Member {
  worker: Worker;
  queuedBytes: number;
  waiting: { resolve: (found: Found[]) => void; reject: (error: unknown) => void }[];
}

/** Worker threads beside the main one, which takes any job that they have no room for. */
export class WorkerPool {
  readonly #members: Member[];

  constructor(size: number, options: ReadOptions) {
    const script = createRequire(import.meta.url).resolve("#worker");
    this.#members = Array.from({ length: size }, () => {
      const worker = new Worker(script, {
        workerData: options,
        execArgv: [],
        resourceLimits: { maxYoungGenerationSizeMb: 24 },
      });
      const member: Member = { worker, queuedBytes: 0, waiting: [] };
      worker.on("message", (found: Found[]) => member.waiting.shift()?.resolve(found));
      worker.on("error", (error) => {
        this.#members.splice(this.#members.indexOf(member), 1);
        for (const { reject } of member.waiting) reject(error);
      });
      return member;
    });
  }

  get capacityBytes(): number {
    return this.#members.length * QUEUED_BYTES_PER_WORKER;
  }

  /**
   * Undefined when every worker has enough to do, which near the end is as much as there is `left`, so that all threads
   * finish together. The job's buffers are moved, and cannot be used afterwards.
   */
  offer(job: Job, bytes: number, left: number): Promise<Found[]> | undefined {
    const [member] = this.#members.toSorted((a, b) => a.queuedBytes - b.queuedBytes);
    if (!member || member.queuedBytes >= Math.min(QUEUED_BYTES_PER_WORKER, left)) return undefined;
    const pages = job.kind === "segments" ? job.segments.flatMap((segment) => segment.pages ?? []) : [];
    member.worker.postMessage(job, movable(pages.map(({ bodies }) => bodies)));
    member.queuedBytes += bytes;
    return new Promise<Found[]>((resolve, reject) => member.waiting.push({ resolve, reject })).finally(
      () => (member.queuedBytes -= bytes),
    );
  }

  async close(): Promise<void> {
    await Promise.all(this.#members.map(({ worker }) => worker.terminate()));
  }
}
