import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { defaultThreads } from "../../src/ingest/job-worker.js";

const v2 = (limit) => ({ "/sys/fs/cgroup/cpu.max": `${limit}\n` });
const v1 = (quota) => ({
  "/sys/fs/cgroup/cpu/cpu.cfs_quota_us": `${quota}\n`,
  "/sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
});

test.each([
  ["a tenth of a core", v2("10000 100000"), 1],
  ["one core", v2("100000 100000"), 1],
  ["two cores", v2("200000 100000"), 2],
  ["one core, in cgroup v1", v1(100_000), 1],
  ["no limit", v2("max 100000"), 4],
  ["no limit, in cgroup v1", v1(-1), 4],
  ["no cgroup", {}, 4],
])("threads are sized to %s", (_, files, threads) => {
  expect(defaultThreads((path) => files[path] ?? "")).toBe(Math.min(threads, availableParallelism()));
});
