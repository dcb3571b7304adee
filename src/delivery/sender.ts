// The delivery loop of one destination, with one request in flight. It takes spans from the two lanes of an `Outbox`:
// the queue, and the spans that are held after a refusal. What follows a request depends on its `Answer`:
//
// - accepted: it is recorded in the outbox before anything else is sent.
// - retry: both lanes back off.
// - unanswered: the same, and when it happens again the request is halved, since its size may be the cause.
// - invalid or refused: the lane's `Triage` chooses between a smaller request and holding the spans.
import { causeOf } from "../errors.js";
import { Waiter } from "../waiter.js";
import { Backoff } from "./backoff.js";
import type { Answer } from "./destination.js";
import { OldSpans } from "./old-spans.js";
import { type Batch, type HeldBatch, MAX_STRIKES, type Outbox } from "./outbox.js";
import { RequestSize } from "./request-size.js";
import type { Transport } from "./transport.js";
import { type Refusal, SUSPECT_STRIKES, Triage } from "./triage.js";

const MAX_BACKOFF_MILLIS = 30_000;
const MAX_HELD_BACKOFF_MILLIS = 300_000;
const HELD_CHECK_MILLIS = 10_000;
/** The first failure may be chance. From this one on, each request is half the last. */
const UNANSWERED_BEFORE_HALVING = 2;
/** From this one on, a lone span makes way for the others: a firewall may reset whatever request holds it. */
const UNANSWERED_BEFORE_HOLDING = 5;

export type DeliveryEvent =
  | { kind: "sent"; spans: number }
  | { kind: "rejected" | "deferred" | "parked"; spans: number; reason: string }
  | { kind: "retrying"; reason: string; inMillis: number }
  | { kind: "old"; spans: number; ageMillis: number };

/** Empties one outbox. Only `stop` ends it. */
export class Sender {
  /** When spans last left the queue for good, or it was last empty, on the monotonic clock. */
  progressAt: number = performance.now();
  /** Nothing is queued, deferred or in flight. */
  isIdle = false;
  /** A request that is not full follows the last such one no sooner than this, so that spans gather meanwhile. */
  flushIntervalMillis = 0;
  /** Rejects if the outbox or the transport fails for good. */
  readonly done: Promise<void>;
  readonly #outbox: Outbox;
  readonly #report: (event: DeliveryEvent) => void;
  readonly #size = new RequestSize();
  readonly #queue = new Triage(this.#size, MAX_BACKOFF_MILLIS);
  readonly #held = new Triage(this.#size, MAX_HELD_BACKOFF_MILLIS);
  /** Holds up both lanes, while the destination is busy or away. */
  readonly #outage = new Backoff(MAX_BACKOFF_MILLIS);
  readonly #old = new OldSpans();
  readonly #woken = new Waiter();
  readonly #changed: Waiter;
  #transport: Transport;
  #nextTransport: Transport | undefined;
  #gatherUntil = 0;
  #flushes = 0;
  #unanswered = 0;
  #lastHoldId = 0;
  /** The last hold that began before the last acceptance: other spans have passed since any hold up to this one. */
  #passedHoldId = 0;
  #isQueuesTurn = false;
  #isQueueRefused = false;
  /** A lane that was seen empty is not asked again until something may have come. */
  #mayBeQueued = true;
  #heldEmptyUntil = 0;
  #stopping = false;

  /** `changed` is woken whenever spans leave the queue or it falls idle. */
  constructor(outbox: Outbox, transport: Transport, report: (event: DeliveryEvent) => void, changed: Waiter) {
    this.#outbox = outbox;
    this.#transport = transport;
    this.#report = report;
    this.#changed = changed;
    this.done = this.#run();
  }

