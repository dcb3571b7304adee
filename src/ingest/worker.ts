import { parentPort, workerData } from "node:worker_threads";
import type { ReadOptions } from "../model/items.js";
import { movable } from "../buffers.js";
import { type Job, JobRunner } from "./jobs.js";

const port = parentPort!;
const runner = new JobRunner(workerData as ReadOptions);

port.on("message", (job: Job) => {
  const outputs = runner.run(job);
  const blocks = outputs.map(({ item }) =>
    item.kind === "segment" ? item.spans : item.kind === "spans" ? item.block : undefined,
  );
  port.postMessage(outputs, movable(blocks));
});
