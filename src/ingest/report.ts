import { type Refusal, ROUTINE_EVENTS_DROPPED, VALUE_LEFT_OUT } from "../model/items.js";
import type { Tally } from "./tally.js";

export interface Refused {
  source: string;
  run_id: string | null;
  segment_id: string | null;
  code: string;
  /** A JSON path. A key that is not known shows as `*`. */
  path: string;
  message: string;
}

/** What was found in some inputs. It holds no value from them but guarded run ids. */
export interface Report {
  /** Something was found, and nothing was refused. */
  valid: boolean;
  runs: number;
  spans: number;
  refusals: Refused[];
  /** What was tolerated, by code, with the first place where it was met. */
  notices: { code: string; count: number; source: string; path: string; message: string }[];
  /** Values that a guard left out. */
  omitted_values: number;
  /** The same by attribute, with the first place: `run` and its id, or `trace` and its id where the run id is withheld. */
  omitted_fields: { field: string; count: number; source: string; run: string }[];
  /** Routine events that their span had no room for. */
  dropped_events: number;
  /** How many were passed over, by reason. */
  skipped: Record<string, number>;
}

export function refusedOf(source: string, { runId, segmentId, code, path, message }: Refusal): Refused {
  return { source, run_id: runId ?? null, segment_id: segmentId ?? null, code, path, message };
}

/** A gate in CI must not pass because its traces have gone missing. */
export const isValid = ({ runs, refused, skipped }: Tally): boolean => !refused && runs + skipped.size > 0;

export function reportOf(tally: Tally, refusals: Refused[]): Report {
  const { runs, spans, notices, omitted, skipped } = tally;
  const all = [...notices.values()];
  return {
    valid: isValid(tally),
    runs,
    spans,
    refusals,
    notices: all.filter(({ code }) => code !== VALUE_LEFT_OUT && code !== ROUTINE_EVENTS_DROPPED),
    omitted_values: omitted,
    omitted_fields: all.flatMap(({ field, count, source, run }) =>
      field && run ? [{ field, count, source, run }] : [],
    ),
    dropped_events: all.find(({ code }) => code === ROUTINE_EVENTS_DROPPED)?.count ?? 0,
    skipped: Object.fromEntries(skipped),
  };
}