  /** Says that spans were queued. */
  wake(): void {
    if (this.isIdle) this.progressAt = performance.now();
    this.isIdle = false;
    this.#mayBeQueued = true;
    // Stored log records come through the held lane.
    if (this.#transport.sendsLogs) this.#heldEmptyUntil = 0;
    this.#woken.wake();
  }

  /** Offers held spans now, as when an operator has asked for it. */
  reoffer(): void {
    this.#held.startOver();
    this.#heldEmptyUntil = 0;
    this.flush();
  }

  /** Sends what is queued without waiting for the flush interval. */
  flush(): void {
    this.#gatherUntil = 0;
    this.#flushes++;
    this.wake();
  }

  /** Cuts every wait short, but one that the backend asked for. */
  hurry(): void {
    this.#outage.hurry();
    this.#queue.startOver();
    this.reoffer();
  }

  /** Takes effect after the request in flight. */
  use(transport: Transport): void {
    this.#nextTransport?.close();
    this.#nextTransport = transport;
    this.wake();
  }

  /** Reports the old spans that were delivered since the last call. */
  reportOldSpans(): void {
    const old = this.#old.take();
    if (old.spans) this.#report({ kind: "old", ...old });
  }

  /** The request in flight is finished and recorded first, so that it is not sent again. */
  stop(): Promise<void> {
    this.#stopping = true;
    this.#transport.interrupt();
    this.#woken.wake();
    return this.done;
  }

  async #run(): Promise<void> {
    try {
      while (!this.#stopping) {
        this.#switchTransport();
        const next = this.#outage.millisLeft || this.#next();
        this.#changed.wake();
        if (typeof next === "object") await this.#offer(next);
        else await this.#woken.wait(next);
      }
      this.reportOldSpans();
    } finally {
      this.#transport.close();
      this.#nextTransport?.close();
    }
  }

  #switchTransport(): void {
    if (!this.#nextTransport) return;
    this.#transport.close();
    [this.#transport, this.#nextTransport] = [this.#nextTransport, undefined];
    this.#outage.reset();
    this.hurry();
  }

  /** The next request, or else how long until one is due. The lanes take turns, so that neither starves the other. */
  #next(): Batch | HeldBatch | number | undefined {
    const { maxBlockBytes } = this.#transport;
    const queueWait = Math.max(this.#queue.backoff.millisLeft, this.#gatherUntil - performance.now());
    const peekQueue = (): Batch | undefined =>
      queueWait ? undefined : this.#peek(Math.min(this.#queue.maxBytes, maxBlockBytes));
    this.isIdle = false;
    const early = this.#isQueuesTurn && peekQueue();
    if (early) return early;
    const held = this.#peekHeld(Math.min(this.#held.maxBytes, maxBlockBytes));
    const heldWait = held && !this.#isDueAtOnce(held) ? this.#held.backoff.millisLeft : 0;
    const batch = held && !heldWait ? held : peekQueue();
    if (batch) return batch;
    const isQueued = queueWait > 0 && this.#peek(0) !== undefined;
    const { resumesInMillis } = this.#outbox;
    if (resumesInMillis) return resumesInMillis;
    this.isIdle = held?.state !== "deferred" && !isQueued;
    return isQueued ? Math.min(queueWait, heldWait || Infinity) : heldWait || undefined;
  }

  #peek(maxBytes: number): Batch | undefined {
    const batch = this.#mayBeQueued ? this.#outbox.peek(maxBytes) : undefined;
    this.#mayBeQueued = batch !== undefined || this.#outbox.resumesInMillis !== undefined;
    return batch;
  }

  #peekHeld(maxBytes: number): HeldBatch | undefined {
    if (performance.now() < this.#heldEmptyUntil) return undefined;
    const held = this.#outbox.peekHeld(maxBytes);
    if (!held) this.#heldEmptyUntil = performance.now() + HELD_CHECK_MILLIS;
    return held;
  }

