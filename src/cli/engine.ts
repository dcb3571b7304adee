import { subscribe } from "node:diagnostics_channel";
import { LARGE_VALUE_CHANNEL } from "../limits.js";

/** Later than a short command's end, and a worker's start: changed flags make Node compile its own modules again. */
const AFTER_MILLIS = 300;

const FLAGS = "--always-sparkplug --max-inlined-bytecode-size-cumulative=200 --no-turbo-loop-peeling";
/** Optimising three times later saves a tenth of following live runs, and would cost a backlog as much. */
const LIVE_FLAGS = `${FLAGS} --interrupt-budget=400000`;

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
  if (!process.versions.v8.startsWith("11.")) return;
  let flags = process.argv[2] === "watch" ? LIVE_FLAGS : FLAGS;
  process.once("worker", () => (flags = FLAGS));
  setTimeout(() => process.getBuiltinModule("node:v8").setFlagsFromString(flags), AFTER_MILLIS).unref();
}

/** V8 keeps what a backlog made it take for half a minute, and for ever if the daemon is never quite still. */
export async function releaseMemory(): Promise<void> {
  if (!process.features.inspector) return;
  // A session within the process opens no port. It is the only way to ask for a collection that also shrinks the heap.
  const session = new (await import("node:inspector/promises")).Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage");
  session.disconnect();
}
