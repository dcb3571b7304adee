import type { LeftOut } from "../delivery/processing/settings.js";
import type { Level } from "../model/mappings.js";
import type { Problem } from "./problems.js";

/** The report's key among the state's metadata. */
export const REPORT_KEY = "report";

/** How long runs can be looked up: not at all, until the daemon stops, or for so many milliseconds. */
export type Retention = "none" | "session" | number;

/** Since the process started, over all runs. */
export interface Counters {
  /** Segments, of which `resumes` go on with an earlier run. Version 0.1.0 did not count those. */
  runs: number;
  resumes?: number;
  spans_stored: number;
  quarantined_runs: number;
  abandoned_runs: number;
  vanished_segments: number;
  skipped: number;
  omitted_values: number;
  /** Tolerated findings, by code. */
  notices: Record<string, number>;
}

export interface DeliveryCounters extends LeftOut {
  sent_spans: number;
  rejected_spans: number;
  retries: number;
  last_sent_at: string | null;
}

export interface JournalState {
  path: string;
  stored_bytes: number;
  /** Of Touba's limit. At 1, runs stop. */
  fullness: number;
}

/** What a daemon says of itself. It keeps the latest in the state, for `status` to read. */
export interface Report {
  version: string;
  pid: number;
  started_at: string;
  /** The base URL of the API and the console. */
  url: string | null;
  paths: string[];
  /** The variable, as `NAME=value`, that has switched network destinations off. */
  switched_off_by: string | null;
  level: Level;
  mapping_version: string;
  retention: Retention;
  max_store_bytes: number;
  /** When the scan that is still going on began, if it is working through a backlog. */
  reading_since: string | null;
  open_runs: number;
  longest_lock_hold_ms: number;
  journals: JournalState[];
  problems: Problem[];
  counters: Counters;
  delivery: Record<string, DeliveryCounters>;
}
