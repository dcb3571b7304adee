import { Waiter } from "../waiter.js";
import type { Outbox } from "./outbox.js";
import { type DeliveryEvent, Sender } from "./sender.js";
import type { Transport } from "./transport.js";

/** One sender for each destination, each with its own outbox and failures, so that none holds up another. */
export class FanOut {
  /** Woken whenever a sender has moved on, or has failed for good. */
  readonly changed: Waiter = new Waiter();
  readonly #senders: Sender[] = [];
  readonly #retrying = new Set<Outbox>();

  get isIdle(): boolean {
    return this.#senders.every(({ isIdle }) => isIdle);
  }

  /** Whether the last request to some destination has to be tried again. */
  get isRetrying(): boolean {
    return this.#retrying.size > 0;
  }

  /** How long none of the destinations with something to send has made progress. */
  get stalledMillis(): number {
    const busy = this.#senders.filter(({ isIdle }) => !isIdle);
    return busy.length ? performance.now() - Math.max(...busy.map(({ progressAt }) => progressAt)) : 0;
  }

  /** Starts to empty an outbox. `onFailure` is called if the outbox or the transport fails for good. */
  addSender(
    outbox: Outbox,
    transport: Transport,
    report: (event: DeliveryEvent) => void,
    onFailure: (error: unknown) => void,
  ): Sender {
    const onEvent = (event: DeliveryEvent): void => {
      if (event.kind === "retrying") this.#retrying.add(outbox);
      else if (event.kind !== "old") this.#retrying.delete(outbox);
      report(event);
    };
    const sender = new Sender(outbox, transport, onEvent, this.changed);
    sender.done.catch((error: unknown) => {
      onFailure(error);
      this.changed.wake();
    });
    this.#senders.push(sender);
    return sender;
  }

  /** Says that spans were queued. */
  wake(): void {
    for (const sender of this.#senders) sender.wake();
  }

  /** Says that spans were queued, and sends them without waiting for the flush interval. */
  flush(): void {
    for (const sender of this.#senders) sender.flush();
  }

  /** Offers held spans now, as when another process has written to the state. */
  reoffer(): void {
    for (const sender of this.#senders) sender.reoffer();
  }

  reportOldSpans(): void {
    for (const sender of this.#senders) if (sender.isIdle) sender.reportOldSpans();
  }

  /** Cuts every wait short, but those that a backend asked for. */
  hurry(): void {
    for (const sender of this.#senders) sender.hurry();
  }

  async stop(): Promise<void> {
    await Promise.allSettled(this.#senders.map((sender) => sender.stop()));
  }
}
