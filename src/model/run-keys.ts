// A refused run leaves the quarantine when a good copy of it is read. A refusal has no trace id to match that copy by, so
// it carries one of these keys, made of what could still be read, and a run that is read whole has them all. A key must
// fit no other run, or a lost run would leave the quarantine unseen.
import type { Segment } from "./items.js";

/** Ids with this much hex in them are drawn at random. Others may be used again. */
export const RANDOM_ID: RegExp = /[\da-f]{8}(?:-?[\da-f]{4}){2}/i;

export const RUN_KEYS = {
  family: (family: string): string => family,
  /** For when two runs can begin alike. */
  familyAndEnd: (family: string, end: number): string => `${family} at ${Math.floor(end)}`,
  /** For when the beginning is at fault. Segments of one run share its id, so the id alone is not enough. */
  end: (runId: string, end: number): string => `${runId} at ${Math.floor(end)}`,
  lastIndex: (runId: string, index: number): string => `${runId} to ${index}`,
  /** For a format whose runs have one segment. */
  id: (format: string, runId: string | undefined): string | undefined =>
    runId !== undefined && RANDOM_ID.test(runId) ? `${runId} in ${format}` : undefined,
};

export function runKeysOf({ format, family, summary: { runId, end, lastIndex } }: Segment): string[] {
  return [
    RUN_KEYS.family(family),
    RUN_KEYS.familyAndEnd(family, end),
    runId && RUN_KEYS.end(runId, end),
    runId && lastIndex !== undefined ? RUN_KEYS.lastIndex(runId, lastIndex) : undefined,
    RUN_KEYS.id(format, runId),
  ].filter((key): key is string => Boolean(key));
}
