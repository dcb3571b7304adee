// A daemon's GenAI metrics. They have two readers, the page and the OTLP export, each with totals of its own.
// Every series starts at zero with the process and is never continued by another, which is what lets a query be exact.
import { randomBytes } from "node:crypto";
import type { MetricData } from "@opentelemetry/sdk-metrics";
import type { Daemon } from "../daemon.js";
import { withholdsSpans } from "../../query/problems.js";
import type { MetricsExporter } from "./exporter.js";
import { EXIT_PROBLEMS, type Instrument, type Labels, type MeasurementSink } from "../../analysis/instruments.js";
import { observerOf } from "../../analysis/measure.js";
import { type WaitingRuns, waitingRuns } from "../../store/waits.js";
import { MAX_SERIES, Meter } from "./meter.js";
import type { Feed } from "./push.js";
import { labelledBy } from "./services.js";
import { Unreported } from "./unreported.js";

/** Long enough for a caller whose clock differs. */
const LIVE_MILLIS = 5 * 60_000;
/** How far back spans count that ended during a stop, or before a one-shot push. */
const CATCH_UP_MILLIS = 86_400_000;
const SINCE_KEY = "metrics.since";

export class Metrics implements MeasurementSink {
  readonly #daemon: Daemon;
  readonly #startedAt = Date.now();
  readonly #feeds: Feed[] = [];
  readonly #page: Feed | undefined;
  readonly #push: Feed | undefined;
  #exporter: MetricsExporter | undefined;
  /** Since when this state's metrics have had a reader. What ended before is history. */
  #since: number | undefined;

  constructor(daemon: Daemon) {
    const { listen, metrics, resource } = daemon.settings;
    const start = { "touba.start.id": randomBytes(4).toString("hex") };
    this.#daemon = daemon;
    this.#since = daemon.store.db.meta<number>(SINCE_KEY);
    this.#page = listen && this.#feed("page", new Meter(false, start));
    // Deltas have no totals to mix up, and the default instance id is new at each start already.
    const isLabelled = !metrics?.isDelta && "service.instance.id" in resource;
    this.#push = metrics && this.#feed("push", new Meter(metrics.isDelta, isLabelled ? start : {}));
  }

  /** When pushed points were last lost, or 0. */
  get lostAt(): number {
    return this.#exporter?.push.lostAt ?? 0;
  }

  async start(): Promise<void> {
    this.#daemon.observer = (run, resource) => observerOf(labelledBy(this, resource), (end) => this.#isLive(end), run);
    if (!this.#push) return;
    this.#noteReader(this.#push);
    const { MetricsExporter } = await import("./exporter.js");
    this.#exporter = new MetricsExporter(this.#push, () => this.#daemon.settings, this.#daemon.health.log);
  }

  record(instrument: Instrument, value: number, labels: Labels): void {
    const labelsJson = JSON.stringify(labels);
    for (const { meter, unreported } of this.#feeds) {
      meter.record(instrument, value, labels, labelsJson);
      unreported.record(instrument, value, labelsJson);
    }
  }

  scrape(): Promise<MetricData[]> {
    const page = this.#page!;
    this.#noteReader(page);
    page.unreported.take();
    return page.meter.collect();
  }

  /** They come from the state, so they hold across restarts. */
  waitingRuns(): WaitingRuns[] {
    return waitingRuns(this.#daemon.store.db, MAX_SERIES);
  }

  async close(): Promise<void> {
    this.#daemon.observer = undefined;
    for (const { unreported } of this.#feeds) unreported.save();
    if (!this.#exporter) return;
    try {
      const { problems, destinations } = this.#daemon.status();
      const codes = problems.filter(withholdsSpans).map(({ code }) => code);
      if (destinations.some(({ configured, queued_spans }) => configured && queued_spans)) codes.push("SpansQueued");
      for (const code of codes) this.#push!.meter.record(EXIT_PROBLEMS, 1, { code });
    } finally {
      await this.#exporter.close();
    }
  }

  #feed(reader: string, meter: Meter): Feed {
    const feed = { meter, unreported: new Unreported(this.#daemon.store.db, reader) };
    feed.unreported.hasReader = this.#since !== undefined;
    feed.unreported.resume(meter);
    this.#feeds.push(feed);
    return feed;
  }

  #noteReader({ unreported }: Feed): void {
    unreported.hasReader = true;
    if (this.#since !== undefined) return;
    try {
      this.#daemon.store.db.setMeta(SINCE_KEY, this.#startedAt - LIVE_MILLIS);
      this.#since = this.#startedAt - LIVE_MILLIS;
    } catch {
      // The next scrape or start tries again.
    }
  }

  #isLive(endMillis: number): boolean {
    const age = Date.now() - endMillis;
    if (age <= LIVE_MILLIS) return age >= -LIVE_MILLIS;
    const isOneShotPush = this.#push !== undefined && this.#daemon.settings.once;
    return age <= CATCH_UP_MILLIS && (isOneShotPush || endMillis >= (this.#since ?? Infinity));
  }
}
