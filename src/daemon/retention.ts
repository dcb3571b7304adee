import { DEFAULT_RETENTION_MILLIS } from "./settings.js";
import type { Retention } from "../query/report.js";
import { NOT_RETAINED, UNTIL_STOP } from "../store/span-log.js";

/** The wall clock, but never ahead of where it would be had it not jumped: a jump must not expire anything. */
export const steadyNow = (): number => Math.min(Date.now(), performance.timeOrigin + performance.now());

/** Until when a run stored now is kept. `store` is a request's own wish, which overrides the policy either way. */
export function expiryOf(retention: Retention, store?: boolean): number {
  if (store === false || (retention === "none" && !store)) return NOT_RETAINED;
  if (retention === "session") return UNTIL_STOP;
  const millis = retention === "none" ? DEFAULT_RETENTION_MILLIS : retention;
  // Rounded up to the second, so that runs stored together can share a chunk.
  return 1000 * Math.ceil((Math.max(Date.now(), performance.timeOrigin + performance.now()) + millis) / 1000);
}
