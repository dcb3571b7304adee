// The measurements of a project with a resource of its own are labelled with its service. A page shows the label, and a
// push turns it into a resource.
import type { MetricData } from "@opentelemetry/sdk-metrics";
import type { MeasurementSink } from "../../analysis/instruments.js";
import type { ResourceAttributes } from "../../otlp/request.js";
import type { WatchSettings } from "../settings.js";

const SERVICE = "service.name";

export const labelledBy = (sink: MeasurementSink, resource: ResourceAttributes | undefined): MeasurementSink =>
  resource
    ? {
        record: (instrument, value, labels) =>
          sink.record(instrument, value, { ...labels, [SERVICE]: resource[SERVICE]! }),
      }
    : sink;

/** Projects that share a service have one resource for their metrics, with the attributes that they agree on. */
function resourceOf(service: string, { projects, resource }: WatchSettings): ResourceAttributes {
  const sharing = projects.map((project) => project.resource).filter((each) => each[SERVICE] === service);
  const agreed = Object.entries(sharing[0] ?? resource).filter(([key, value]) =>
    sharing.every((each) => each[key] === value),
  );
  return { ...Object.fromEntries(agreed), [SERVICE]: service };
}

export function byService(
  metrics: MetricData[],
  settings: WatchSettings,
): { resource: ResourceAttributes; metrics: MetricData[] }[] {
  const general = settings.resource[SERVICE];
  const services = new Set(
    metrics.flatMap(({ dataPoints }) => dataPoints.map(({ attributes }) => attributes[SERVICE])),
  );
  return [...services].map((service) => ({
    resource: service === undefined ? settings.resource : resourceOf(String(service), settings),
    metrics: metrics.flatMap((metric) => {
      const dataPoints = metric.dataPoints.flatMap((point) => {
        const { [SERVICE]: own, ...attributes } = point.attributes;
        // Under the general service's name, the label is what tells these series from the general ones.
        return own === service ? [own === general ? point : { ...point, attributes }] : [];
      });
      return dataPoints.length ? [{ ...metric, dataPoints } as MetricData] : [];
    }),
  }));
}

/** Protobuf messages are merged by joining them. */
export function joinRequests(requests: Uint8Array[], isJson: boolean): Buffer {
  if (!isJson || requests.length === 1) return Buffer.concat(requests);
  const parsed = requests.map((each) => JSON.parse(Buffer.from(each).toString()) as { resourceMetrics: unknown[] });
  return Buffer.from(JSON.stringify({ resourceMetrics: parsed.flatMap(({ resourceMetrics }) => resourceMetrics) }));
}
