export const GROUPINGS = ["entry", "agent", "tool", "model", "version"] as const;
export type Grouping = (typeof GROUPINGS)[number];

/** Of runs, or by agent, tool and model of calls. */
export interface Figures {
  count: number;
  errors: number;
  /** Null when none has a known duration. */
  p50_ms: number | null;
  p95_ms: number | null;
  /** All the durations together. */
  total_ms: number;
  /** By currency. */
  cost_micros: Record<string, number>;
  /** Some request's cost is not known, or not settled. */
  cost_is_lower_bound: boolean;
}

export interface Row extends Figures {
  name: string;
  /** Only by version: when its first and its last run began. */
  first_run_at?: string;
  last_run_at?: string;
}

/** The runs that began from `since_ms` to `until_ms`, both included. */
export type Period = Figures & { since_ms: number; until_ms: number };

export interface Stats {
  by: Grouping;
  /** The most used first. By version, the one that came last is first. */
  rows: Row[];
  /** How many rows were left out for the limit. */
  more_rows: number;
  /** Of the runs that match, whatever the grouping. */
  total: Figures;
}

/** How B stands to A. Null where chance could explain the difference. */
export type Shift = "higher" | "lower" | null;

/** Each shift in words, as what B does. */
export const SHIFT_PHRASES = {
  higher: { errors: "fails more often", duration: "is slower", cost: "costs more" },
  lower: { errors: "fails less often", duration: "is faster", cost: "costs less" },
} as const;

export interface Pair {
  a: Figures;
  b: Figures;
  /** `cost` is for each run, and is judged only for runs. */
  shifts: { errors: Shift; duration: Shift; cost: Shift };
}

export interface Comparison {
  by: Grouping;
  /** The two whole digests. */
  versions: { a: string; b: string };
  rows: (Pair & { name: string })[];
  more_rows: number;
  total: Pair;
}
