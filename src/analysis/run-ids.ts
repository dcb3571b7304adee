// A run is named by its run id, by the trace id of any of its segments, or by any part of these, in any letter case.
import type { Run } from "./run.js";

/** How well a text fits an id. Only the runs that it fits best count, so `run-1` does not name `run-10`. */
export const FIT = { none: 0, part: 1, start: 2, whole: 3 } as const;

export function fitOf(given: string, id: string): number {
  const [wanted, whole] = [given.toLowerCase(), id.toLowerCase()];
  if (whole === wanted) return FIT.whole;
  return whole.startsWith(wanted) ? FIT.start : whole.includes(wanted) ? FIT.part : FIT.none;
}

export const idsOf = ({ segments }: Run): string[] => [
  segments[0]!.runId ?? "",
  ...segments.map(({ traceId }) => traceId),
];
