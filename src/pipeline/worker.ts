import { parentPort, workerData } from "node:worker_threads";
import type { ReadOptions } from "../formats/format.js";
import { type Job, movable, runJob } from "./jobs.js";

const port = parentPort!;

port.on("message", (job: Job) => {
  const found = runJob(job, workerData as ReadOptions);
  port.postMessage(found, movable(found.map(({ reading }) => (reading.kind === "run" ? reading.spans : undefined))));
});
