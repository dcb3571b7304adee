import { subscribe } from "node:diagnostics_channel";
import { LARGE_VALUE_CHANNEL } from "../limits.js";

/** Later than a short command's end: changed flags make Node compile its own modules again. */
const AFTER_MILLIS = 200;

const FLAGS = [
  "--always-sparkplug",
  "--interrupt-budget=400000",
  "--no-turbo-inlining",
  "--no-turbo-loop-peeling",
  "--no-parallel-scavenge",
];

/** V8 lets the heap grow to four times what is in use: too much after a huge run, though faster for ordinary ones. */
function tightenHeap(): void {
  // At once: the value is parsed before an import would resolve.
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=40");
}

/**
 * V8 assumes spare cores for its compiler and collector. A backlog keeps every core busy, each thread compiles the same
 * code for itself, and most of a live poll runs only once a second. So quick code early, and optimised code late and
 * cheaply, costs least. Only the V8 of Node 20 was measured.
 */
export function tuneEngineSoon(): void {
  subscribe(LARGE_VALUE_CHANNEL, tightenHeap);
  if (!process.versions.v8.startsWith("11.")) return;
  const tune = async (): Promise<void> => (await import("node:v8")).setFlagsFromString(FLAGS.join(" "));
  setTimeout(() => void tune(), AFTER_MILLIS).unref();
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
