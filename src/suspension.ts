// A process that is stopped keeps its locks, and a lock on a journal makes Touba's commits fail. Every read of a
// journal and every transaction on the state is synchronous and on the main thread, so none is under way while a
// signal's listener runs. The stop signals are therefore caught, and raised again from there.
import { setImmediate as endOfTurn } from "node:timers/promises";
import { isatty } from "node:tty";

type StopSignal = "SIGTSTP" | "SIGTTIN" | "SIGTTOU";

/** Caught, and neither raised again yet nor called off by a SIGCONT. */
let pending: StopSignal | undefined;

/** Runs `action` while the signal has its default effect. */
function uncaught<T>(signal: StopSignal, action: () => T): T {
  process.off(signal, onStop);
  try {
    return action();
  } finally {
    process.on(signal, onStop);
  }
}

/**
 * Lets the event loop turn, as long work must between its steps. A pending stop is raised before the next step, while the
 * signals that were just read are still the latest: a SIGCONT that came during the step would otherwise be lost.
 */
export async function nextTurn(): Promise<void> {
  await endOfTurn();
  const signal = pending;
  pending = undefined;
  if (signal) uncaught(signal, () => process.kill(process.pid, signal));
}

/** Waits for the other signals of this turn, since a SIGCONT among them calls the stop off. */
function onStop(signal: StopSignal): void {
  pending = signal;
  void nextTurn();
}

/**
 * The system answers a background job's own use of its terminal with SIGTTIN or SIGTTOU, and repeats the call for as
 * long as that is caught. So SIGTTOU is left alone during a write, and SIGTTIN if the terminal is an input.
 */
export function suspendBetweenReads(readsStandardInput: boolean): void {
  process.on("SIGCONT", () => (pending = undefined));
  process.on("SIGTSTP", onStop).on("SIGTTOU", onStop);
  if (!(readsStandardInput && isatty(0))) process.on("SIGTTIN", onStop);
  for (const stream of [process.stdout, process.stderr].filter(({ isTTY }) => isTTY)) {
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (...args: unknown[]) => uncaught("SIGTTOU", () => write(...args));
  }
}
