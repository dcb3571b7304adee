// One attempt to push metrics, and what its answer means for the measurements. Totals can be sent any number of times.
// Deltas are sent again only when the backend is known not to have them.
import { randomUUID } from "node:crypto";
import { JsonMetricsSerializer, ProtobufMetricsSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import type { MetricData } from "@opentelemetry/sdk-metrics";
import type { WatchSettings } from "../settings.js";
import { type Answer, type Client, describe } from "../../delivery/destination.js";
import { openClient } from "../../delivery/transport.js";
import { causeOf } from "../../errors.js";
import type { Log } from "../../log.js";
import { SCOPE } from "../../otlp/request.js";
import { counted } from "../../text.js";
import type { Meter } from "./meter.js";
import { byService, joinRequests } from "./services.js";
import type { Measurements, Unreported } from "./unreported.js";

/** What one reader of the metrics draws on. */
export interface Feed {
  meter: Meter;
  unreported: Unreported;
}

export class MetricsPush {
  /** When points were last lost, or 0. */
  lostAt = 0;
  readonly #feed: Feed;
  readonly #log: Log;
  /** Totals from two sidecars of one service must not look like one series. */
  readonly #instanceId = randomUUID();
  /** Deltas that were not taken. Meanwhile the meter adds up the next ones. */
  #held: { measurements: Measurements | undefined; metrics: MetricData[] } | undefined;
  #isFailing = false;
  #cutShort: (() => void) | undefined;

  constructor(feed: Feed, log: Log) {
    this.#feed = feed;
    this.#log = log;
  }

  /** Sends all that is due, up to the first failure, whose answer it returns. */
  async attempt(settings: WatchSettings): Promise<Answer | undefined> {
    const { meter, unreported } = this.#feed;
    const held = this.#held;
    if (held) unreported.setAside((this.#held = undefined));
    const batch = held ?? { measurements: unreported.take(), metrics: await meter.collect() };
    if (!batch.metrics.length) return undefined;
    const answer = await this.#post(batch.metrics, settings);

    const isUntaken = answer.kind === "retry" || answer.kind === "refused";
    if (isUntaken && meter.isDelta) unreported.setAside((this.#held = batch).measurements);
    else if (isUntaken) unreported.putBack(batch.measurements);
    const dropped = meter.isDelta && !isUntaken ? batch.metrics.flatMap(({ dataPoints }) => [...dataPoints]).length : 0;
    this.#report(answer, dropped, describe(settings.metrics!.destination));
    if (answer.kind !== "accepted") return answer;
    return held && this.attempt(settings);
  }

  /** Stops waiting for the answer to the request that is under way. */
  cutShort(): void {
    this.#cutShort?.();
  }

  async #post(metrics: MetricData[], settings: WatchSettings): Promise<Answer> {
    const push = settings.metrics;
    const cut = new Promise<Answer>((resolve) => {
      this.#cutShort = () => resolve({ kind: "unanswered", reason: "no answer in time for the exit" });
    });
    let client: Client | undefined;
    try {
      const isJson = push!.destination.protocol === "http/json";
      const serializer = isJson ? JsonMetricsSerializer : ProtobufMetricsSerializer;
      const requests = byService(metrics, settings).map((own) =>
        serializer.serializeRequest({
          resource: resourceFromAttributes({ "service.instance.id": this.#instanceId, ...own.resource }),
          scopeMetrics: [{ scope: { name: SCOPE.name, version: SCOPE.version }, metrics: own.metrics }],
        })!,
      );
      client = await openClient(push!.destination, "metrics");
      return await Promise.race([client.post([joinRequests(requests, isJson)]), cut]);
    } catch (error) {
      return { kind: "refused", reason: causeOf(error) };
    } finally {
      client?.close();
    }
  }

  /** Each loss is logged. A failure that loses nothing is logged when it begins, not while it lasts. */
  #report(answer: Answer, dropped: number, where: string): void {
    const lost = answer.kind === "accepted" ? answer.rejected : dropped;
    const wasFailing = this.#isFailing;
    this.#isFailing = answer.kind !== "accepted" || lost > 0;
    if (lost) this.lostAt = Date.now();
    else if (this.#isFailing === wasFailing) return;
    if (!this.#isFailing) return this.#log.write("info", "recovered", `${where} takes metrics again`);
    const points = counted(lost, "metric point");
    const failure = lost ? `did not confirm ${points}, which a second try could count twice` : "took no metrics";
    const what = answer.kind === "accepted" || (lost && answer.kind === "invalid") ? `rejected ${points}` : failure;
    this.#log.write("warn", "metrics_failed", `${where} ${what}${answer.reason && `: ${answer.reason}`}`, { lost });
  }
}
