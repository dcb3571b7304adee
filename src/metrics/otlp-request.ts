// An ExportMetricsServiceRequest, built in its JSON form and written as protobuf from that.
import { PbfWriter } from "pbf";
import { type ResourceAttributes, SCOPE } from "../otlp/request.js";
import type { Labels, Totals } from "./meter.js";

interface Period {
  from: number;
  to: number;
  isDelta: boolean;
}

type Message = Record<string, unknown>;
type FieldWriter = (out: PbfWriter, value: never) => void;

const TEMPORALITY = { delta: 1, cumulative: 2 };

const pairsOf = (labels: Labels): Message[] =>
  Object.entries(labels).map(([key, stringValue]) => ({ key, value: { stringValue } }));

function requestOf(totals: Totals, { from, to, isDelta }: Period, resource: ResourceAttributes): Message {
  const aggregationTemporality = isDelta ? TEMPORALITY.delta : TEMPORALITY.cumulative;
  const metrics = [...totals].map(([{ name, description, unit, bounds }, points]) => {
    const dataPoints = [...points.values()].map(({ labels, count, sum, buckets }) => ({
      attributes: pairsOf(labels),
      startTimeUnixNano: `${from}000000`,
      timeUnixNano: `${to}000000`,
      ...(bounds
        ? { count: String(count), sum, bucketCounts: buckets.map(String), explicitBounds: bounds }
        : { asDouble: sum }),
    }));
    const data = { dataPoints, aggregationTemporality };
    return { name, description, unit, ...(bounds ? { histogram: data } : { sum: { ...data, isMonotonic: true } }) };
  });
  const scope = { name: SCOPE.name, version: SCOPE.version };
  return { resourceMetrics: [{ resource: { attributes: pairsOf(resource) }, scopeMetrics: [{ scope, metrics }] }] };
}

const text =
  (field: number): FieldWriter =>
  (out, value: string) =>
    out.writeStringField(field, value);

const varint =
  (field: number): FieldWriter =>
  (out, value: number | boolean) =>
    out.writeVarintField(field, Number(value));

const double =
  (field: number): FieldWriter =>
  (out, value: number) =>
    out.writeDoubleField(field, value);

/** Nanoseconds do not fit a number. */
const fixed64 =
  (field: number): FieldWriter =>
  (out, value: string) => {
    out.writeFixed64Field(field, 0);
    new DataView(out.buf.buffer, out.buf.byteOffset).setBigUint64(out.pos - 8, BigInt(value), true);
  };

function writeFields(out: PbfWriter, message: Message, fields: Record<string, FieldWriter>): void {
  for (const [name, value] of Object.entries(message)) fields[name]!(out, value as never);
}

/** One message, or a list of them. */
const nested =
  (field: number, fields: Record<string, FieldWriter>): FieldWriter =>
  (out, value: Message | Message[]) => {
    for (const message of [value].flat()) out.writeMessage(field, () => writeFields(out, message, fields), message);
  };

// Field numbers are from opentelemetry-proto's metrics.proto.
const PAIR = { key: text(1), value: nested(2, { stringValue: text(1) }) };
const TIMES = { startTimeUnixNano: fixed64(2), timeUnixNano: fixed64(3) };
const METRIC = {
  name: text(1),
  description: text(2),
  unit: text(3),
  sum: nested(7, {
    dataPoints: nested(1, { ...TIMES, asDouble: double(4), attributes: nested(7, PAIR) }),
    aggregationTemporality: varint(2),
    isMonotonic: varint(3),
  }),
  histogram: nested(9, {
    dataPoints: nested(1, {
      ...TIMES,
      count: fixed64(4),
      sum: double(5),
      bucketCounts: (out, counts: string[]) => out.writePackedFixed64(6, counts.map(Number)),
      explicitBounds: (out, bounds: number[]) => out.writePackedDouble(7, bounds),
      attributes: nested(9, PAIR),
    }),
    aggregationTemporality: varint(2),
  }),
};
const REQUEST = {
  resourceMetrics: nested(1, {
    resource: nested(1, { attributes: nested(1, PAIR) }),
    scopeMetrics: nested(2, { scope: nested(1, { name: text(1), version: text(2) }), metrics: nested(2, METRIC) }),
  }),
};

export function metricsRequest(
  totals: Totals,
  period: Period,
  resource: ResourceAttributes,
  encoding: "json" | "protobuf",
): Buffer {
  const request = requestOf(totals, period, resource);
  if (encoding === "json") return Buffer.from(JSON.stringify(request));
  const out = new PbfWriter();
  writeFields(out, request, REQUEST);
  return Buffer.from(out.finish());
}
