// The filters of a search. `matches` judges one run, and selection.ts judges a table of them alike.
import { FAILED } from "../model/figures.js";
import { labelOf, namesIn, type Run, statusWordsOf } from "./run.js";

export interface RunFilter {
  /** Bounds on the run's start, both included. */
  since?: number | undefined;
  until?: number | undefined;
  entry?: string | undefined;
  agent?: string | undefined;
  tool?: string | undefined;
  model?: string | undefined;
  /** A digest, or its start. */
  version?: string | undefined;
  status?: string | undefined;
  /** An agent, a tool or a model with a call in error, whatever became of the run. */
  failedCall?: string | undefined;
  /** Without a currency, a run's cost is its largest amount. With one, only runs with a cost in it match. */
  currency?: string | undefined;
  minMicros?: number | undefined;
  maxMicros?: number | undefined;
  minDuration?: number | undefined;
  maxDuration?: number | undefined;
}

export const NAME_FILTERS = ["entry", "agent", "tool", "model", "version", "status"] as const;
export type NameFilter = (typeof NAME_FILTERS)[number];

const bare = (digest: string): string => digest.replace(/^sha256:(?=.)/, "");

/** Letter case does not count. */
export function isNamed(kind: NameFilter, wanted: string, name: string): boolean {
  const [given, own] = [wanted.toLowerCase(), name.toLowerCase()];
  return kind === "version" ? bare(own).startsWith(bare(given)) : own === given;
}

export const isWithin = (value: number, least: number = -Infinity, most: number = Infinity): boolean =>
  value >= least && value <= most;

/** A run whose cost is not known has this, which is below every bound. */
export const NO_COST = -1;

export const filtersCost = ({ currency, minMicros, maxMicros }: RunFilter): boolean =>
  (currency ?? minMicros ?? maxMicros) !== undefined;

function namesOf(run: Run, kind: NameFilter): string[] {
  if (kind === "status") return statusWordsOf(run);
  return kind === "entry" || kind === "version" ? [labelOf(run, kind)] : namesIn(run, kind);
}

const hasFailedCall = ({ segments }: Run, wanted: string): boolean =>
  segments.some(({ calls }) =>
    calls.some(([kind, name, timings]) => isNamed(kind, wanted, name) && timings.some((timing) => timing & FAILED)),
  );

export function matches(run: Run, filter: RunFilter): boolean {
  const { currency, failedCall } = filter;
  const micros = currency ? (run.micros[currency] ?? NO_COST) : Math.max(NO_COST, ...Object.values(run.micros));
  return (
    isWithin(run.start, filter.since, filter.until) &&
    isWithin(run.duration, filter.minDuration, filter.maxDuration) &&
    (!filtersCost(filter) || isWithin(micros, filter.minMicros ?? 0, filter.maxMicros)) &&
    (!failedCall || hasFailedCall(run, failedCall)) &&
    NAME_FILTERS.every((kind) => !filter[kind] || namesOf(run, kind).some((name) => isNamed(kind, filter[kind]!, name)))
  );
}
