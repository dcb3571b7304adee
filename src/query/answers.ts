// The answers about whole runs, as the API, MCP and the console get them.
import type { Comparison, Figures, Grouping, Period, Row, Stats } from "../analysis/stats-types.js";

export type { Comparison, Figures, Grouping, Period, Row, Stats };

export interface RunSegment {
  trace_id: string;
  started_at: string;
  duration_ms: number;
  /** Since the segment before it ended. */
  waited_ms: number;
  status: string;
  reason: string | null;
  error: string | null;
}

/** All the segments of one run. Its outcome is that of the last. */
export interface WholeRun {
  /** Of its first segment. Unlike a run id, it names one run only. */
  trace_id: string;
  run_id: string | null;
  format: string;
  entry: string | null;
  /** The AIR digest. */
  version: string | null;
  outcome: { ok: boolean; status: string; error: string | null };
  reason: string | null;
  /** When it paused, if it is waiting now for an approval or an answer. */
  waiting_since: string | null;
  started_at: string;
  /** The time of its last event. */
  ended_at: string;
  /** Without the waits. */
  duration_ms: number;
  /** False if its trace has no times. Its times and durations then only keep the order. */
  timed: boolean;
  waited_ms: number;
  cost_micros: Record<string, number>;
  cost_is_lower_bound: boolean;
  agents: string[];
  tools: string[];
  models: string[];
  span_count: number;
  segments: RunSegment[];
}

/** Null where there is no bound. */
export interface Range {
  since: string | null;
  until: string | null;
}

export interface RunsPage {
  runs: WholeRun[];
  /** How many runs match, on all pages. */
  total: number;
  range: Range;
  limit: number;
  next_cursor: string | null;
  /** Of all that are retained, to say where to look when nothing matches. */
  newest_run_at: string | null;
}

export interface Overview {
  range: Range;
  total: Figures;
  step_ms: number;
  /** Oldest first, with the empty periods. */
  series: Period[];
  /** The most used first. */
  entries: Row[];
  agents: Row[];
  tools: Row[];
  models: Row[];
  /** The one that came last is first. */
  versions: Row[];
  /** Whatever their age, the oldest first. The search `status=waiting` gives them all. */
  waiting: { total: number; runs: WholeRun[] };
  newest_run_at: string | null;
}

/** What each filter can be given. */
export type Names = Record<Grouping | "status" | "currency", string[]>;

/** Each differs from its last value when there is something new to show. */
export interface Changes {
  runs: string;
  quarantine: string;
}
