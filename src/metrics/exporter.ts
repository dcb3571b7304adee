import { randomUUID } from "node:crypto";
import type { WatchSettings } from "../config/settings.js";
import { type Answer, type Client, describe } from "../delivery/destination.js";
import { openClient } from "../delivery/transport.js";
import { causeOf } from "../errors.js";
import type { Log } from "../log.js";
import { Waiter } from "../waiter.js";
import { difference, type Meter, type Totals } from "./meter.js";
import { metricsRequest } from "./otlp-request.js";

/** The last export comes after the drain, and must not run into a supervisor's SIGKILL. */
const LAST_EXPORT_MILLIS = 3000;

/** Sends the totals at an interval and at the end. Nothing is retried: the next export holds what a failed one held. */
export class MetricsExporter {
  readonly #meter: Meter;
  readonly #settings: () => WatchSettings;
  readonly #log: Log;
  /** Totals from two sidecars of one service must not look like one series. */
  readonly #instanceId = randomUUID();
  readonly #nap = new Waiter();
  readonly #ended: Promise<void>;
  #accepted: { totals: Totals; at: number };
  #client: Client | undefined;
  #phase: "running" | "closing" | "closed" = "running";
  #isFailing = false;

  /** `settings` is asked before each export, since a reload can change the credentials. It must have `metrics`. */
  constructor(meter: Meter, settings: () => WatchSettings, log: Log) {
    this.#meter = meter;
    this.#settings = settings;
    this.#log = log;
    this.#accepted = { totals: new Map(), at: meter.startedAt };
    this.#ended = this.#run();
  }

  async close(): Promise<void> {
    this.#phase = "closing";
    this.#nap.wake();
    const deadline = new Waiter();
    await Promise.race([this.#ended, deadline.wait(LAST_EXPORT_MILLIS)]);
    deadline.wake();
    this.#phase = "closed";
    this.#client?.close();
  }

  async #run(): Promise<void> {
    for (let isLast = false; !isLast && this.#phase !== "closed";) {
      if (this.#phase === "running") await this.#nap.wait(this.#settings().metrics!.intervalMillis);
      isLast = this.#phase !== "running";
      await this.#export();
    }
  }

  async #export(): Promise<void> {
    const { metrics, resource } = this.#settings();
    const { destination, isDelta } = metrics!;
    const now = { totals: this.#meter.snapshot(), at: Date.now() };
    const totals = isDelta ? difference(now.totals, this.#accepted.totals) : now.totals;
    if (!totals.size) return;
    const request = metricsRequest(
      totals,
      { from: isDelta ? this.#accepted.at : this.#meter.startedAt, to: now.at, isDelta },
      { "service.instance.id": this.#instanceId, ...resource },
      destination.protocol === "http/json" ? "json" : "protobuf",
    );
    let answer: Answer;
    try {
      this.#client = await openClient(destination, "metrics");
      answer = await this.#client.post([request]);
    } catch (error) {
      answer = { kind: "refused", reason: causeOf(error) };
    }
    this.#client?.close();
    if (answer.kind === "accepted") this.#accepted = now;
    this.#report(answer, describe(destination));
  }

  /** Trouble is logged when it begins, not while it lasts. */
  #report(answer: Answer, where: string): void {
    const isFailing = answer.kind !== "accepted" || answer.rejected > 0;
    if (isFailing === this.#isFailing) return;
    this.#isFailing = isFailing;
    if (!isFailing) return this.#log.write("info", "recovered", `${where} takes metrics again`);
    const what = answer.kind === "accepted" ? `rejected ${answer.rejected} of the metric points` : "took no metrics";
    this.#log.write("warn", "metrics_failed", `${where} ${what}${answer.reason && `: ${answer.reason}`}`);
  }
}
