import { MAX_TIMER_MILLIS } from "../../../limits.js";
import type { Frame } from "./frame.js";

export function startTimer(frame: Frame, timeout: unknown, now: number): void {
  frame.timeout = timeout;
  frame.timedFrom = now;
}

/** When the last call that is still at work would time out. Touba's timers cannot wait longer than ours. */
export function lastTimeout(openFrames: Frame[]): number | undefined {
  let last: number | undefined;
  for (const { timeout, timedFrom, stoppedAt, awaitsApproval } of openFrames) {
    if (stoppedAt || awaitsApproval || typeof timeout !== "number" || !(timeout > 0)) continue;
    last = Math.max(last ?? 0, timedFrom + Math.ceil(Math.min(timeout, MAX_TIMER_MILLIS)));
  }
  return last;
}
