import { createRequire } from "node:module";
import type { Attributes, Meter as SdkMeter } from "@opentelemetry/api";
import type { MetricData, MetricReader } from "@opentelemetry/sdk-metrics";
import type { Instrument, Labels, MeasurementSink } from "../../analysis/instruments.js";

export const MAX_SERIES = 500;
const OVERFLOW: Attributes = { "otel.metric.overflow": true };

/** Measurements wait for a collection, up to so many: the SDK takes them several times faster all at once. */
const MAX_WAITING = 20_000;

type Recorder = (value: number, attributes: Attributes) => void;

interface Stream {
  record?: Recorder;
  /** By the JSON of their labels. The SDK's own limit starts afresh at each collection, so it bounds no total. */
  series: Map<string, { labels: Attributes; waiting: number[] }>;
}

/** The SDK is loaded when it is first needed, which keeps it out of start-up and out of a backlog. */
function startSdk(isDelta: boolean): { meter: SdkMeter; reader: MetricReader } {
  const sdk = createRequire(import.meta.url)(
    "@opentelemetry/sdk-metrics",
  ) as typeof import("@opentelemetry/sdk-metrics");
  class PullReader extends sdk.MetricReader {
    protected async onForceFlush(): Promise<void> {}
    protected async onShutdown(): Promise<void> {}
  }
  const { DELTA, CUMULATIVE } = sdk.AggregationTemporality;
  const reader = new PullReader({ aggregationTemporalitySelector: () => (isDelta ? DELTA : CUMULATIVE) });
  return { meter: new sdk.MeterProvider({ readers: [reader] }).getMeter("touba-otel"), reader };
}

function recorderOf(meter: SdkMeter, { name, unit, description, bounds, isGauge }: Instrument): Recorder {
  const options = { unit, description, advice: bounds ? { explicitBucketBoundaries: bounds } : {} };
  if (bounds || isGauge) {
    const instrument = bounds ? meter.createHistogram(name, options) : meter.createGauge(name, options);
    return instrument.record.bind(instrument);
  }
  const counter = meter.createCounter(name, options);
  return counter.add.bind(counter);
}

/**
 * Adds up measurements for one reader, with OpenTelemetry's SDK. Readers do not share a provider, because the SDK would
 * hoard every collection for a page that nobody scrapes.
 */
export class Meter implements MeasurementSink {
  readonly isDelta: boolean;
  readonly #commonLabels: Labels;
  readonly #streams = new Map<Instrument, Stream>();
  #sdk: ReturnType<typeof startSdk> | undefined;
  #waiting = 0;

  constructor(isDelta: boolean, commonLabels: Labels) {
    this.isDelta = isDelta;
    this.#commonLabels = commonLabels;
  }

  /** Once an instrument has `MAX_SERIES` sets of labels, all further sets share one series. */
  record(instrument: Instrument, value: number, labels: Labels, key: string = JSON.stringify(labels)): void {
    if (!this.#streams.has(instrument)) this.#streams.set(instrument, { series: new Map() });
    const { series } = this.#streams.get(instrument)!;
    if (!series.has(key) && series.size >= MAX_SERIES) key = "";
    if (!series.has(key))
      series.set(key, { labels: { ...(key ? labels : OVERFLOW), ...this.#commonLabels }, waiting: [] });
    series.get(key)!.waiting.push(value);
    if (++this.#waiting >= MAX_WAITING) this.#handOver();
  }

  /** The totals, or what was added since the last collection. */
  async collect(): Promise<MetricData[]> {
    if (this.#waiting) this.#handOver();
    return (await this.#sdk?.reader.collect())?.resourceMetrics.scopeMetrics[0]?.metrics ?? [];
  }

  #handOver(): void {
    const { meter } = (this.#sdk ??= startSdk(this.isDelta));
    for (const [instrument, stream] of this.#streams) {
      const record = (stream.record ??= recorderOf(meter, instrument));
      for (const { labels, waiting } of stream.series.values())
        for (const value of waiting.splice(0)) record(value, labels);
    }
    this.#waiting = 0;
  }
}
