import { subscribe } from "node:diagnostics_channel";
import { BACKLOG_CHANNEL, LARGE_VALUE_CHANNEL } from "../limits.js";

/** Later than a short command's end: once the flags have changed, V8 refuses the code caches of Node's modules and ours. */
const AFTER_MILLIS = 300;

const FLAGS = [
  // Quick code early.
  "--no-baseline-batch-compilation --interrupt-budget-factor-for-feedback-allocation=1",
  // Optimised code cheaply, and no threads woken for a small collection.
  "--max-inlined-bytecode-size-cumulative=200 --no-turbo-loop-peeling --no-parallel-scavenge",
].join(" ");
/** How much a function runs before V8 looks at it. Optimising later saves a tenth live, and would cost a backlog as much. */
const INTERRUPT_BUDGET = { backlog: 67_584, live: 400_000 };

function tune(work: keyof typeof INTERRUPT_BUDGET): void {
  if (process.versions.v8.startsWith("11."))
    process.getBuiltinModule("node:v8").setFlagsFromString(`${FLAGS} --interrupt-budget=${INTERRUPT_BUDGET[work]}`);
}

/** V8 lets the heap grow to four times what is in use: too much after a huge run, though faster for ordinary ones. */
function tightenHeap(): void {
  // At once: the value is parsed before an import would resolve.
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=40");
}

/**
 * V8 assumes spare cores for its compiler. A backlog keeps every core busy, and most of a live poll runs only once a
 * second. So quick code early, and optimised code cheaply, costs least. Only the V8 of Node 20 was measured.
 */
export function tuneEngineSoon(): void {
  subscribe(LARGE_VALUE_CHANNEL, tightenHeap);
  const timer = setTimeout(() => tune(process.argv[2] === "watch" ? "live" : "backlog"), AFTER_MILLIS).unref();
  subscribe(BACKLOG_CHANNEL, () => {
    clearTimeout(timer);
    tune("backlog");
  });
}

/** V8 keeps what a backlog made it take for half a minute, and for ever if the daemon is never quite still. */
export async function restAfterBacklog(): Promise<void> {
  tune("live");
  if (!process.features.inspector) return;
  // A session within the process opens no port. It is the only way to ask for a collection that also shrinks the heap.
  const session = new (await import("node:inspector/promises")).Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage");
  session.disconnect();
}
