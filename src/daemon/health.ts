import type { Log, LogFields } from "../log.js";
import type { Problem } from "../query/problems.js";
import type { Counters, DeliveryCounters } from "../query/report.js";

/** What the daemon has counted, and what is wrong now. Everything here is fit for `status`, metrics and the log. */
export class Health {
  readonly log: Log;
  readonly counters: Counters = {
    runs: 0,
    resumes: 0,
    spans_stored: 0,
    quarantined_runs: 0,
    abandoned_runs: 0,
    vanished_segments: 0,
    skipped: 0,
    omitted_values: 0,
    notices: {},
  };
  readonly delivery = new Map<string, DeliveryCounters>();
  /** By subject: a path, a destination or the store. */
  readonly problems = new Map<string, Problem>();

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