  /** Held spans skip their backoff once others have passed, or while a request is being halved to find the bad span. */
  #isDueAtOnce({ id, strikes, state }: HeldBatch): boolean {
    if (state === "deferred") return id <= this.#passedHoldId || strikes >= SUSPECT_STRIKES;
    return id <= this.#passedHoldId && strikes < MAX_STRIKES;
  }

  async #offer(batch: Batch | HeldBatch): Promise<void> {
    const began = performance.now();
    const flushes = this.#flushes;
    // The store offers live runs through the held lane, ahead of a backlog, so that lane is checked after each full
    // request.
    if (batch.hasMore) this.#heldEmptyUntil = 0;
    else if (batch.hasMore === false) this.#mayBeQueued = false;
    const answer = await this.#transport.send(batch.block);
    if (answer.kind !== "accepted") [this.#mayBeQueued, this.#heldEmptyUntil] = [true, 0];
    const millis = performance.now() - began;
    this.#unanswered = answer.kind === "unanswered" ? this.#unanswered + 1 : 0;
    // A retry stays in its lane, since a pipe may hold the first half of its line.
    this.#isQueuesTurn = "id" in batch !== (answer.kind === "retry");
    // A little more than the interval, so that the daemon's own flush comes first and no second request is made.
    if (answer.kind === "accepted" && !("id" in batch) && !batch.hasMore && flushes === this.#flushes)
      this.#gatherUntil = began + 1.1 * this.flushIntervalMillis;
    if (answer.kind === "accepted") return this.#accepted(batch, answer, millis);
    // A refusal of credentials that have been replaced meanwhile says nothing of the spans.
    if (this.#nextTransport) return;
    if (answer.kind === "invalid" || answer.kind === "refused") return this.#refused(batch, answer);
    const inMillis = this.#outage.begin(answer.kind === "retry" ? answer.afterMillis : 0);
    this.#report({ kind: "retrying", reason: answer.reason, inMillis });
    const mayBeChance = this.#unanswered < UNANSWERED_BEFORE_HALVING && !this.#size.hasFailedBefore;
    if (answer.kind === "retry" || mayBeChance) return;
    this.#size.unanswered(millis);
    if (batch.count > 1) this.#size.shrink(Math.floor(batch.block.length / 2));
    else if (this.#unanswered >= UNANSWERED_BEFORE_HOLDING || "id" in batch) await this.#refused(batch, answer);
  }

  async #accepted(batch: Batch, answer: Extract<Answer, { kind: "accepted" }>, millis: number): Promise<void> {
    const [rejected, { reason }] = [Math.min(answer.rejected, batch.count), answer];
    if (!this.#transport.sendsLogs) this.#old.add(batch.block);
    await this.#record(() => this.#outbox.deliver(batch, rejected ? { count: rejected, reason } : undefined));
    await this.#record(() => this.#outbox.sync?.(batch));
    this.#outage.reset();
    ("id" in batch ? this.#held : this.#queue).accepted(batch.block.length);
    if ("id" in batch) this.#queue.startOver();
    this.#isQueueRefused = false;
    this.#size.accepted(batch.block.length, millis);
    this.#passedHoldId = this.#lastHoldId;
    this.progressAt = performance.now();
    this.#report({ kind: "sent", spans: batch.count - rejected });
    if (rejected || reason) this.#report({ kind: "rejected", spans: rejected, reason });
  }

  async #refused(batch: Batch | HeldBatch, refusal: Refusal): Promise<void> {
    const held = "id" in batch ? batch : undefined;
    const { maxBlockBytes } = this.#transport;
    const peek = (): Batch => (held ? this.#outbox.peekHeld(maxBlockBytes) : this.#outbox.peek(maxBlockBytes))!;
    const othersPassed = held !== undefined && held.id <= this.#passedHoldId;
    const parts = (held ? this.#held : this.#queue).judge(batch, refusal, othersPassed, peek);
    if (!parts.length) return;
    await this.#record(() => (this.#lastHoldId = this.#outbox.hold(parts)));
    // The first refusal since an acceptance restarts the held lane's backoff, so new spans do not inherit a long wait.
    if (!held && !this.#isQueueRefused) {
      this.#held.startOver();
      this.#held.backoff.begin();
    }
    this.#isQueueRefused ||= !held;
    for (const { count, state } of parts) {
      if (state === "final") this.progressAt = performance.now();
      if (held?.state !== "parked")
        this.#report({ kind: state === "deferred" ? state : "parked", spans: count, reason: refusal.reason });
    }
  }

  /** Nothing more is sent until an answer is on record, so a full disk can repeat one request at most. */
  async #record(write: () => unknown): Promise<void> {
    for (;;) {
      try {
        return void (await write());
      } catch (error) {
        if (this.#stopping) throw error;
        this.#report({ kind: "retrying", reason: `cannot record delivery: ${causeOf(error)}`, inMillis: 1000 });
        await this.#woken.wait(1000);
      }
    }
  }
}
