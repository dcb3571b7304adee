// A run's story, as `inspect --json`, the API, MCP and the console give it. A run is all its segments, chained by resumes.
// Instants are ISO 8601 in UTC. Every value comes from a span, and so has passed its guard.

/** Currencies are never added to each other. */
export interface Priced {
  /** By currency. Empty where nothing was charged, or no charge is known. */
  cost_micros: Record<string, number>;
  /** Some request has no settled cost, so `cost_micros` is the least that it cost. */
  cost_is_lower_bound: boolean;
}

export interface Call {
  /** Of the segment that holds its span. */
  trace_id: string;
  span_id: string;
  /** The span's name, such as `execute_tool FetchRates`. */
  name: string;
  started_at: string;
  /** Of an open call, up to the run's last event. */
  duration_ms: number;
}

export interface PricedCall extends Call, Priced {}

export interface Failure extends Call {
  /** Its `error.type`. */
  code: string;
  /** The names of the spans that it is inside, outermost first. Of a deep call, the innermost. */
  inside: string[];
  /** Where the program made the call, or else the nearest call around it. */
  source: { owner_ref: string | null; line: number } | null;
  /** The time limit that it ran into. */
  timeout_ms: number | null;
  /** What else its events say, such as `provider_http_status`, `attempts` or `budget_kind`. */
  details: Record<string, string | number | boolean>;
  /** Touba's own error text. Only `inspect --show-messages` gives it. */
  message?: string;
}

/** Failures of one call site with one code, by the first of them. */
export interface RepeatedFailure extends Failure {
  count: number;
}

export interface OpenCall extends Call {
  /** Null for a call that the run itself made. */
  parent_span_id: string | null;
  /** How many open calls it is inside. */
  depth: number;
}

/** The time between a segment that paused and the one that resumed it. */
export interface Wait {
  /** Such as `human_approval_pending`. */
  reason: string | null;
  /** The approval or the question, by its ref. */
  for: string | null;
  since: string;
  /** Null while no resume is known. */
  duration_ms: number | null;
  /** Such as `approved`. */
  decision: string | null;
}

export interface StorySegment extends Priced {
  trace_id: string;
  status: string;
  reason: string | null;
  started_at: string;
  duration_ms: number;
  span_count: number;
  /** The wait that followed it. */
  wait: Wait | null;
}

export interface Story extends Priced {
  /** Of its first segment. */
  trace_id: string;
  run_id: string | null;
  format: string;
  entry: string | null;
  /** The AIR digest. */
  version: string | null;
  /** Of its last segment. */
  outcome: { ok: boolean; status: string; error: string | null };
  reason: string | null;
  /** False when the trace has no times, so that only the order is real. */
  timed: boolean;
  started_at: string;
  /** When it last moved. */
  last_event_at: string;
  /** Without the waits. */
  duration_ms: number;
  /** The waits that are over. */
  waited_ms: number;
  span_count: number;
  /** Its first segment here is a resume: what came before is not in the input, or no longer retained. */
  lacks_beginning: boolean;
  /** Oldest first. */
  segments: StorySegment[];
  /** What ended a run in error. Null for any other. */
  cause: Failure | null;
  /** Failures that the run went on from, the most frequent first. */
  recovered: RepeatedFailure[];
  /** All of them, of which `recovered` may show only some. */
  recovered_count: number;
  /** Among the calls that made no further call. */
  slowest: Call[];
  costliest: PricedCall[];
  /** The calls that a running run is in, each before those inside it. */
  open_calls: OpenCall[];
  /** All of them, of which `open_calls` may show only some. */
  open_call_count: number;
}
