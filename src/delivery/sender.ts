import { causeOf } from "../errors.js";
import { leadingSpans } from "../otlp/block.js";
import { decodeSpans } from "../otlp/decode.js";
import { Waiter } from "../waiter.js";
import type { Answer } from "./destination.js";
import type { Batch, Outbox } from "./outbox.js";
import { RequestSize } from "./request-size.js";
import type { Transport } from "./transport.js";

const FIRST_BACKOFF_MILLIS = 500;
const MAX_BACKOFF_MILLIS = 30_000;
const MAX_RETRY_AFTER_MILLIS = 3_600_000;
/** Backends search the last hour by default, and some drop older spans. */
const OLD_MILLIS = 3_600_000;

export type DeliveryEvent =
  | { kind: "sent"; spans: number }
  | { kind: "rejected"; spans: number; reason: string }
  | { kind: "parked"; spans: number; reason: string }
  | { kind: "retrying"; reason: string; inMillis: number }
  | { kind: "old"; ageMillis: number };

/** Empties one outbox, one request at a time, by the delivery rules. Only `stop` ends it. */
export class Sender {
  /** When spans were last accepted, or the queue was last empty, on the monotonic clock. */
  progressAt: number = performance.now();
  /** Nothing is queued or in flight. */
  isIdle = false;
  readonly #outbox: Outbox;
  readonly #report: (event: DeliveryEvent) => void;
  readonly #size = new RequestSize();
  readonly #work = new Waiter();
  readonly #backoff = new Waiter();
  readonly #changed: Waiter;
  readonly #done: Promise<void>;
  #transport: Transport;
  #nextTransport: Transport | undefined;
  #failures = 0;
  #notBefore = 0;
  #waitIsOrdered = false;
  #toldOfAge = false;
  #stopping = false;

  /** `changed` is woken whenever spans leave the queue or it falls idle. */
  constructor(outbox: Outbox, transport: Transport, report: (event: DeliveryEvent) => void, changed: Waiter) {
    this.#outbox = outbox;
    this.#transport = transport;
    this.#report = report;
    this.#changed = changed;
    this.#done = this.#run();
  }

  /** Rejects if the outbox fails for good. */
  get done(): Promise<void> {
    return this.#done;
  }

  /** Says that spans were queued. */
  wake(): void {
    if (this.isIdle) this.progressAt = performance.now();
    this.isIdle = false;
    this.#work.wake();
  }

  /** Cuts a backoff short, unless the backend asked for it. */
  hurry(): void {
    this.#failures = 0;
    if (!this.#waitIsOrdered) this.#notBefore = 0;
    this.#backoff.wake();
  }

  /** Takes effect after the request in flight. */
  use(transport: Transport): void {
    this.#nextTransport?.close();
    this.#nextTransport = transport;
    this.#waitIsOrdered = false;
    this.hurry();
  }

  /** The request in flight is finished and recorded first, so that it is not sent again. */
  stop(): Promise<void> {
    this.#stopping = true;
    this.#transport.interrupt();
    this.#work.wake();
    this.#backoff.wake();
    return this.#done;
  }

  async #run(): Promise<void> {
    try {
      while (!this.#stopping) {
        const batch = this.#outbox.peek(Math.min(this.#size.maxBytes, this.#transport.maxBlockBytes));
        this.isIdle = !batch;
        this.#changed.wake();
        if (batch) await this.#deliver(batch);
        else await this.#work.wait();
      }
    } finally {
      this.#transport.close();
      this.#nextTransport?.close();
    }
  }

  async #deliver(batch: Batch): Promise<void> {
    while (await this.#mayGoOn()) {
      if (batch.block.length > this.#transport.maxBlockBytes && batch.count > 1) return;
      const answer = await this.#transport.send(batch.block);
      if (answer.kind !== "retry" && answer.kind !== "unanswered") return this.#conclude(batch, answer);
      this.#report({
        kind: "retrying",
        reason: answer.reason,
        inMillis: this.#backOff(answer.kind === "retry" ? answer.afterMillis : undefined),
      });
    }
  }

  async #conclude(batch: Batch, answer: Exclude<Answer, { kind: "retry" | "unanswered" }>): Promise<void> {
    const { reason } = answer;
    if (answer.kind === "accepted") {
      await this.#settle(batch);
      this.#size.accepted(batch);
      this.#failures = 0;
      this.progressAt = performance.now();
      const rejected = Math.min(answer.rejected, batch.count);
      this.#report({ kind: "sent", spans: batch.count - rejected });
      if (rejected || reason) this.#report({ kind: "rejected", spans: rejected, reason });
      return this.#noteAge(batch);
    }
    const verdict = answer.kind === "invalid" ? this.#size.refused(batch) : "request";
    if (verdict === "halve") return;
    await this.#settle(batch, reason);
    this.#report({ kind: "parked", spans: batch.count, reason });
    if (verdict === "request") this.#backOff();
  }

  /** Nothing more is sent until an answer is on record, so a full disk can repeat one request at most. */
  async #settle(batch: Batch, parkedBecause?: string): Promise<void> {
    for (;;) {
      try {
        return this.#outbox.settle(batch, parkedBecause);
      } catch (error) {
        if (this.#stopping) throw error;
        this.#report({ kind: "retrying", reason: `cannot record delivery: ${causeOf(error)}`, inMillis: 1000 });
        await this.#backoff.wait(1000);
      }
    }
  }

  #backOff(orderedMillis?: number): number {
    const ceiling = Math.min(MAX_BACKOFF_MILLIS, 1.5 * FIRST_BACKOFF_MILLIS * 2 ** this.#failures++);
    const jittered = ceiling * (1 - Math.random() / 3);
    const millis =
      orderedMillis === undefined
        ? jittered
        : Math.min(Math.max(orderedMillis, FIRST_BACKOFF_MILLIS), MAX_RETRY_AFTER_MILLIS);
    this.#notBefore = performance.now() + millis;
    this.#waitIsOrdered = orderedMillis !== undefined;
    return millis;
  }

  /** Waits out any backoff. False once stopping. */
  async #mayGoOn(): Promise<boolean> {
    while (!this.#stopping && performance.now() < this.#notBefore)
      await this.#backoff.wait(this.#notBefore - performance.now());
    if (this.#nextTransport) {
      this.#transport.close();
      [this.#transport, this.#nextTransport] = [this.#nextTransport, undefined];
    }
    return !this.#stopping;
  }

  #noteAge({ block }: Batch): void {
    if (this.#toldOfAge) return;
    const ageMillis = Date.now() - decodeSpans(leadingSpans(block, 0).block)[0]!.end_ms;
    this.#toldOfAge = ageMillis > OLD_MILLIS;
    if (this.#toldOfAge) this.#report({ kind: "old", ageMillis });
  }
}
