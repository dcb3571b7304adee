import { MIB } from "../limits.js";
import type { ResourceAttributes } from "../otlp/request.js";
import { Waiter } from "../waiter.js";
import { describe, type Destination } from "./destination.js";
import { GIVE_UP_MILLIS } from "./messages.js";
import { MemoryOutbox } from "./memory-outbox.js";
import type { Batch } from "./outbox.js";
import { type DeliveryEvent, Sender } from "./sender.js";
import { openTransport, type Transport } from "./transport.js";

const MAX_QUEUED_BYTES = 8 * MIB;

export interface Target {
  /** Where it leads, for messages. */
  label: string;
  transport: Transport;
}

export function openTargets(destinations: Destination[], resource: ResourceAttributes): Promise<Target[]> {
  return Promise.all(
    destinations.map(async (each) => ({ label: describe(each), transport: await openTransport(each, resource) })),
  );
}

export interface Delivered {
  label: string;
  bytes: number;
  /** Refused, rejected, or left when it was given up on. */
  undelivered: number;
  gaveUp: boolean;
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
  readonly #changed = new Waiter();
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
      const route: Route = {
        ...target,
        outbox,
        sender: new Sender(outbox, target.transport, (event) => report(event, target.label), this.#changed),
        unsent: 0,
        gaveUp: false,
      };
      route.sender.done.catch((error: unknown) => {
        this.#failure = { error };
        this.#changed.wake();
      });
      return route;
    });
  }

  /** Spans are let go a full request at a time. */
  async add(batch: Batch): Promise<void> {
    this.#queued.push(batch);
    if ((this.#queuedBytes += batch.block.length) < MIB) return;
    this.#release();
    await this.#until(({ outbox }) => outbox.bytes < MAX_QUEUED_BYTES);
  }

  async finish(): Promise<Delivered[]> {
    this.#release();
    await this.#until(({ sender }) => sender.isIdle);
    await this.close();
    return this.#routes.map(({ label, transport, unsent, outbox, gaveUp }) => ({
      label,
      bytes: transport.sentBytes,
      undelivered: unsent + outbox.count + outbox.refused,
      gaveUp,
    }));
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#routes.map(({ sender }) => sender.stop()));
  }

  #release(): void {
    for (const batch of this.#queued.splice(0)) {
      for (const route of this.#routes) {
        if (route.gaveUp) route.unsent += batch.count;
        else route.outbox.add(batch);
      }
    }
    this.#queuedBytes = 0;
    for (const { sender } of this.#routes) sender.wake();
  }

  async #until(isReady: (route: Route) => boolean): Promise<void> {
    for (;;) {
      if (this.#failure) throw this.#failure.error;
      const waiting = this.#routes.filter((route) => !route.gaveUp && !isReady(route));
      if (!waiting.length) return;
      const route = waiting.reduce((a, b) => (a.sender.progressAt < b.sender.progressAt ? a : b));
      const left = route.sender.progressAt + this.#giveUpMillis - performance.now();
      if (left > 0) await this.#changed.wait(left);
      else {
        route.gaveUp = true;
        await route.sender.stop();
      }
    }
  }
}
