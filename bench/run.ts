// npm run bench [-- NAME...]. SEED picks other workloads, and ROUNDS how often each is run.
import { rmSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { collector } from "./collector.js";
import { daemon } from "./daemon.js";
import { formats } from "./formats.js";
import { live } from "./live.js";
import { ROUNDS, SCRATCH, SEED } from "./measure.js";
import { shapes } from "./shapes.js";
import { stories } from "./stories.js";
import { stats } from "./stats.js";
import { throughput } from "./throughput.js";

const scenarios: Record<string, () => Promise<void>> = {
  ...throughput,
  ...live,
  ...daemon,
  ...shapes,
  ...formats,
  ...stats,
  ...stories,
  // Last, since it fails without `.ci/peers --install`.
  ...collector,
};
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(scenarios);

try {
  if (names.some((name) => !scenarios[name])) throw new Error(`the scenarios are ${Object.keys(scenarios).join(", ")}`);
  console.log(
    `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, seed ${SEED}, medians of ${ROUNDS} rounds`,
  );
  for (const name of names) await scenarios[name]!();
} finally {
  rmSync(SCRATCH, { recursive: true, force: true });
}
