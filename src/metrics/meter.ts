import type { Instrument } from "./instruments.js";

export type Labels = Record<string, string>;

export interface Point {
  labels: Labels;
  count: number;
  sum: number;
  /** One count for each bound, and a last for what is above them all. Empty for a counter. */
  buckets: number[];
}

/** Each instrument's points, by a key that stands for their labels. */
export type Totals = Map<Instrument, Map<string, Point>>;

export const MAX_SERIES = 500;
const OVERFLOW: Labels = { "otel.metric.overflow": "true" };

/** Adds up measurements. Once an instrument has `MAX_SERIES` sets of labels, all further sets share one point. */
export class Meter {
  readonly startedAt = Date.now();
  readonly totals: Totals = new Map();

  record(instrument: Instrument, value: number, given: Labels): void {
    const { bounds } = instrument;
    const points = this.totals.get(instrument) ?? this.totals.set(instrument, new Map()).get(instrument)!;
    const labels = points.size < MAX_SERIES || points.has(JSON.stringify(given)) ? given : OVERFLOW;
    const key = JSON.stringify(labels);
    const before = points.get(key) ?? { count: 0, sum: 0, buckets: bounds ? [0, ...bounds].fill(0) : [] };
    // A point is replaced and never changed, so a copy of the maps is a snapshot.
    points.set(key, {
      labels,
      count: before.count + 1,
      sum: before.sum + value,
      buckets: bounds ? addOne(before.buckets, bounds.filter((bound) => bound < value).length) : [],
    });
  }

  snapshot(): Totals {
    return new Map([...this.totals].map(([instrument, points]) => [instrument, new Map(points)]));
  }
}

const meters = new WeakMap<object, Meter>();

/** One process can hold several daemons, and each has a meter of its own. */
export const meterOf = (owner: object): Meter => meters.get(owner) ?? meters.set(owner, new Meter()).get(owner)!;

const addOne = (buckets: number[], index: number): number[] => buckets.with(index, buckets[index]! + 1);

/** What was added between two snapshots. What did not change is left out. */
export function difference(later: Totals, earlier: Totals): Totals {
  const added: Totals = new Map();
  for (const [instrument, points] of later) {
    const changed = new Map<string, Point>();
    for (const [key, point] of points) {
      const before = earlier.get(instrument)?.get(key);
      if (point === before) continue;
      changed.set(key, {
        labels: point.labels,
        count: point.count - (before?.count ?? 0),
        sum: point.sum - (before?.sum ?? 0),
        buckets: point.buckets.map((count, index) => count - (before?.buckets[index] ?? 0)),
      });
    }
    if (changed.size) added.set(instrument, changed);
  }
  return added;
}
