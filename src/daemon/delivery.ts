import type { StoredResources } from "../otlp/request.js";
import type { WatchSettings } from "./settings.js";
import { describe, type Destination, takesLogs, wordedFor } from "../delivery/destination.js";
import { FanOut } from "../delivery/fan-out.js";
import { messageOf } from "../delivery/messages.js";
import { type LeftOut, nothingLeftOut } from "../delivery/processing/settings.js";
import type { DeliveryEvent, Sender } from "../delivery/sender.js";
import { openTransport } from "../delivery/transport.js";
import { remedy } from "../remedy.js";
import { processingSetupOf } from "../store/processing-setup.js";
import type { QueueState } from "../store/queues.js";
import { runsElsewhere } from "../store/sent-ranges.js";
import type { Store } from "../store/store.js";
import { StoredOutbox } from "../store/stored-outbox.js";
import { counted } from "../text.js";
import type { Health } from "./health.js";

interface Route {
  destination: Destination;
  sender: Sender;
}

/** Processing changes only with a restart. */
const addressOf = (destination: Destination): string => JSON.stringify({ ...destination, processing: undefined });

/** Delivers the store's queues to the daemon's destinations, and records in `Health` how that goes. */
export class Delivery extends FanOut {
  readonly #routes = new Map<string, Route>();
  /** Set it before `start`. */
  storedResources: StoredResources | undefined;
  readonly #store: Store;
  readonly #health: Health;
  readonly #mappings: () => WatchSettings["mappings"];
  #isStopped = false;

  constructor(store: Store, health: Health, mappings: () => WatchSettings["mappings"]) {
    super();
    this.#mappings = mappings;
    this.#store = store;
    this.#health = health;
  }

  /** Whether a destination fails, or has refused spans. */
  get isInTrouble(): boolean {
    const hasRefused = ({ name, parked_spans: parked, deferred_spans: deferred }: QueueState): boolean =>
      this.#routes.has(name) && parked + deferred > 0;
    return this.isRetrying || this.#store.queues.states().some(hasRefused);
  }

  /** Parked spans get another chance at each start. */
  async start(
    { destinations, resource, isReplay, once, flushIntervalMillis }: WatchSettings,
    onFailure: (error: unknown) => void,
  ): Promise<void> {
    const requeued = isReplay ? 0 : this.#store.queues.requeueParked();
    if (requeued)
      this.#health.log.write("info", "parked_requeued", `sending ${counted(requeued, "parked span")} again`, {
        spans: requeued,
      });
    for (const destination of destinations) {
      const { name } = destination;
      this.#health.delivery.set(name, {
        sent_spans: 0,
        rejected_spans: 0,
        retries: 0,
        last_sent_at: null,
        ...nothingLeftOut(),
      });
      const transport = await openTransport(destination, resource, destinations.length === 1, this.storedResources);
      const outbox = await this.#outboxOf(name);
      const sender = this.addSender(outbox, transport, (event) => this.#report(name, event), onFailure);
      sender.flushIntervalMillis = once ? 0 : flushIntervalMillis;
      this.#routes.set(name, { destination, sender });
      if (!isReplay) this.#mentionRunsElsewhere(destination);
    }
  }

  /** Takes up new URLs and credentials, and sends what was parked under the old ones again. */
  async update({ destinations, resource }: WatchSettings): Promise<void> {
    for (const destination of destinations) {
      const route = this.#routes.get(destination.name);
      if (!route || addressOf(route.destination) === addressOf(destination)) continue;
      const transport = await openTransport(destination, resource, destinations.length === 1, this.storedResources);
      if (this.#isStopped) return transport.close();
      route.sender.use(transport);
      this.#store.queues.retarget(destination);
      this.#store.queues.requeueParked(destination.name);
      route.destination = destination;
      this.#health.log.write("info", "destination_changed", `the settings of ${destination.name} have changed`, {
        destination: destination.name,
      });
      route.sender.wake();
      this.#mentionRunsElsewhere(destination);
    }
  }

  override stop(): Promise<void> {
    this.#isStopped = true;
    return super.stop();
  }

  async #outboxOf(name: string): Promise<StoredOutbox> {
    const setup = processingSetupOf(this.#store.db, name);
    if (!setup) return new StoredOutbox(this.#store, name);
    const { ProcessedOutbox } = await import("../store/processed-outbox.js");
    return new ProcessedOutbox(this.#store, name, setup, {
      mappings: this.#mappings,
      onStep: (leftOut) => {
        const counters = this.#health.delivery.get(name)!;
        for (const key of Object.keys(leftOut) as (keyof LeftOut)[]) counters[key] += leftOut[key];
        // Spans that are left out make room, and are progress, as those that are sent.
        const sender = this.#routes.get(name)?.sender;
        if (sender) sender.progressAt = performance.now();
      },
    });
  }

  /** A name keeps its place when its URL changes, so the new URL is not sent what the old one had. */
  #mentionRunsElsewhere(destination: Destination): void {
    const { name } = destination;
    const elsewhere = !takesLogs(destination) && runsElsewhere(this.#store.db, name, Date.now());
    if (!elsewhere) return;
    const since = new Date(Math.floor(elsewhere.since)).toISOString();
    const command = remedy(
      this.#store.folder,
      "replay",
      "--resend",
      ...(processingSetupOf(this.#store.db, name) ? [] : ["--missing"]),
      "--destination",
      name,
      "--since",
      since,
    );
    const message = `${counted(elsewhere.runs, "retained trace")} went to ${elsewhere.target} before, and not to ${describe(destination)}. To send them there too, run ${command}`;
    this.#health.log.write("warn", "runs_sent_elsewhere", message, { destination: name, runs: elsewhere.runs });
  }

  #report(name: string, event: DeliveryEvent): void {
    const health = this.#health;
    const counters = health.delivery.get(name)!;
    const route = this.#routes.get(name)!;
    const target = describe(route.destination);
    const subject = `destination ${name}`;
    const message = wordedFor(name, messageOf(event, target) ?? "");
    const fields = { destination: name };
    switch (event.kind) {
      case "sent":
        counters.sent_spans += event.spans;
        counters.last_sent_at = new Date().toISOString();
        return health.clear(subject, `delivery to ${target} works again`);
      case "retrying":
        counters.retries++;
        health.problems.set(subject, {
          code: "DeliveryFailing",
          message: `cannot deliver to ${target}: ${event.reason}. ${wordedFor(name, "Spans")} are kept, and tried again without end`,
        });
        return health.log.write("warn", "delivery_retrying", message, fields);
      case "rejected":
        counters.rejected_spans += event.spans;
        return health.log.write("warn", "spans_rejected", message, { ...fields, spans: event.spans });
      case "deferred":
        counters.retries++;
        health.clear(subject);
        return health.log.write("warn", "spans_deferred", message, { ...fields, spans: event.spans });
      case "parked":
        health.clear(subject);
        return health.log.write(
          "error",
          "spans_parked",
          `${message}. They are parked: ${remedy(this.#store.folder, "replay", "--parked")} sends them again`,
          { ...fields, spans: event.spans },
        );
      case "old":
        // A file hides no span for its age.
        if (route.destination.kind === "file") return;
        return health.log.write("warn", "spans_old", message, { ...fields, spans: event.spans });
    }
  }
}
