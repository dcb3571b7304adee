import type { Instrument } from "./instruments.js";
import type { Labels, Point, Totals } from "./meter.js";

interface Sample {
  metricName: string;
  labels: Labels;
  value: number;
}

/** A metric in the form that prom-client takes from another process. */
interface Family {
  name: string;
  help: string;
  type: "histogram" | "counter";
  aggregator: "first";
  values: Sample[];
}

const underscored = (name: string): string => name.replaceAll(".", "_");

function samplesOf(name: string, { bounds }: Instrument, { labels: dotted, count, sum, buckets }: Point): Sample[] {
  const labels = Object.fromEntries(Object.entries(dotted).map(([key, value]) => [underscored(key), value]));
  if (!bounds) return [{ metricName: name, labels, value: sum }];
  let upToHere = 0;
  return [
    ...buckets.map((inBucket, index) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: String(bounds[index] ?? "+Inf") },
      value: (upToHere += inBucket),
    })),
    { metricName: `${name}_sum`, labels, value: sum },
    { metricName: `${name}_count`, labels, value: count },
  ];
}

/** Names are those that Prometheus gives the same metrics when they come over OTLP, so one query serves both. */
export function familiesOf(totals: Totals): Family[] {
  return [...totals].map(([instrument, points]) => {
    const name = `${underscored(instrument.name)}_${instrument.bounds ? "seconds" : "total"}`;
    return {
      name,
      help: instrument.description,
      type: instrument.bounds ? "histogram" : "counter",
      aggregator: "first",
      values: [...points.values()].flatMap((point) => samplesOf(name, instrument, point)),
    };
  });
}
