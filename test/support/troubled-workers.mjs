// Preloaded into a command: see workers.ts.
import { Worker } from "node:worker_threads";

const { fate, job, count } = Object.fromEntries(new URL(import.meta.url).searchParams);
const { postMessage } = Worker.prototype;
const FATES = {
  // No job is null, so the worker meets an error that it does not expect.
  throw: (worker) => postMessage.call(worker, null),
  exit: (worker) => void worker.terminate(),
  stall: () => process.stderr.write('{"event":"worker_stalled"}\n'),
};
/** How many jobs each worker has been given, in the order in which they got their first. */
const given = new Map();

if (fate === "note") process.on("worker", (worker) => worker.once("message", () => console.error("a worker answered")));
else
  Worker.prototype.postMessage = function (...message) {
    given.set(this, (given.get(this) ?? 0) + 1);
    const isSpared = [...given.keys()].indexOf(this) >= Number(count);
    if (isSpared || given.get(this) < Number(job)) postMessage.apply(this, message);
    else if (given.get(this) === Number(job)) FATES[fate](this);
  };
