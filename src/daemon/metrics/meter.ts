import { createRequire } from "node:module";
import type { Attributes, Meter as SdkMeter } from "@opentelemetry/api";
import type { MetricData, MetricReader } from "@opentelemetry/sdk-metrics";
import type { Instrument, Labels, MeasurementSink } from "../../analysis/instruments.js";

export const MAX_SERIES = 500;
const OVERFLOW: Attributes = { "otel.metric.overflow": true };

interface Stream {
  record(value: number, attributes: Attributes): void;
  /** The label sets that have a series. The SDK's own limit starts afresh at each collection, so it bounds no total. */
  series: Set<string>;
}

/** The SDK is loaded at the first measurement, which keeps it out of start-up and out of a backlog. */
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

function recorderOf(meter: SdkMeter, { name, unit, description, bounds, isGauge }: Instrument): Stream["record"] {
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

  constructor(isDelta: boolean, commonLabels: Labels) {
    this.isDelta = isDelta;
    this.#commonLabels = commonLabels;
  }

  /** Once an instrument has `MAX_SERIES` sets of labels, all further sets share one series. */
  record(instrument: Instrument, value: number, labels: Labels): void {
    this.#sdk ??= startSdk(this.isDelta);
    if (!this.#streams.has(instrument))
      this.#streams.set(instrument, { record: recorderOf(this.#sdk.meter, instrument), series: new Set() });
    const { record, series } = this.#streams.get(instrument)!;
    const key = JSON.stringify(labels);
    if (series.size < MAX_SERIES) series.add(key);
    record(value, { ...(series.has(key) ? labels : OVERFLOW), ...this.#commonLabels });
  }

  /** The totals, or what was added since the last collection. */
  async collect(): Promise<MetricData[]> {
    return (await this.#sdk?.reader.collect())?.resourceMetrics.scopeMetrics[0]?.metrics ?? [];
  }
}
