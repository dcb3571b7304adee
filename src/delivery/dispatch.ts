import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import { MIB } from "../limits.js";
import type { Mappings } from "../model/mappings.js";
import type { ResourceAttributes } from "../otlp/request.js";
import { describe, type Destination } from "./destination.js";
import { FanOut } from "./fan-out.js";
import { GIVE_UP_MILLIS } from "./messages.js";
import { MemoryOutbox } from "./memory-outbox.js";
import type { Batch } from "./outbox.js";
import type { ConversionProcessor } from "./processing/conversion-processor.js";
import type { LeftOut } from "./processing/settings.js";
import type { DeliveryEvent, Sender } from "./sender.js";
import { openTransport, type Transport } from "./transport.js";

const MAX_QUEUED_BYTES = 8 * MIB;

interface Target {
  /** Where it leads, for messages. */
  label: string;
  transport: Transport;
  processor?: ConversionProcessor | undefined;
}

export function openTargets(
  destinations: Destination[],
  resource: ResourceAttributes,
  mappings: Mappings = BUILT_IN_MAPPINGS,
): Promise<Target[]> {
  return Promise.all(
    destinations.map(async (each) => ({
      label: describe(each),
      transport: await openTransport(each, resource),
      processor:
        each.processing &&
        new (await import("./processing/conversion-processor.js")).ConversionProcessor(each.processing, mappings),
    })),
  );
}

export interface Delivered {
  label: string;
  bytes: number;
  /** Refused, rejected, or left when it was given up on. */
  undelivered: number;
  gaveUp: boolean;
  leftOut?: LeftOut | undefined;
}

interface Route extends Target {
  outbox: MemoryOutbox;
  sender: Sender;
  /** Spans that came after it was given up on. */
  unsent: number;
  gaveUp: boolean;
}

/** Delivers a conversion's spans to its targets. The slowest sets the pace, until it has been given up on. */
export class Dispatch {
  readonly #routes: Route[];
  readonly #fanOut = new FanOut();
  readonly #giveUpMillis: number;
  readonly #queued: Batch[] = [];
  #queuedBytes = 0;
  #failure: { error: unknown } | undefined;

  constructor(
    targets: Target[],
    report: (event: DeliveryEvent, label: string) => void,
    giveUpMillis: number = GIVE_UP_MILLIS,
  ) {
    this.#giveUpMillis = giveUpMillis;
    this.#routes = targets.map((target) => {
      const outbox = new MemoryOutbox();
      const sender = this.#fanOut.addSender(
        outbox,
        target.transport,
        (event) => report(event, target.label),
        (error) => (this.#failure = { error }),
      );
      return { ...target, outbox, sender, unsent: 0, gaveUp: false };
    });
  }

  /** Spans reach the outboxes once they fill a request. It waits while an outbox is full. */
  async add(batch: Batch): Promise<void> {
    this.#queued.push(batch);
    if ((this.#queuedBytes += batch.block.length) < MIB) return;
    this.#release();
    await this.#until(({ outbox }) => outbox.bytes < MAX_QUEUED_BYTES);
  }

  async finish(): Promise<Delivered[]> {
    this.#release();
    for (const route of this.#routes) if (route.processor) this.#give(route, route.processor.finish());
    this.#fanOut.wake();
    await this.#until(({ sender }) => sender.isIdle);
    await this.close();
    return this.#routes.map(({ label, transport, unsent, outbox, gaveUp, processor }) => ({
      label,
      bytes: transport.sentBytes,
      undelivered: unsent + outbox.count + outbox.refused,
      gaveUp,
      ...(processor && { leftOut: processor.leftOut }),
    }));
  }

  close(): Promise<void> {
    return this.#fanOut.stop();
  }

  #release(): void {
    for (const batch of this.#queued.splice(0)) {
      for (const route of this.#routes) this.#give(route, route.processor?.add(batch) ?? batch);
    }
    this.#queuedBytes = 0;
    this.#fanOut.wake();
  }

  #give(route: Route, batch: Batch): void {
    if (route.gaveUp) route.unsent += batch.count;
    else route.outbox.add(batch);
  }

  async #until(isReady: (route: Route) => boolean): Promise<void> {
    for (;;) {
      if (this.#failure) throw this.#failure.error;
      const waiting = this.#routes.filter((route) => !route.gaveUp && !isReady(route));
      if (!waiting.length) return;
      const route = waiting.reduce((a, b) => (a.sender.progressAt < b.sender.progressAt ? a : b));
      const left = route.sender.progressAt + this.#giveUpMillis - performance.now();
      if (left > 0) await this.#fanOut.changed.wait(left);
      else {
        route.gaveUp = true;
        await route.sender.stop();
      }
    }
  }
}
