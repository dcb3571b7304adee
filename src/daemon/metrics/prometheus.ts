import type { DataPoint, Histogram, MetricData } from "@opentelemetry/sdk-metrics";
import type { Labels } from "../../analysis/instruments.js";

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

function samplesOf(name: string, { attributes, value }: DataPoint<number | Histogram>): Sample[] {
  const labels = Object.fromEntries(Object.entries(attributes).map(([key, text]) => [underscored(key), String(text)]));
  if (typeof value === "number") return [{ metricName: name, labels, value }];
  const { boundaries, counts } = value.buckets;
  let upToHere = 0;
  return [
    ...counts.map((inBucket, index) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: String(boundaries[index] ?? "+Inf") },
      value: (upToHere += inBucket),
    })),
    { metricName: `${name}_sum`, labels, value: value.sum! },
    { metricName: `${name}_count`, labels, value: value.count },
  ];
}

/** Names are those that Prometheus gives the same metrics when they come over OTLP, so one query serves both. */
export function familiesOf(metrics: MetricData[]): Family[] {
  return metrics.map((metric) => {
    const isCounter = "isMonotonic" in metric;
    const name = `${underscored(metric.descriptor.name)}_${isCounter ? "total" : "seconds"}`;
    return {
      name,
      help: metric.descriptor.description,
      type: isCounter ? "counter" : "histogram",
      aggregator: "first",
      values: metric.dataPoints.flatMap((point) => samplesOf(name, point as DataPoint<number | Histogram>)),
    };
  });
}
