import type { Log, LogFields } from "../log.js";

/** Since the process started, over all runs. */
export interface Counters {
  runs: number;
  spans_stored: number;
  quarantined_runs: number;
  abandoned_runs: number;
  vanished_segments: number;
  skipped: number;
  omitted_values: number;
  /** Tolerated findings, by code. */
  notices: Record<string, number>;
}

export interface DeliveryCounters {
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

/** Why something is not being exported. The message holds the remedy. */
export interface Problem {
  code: string;
  message: string;
}

const ADVISORY_PROBLEMS = new Set([
  "SourceMissing",
  "NoSources",
  "JournalEmpty",
  "JournalNearlyFull",
  "ReloadFailed",
  "DestinationRemoved",
]);

/** Whether a problem means that some input was not read or not delivered. */
export const withholdsSpans = ({ code }: Problem): boolean => !ADVISORY_PROBLEMS.has(code);

/** What the daemon has counted, and what is wrong now. Everything here is fit for `status`, metrics and the log. */
export class Health {
  readonly log: Log;
  readonly counters: Counters = {
    runs: 0,
    spans_stored: 0,
    quarantined_runs: 0,
    abandoned_runs: 0,
    vanished_segments: 0,
    skipped: 0,
    omitted_values: 0,
    notices: {},
  };
  readonly delivery = new Map<string, DeliveryCounters>();
  readonly journals = new Map<string, JournalState>();
  /** By subject: a path, a destination or the store. */
  readonly problems = new Map<string, Problem>();
  /** Since when, on the monotonic clock, there has been input that is not read yet. */
  readingSince: number | undefined;

  constructor(log: Log) {
    this.log = log;
  }

  /** Logged when it begins or changes, not while it lasts. */
  raise(subject: string, code: string, message: string, fields: LogFields = {}): void {
    if (this.problems.get(subject)?.code !== code) this.log.write("warn", "problem", message, { code, ...fields });
    this.problems.set(subject, { code, message });
  }

  clear(subject: string, message?: string): void {
    if (this.problems.delete(subject) && message) this.log.write("info", "recovered", message);
  }
}
