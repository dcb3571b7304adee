// What becomes of a request that was refused. A refusal does not say whether the destination or some span is at fault,
// and only other spans that pass can tell the two apart:
//
// - A 400 or 413 is halved until one span is refused alone, and that span is parked.
// - Any other refusal defers the request. It is halved in the same way once it has failed twice while others passed.
// - While nothing passes, spans are not all tried one by one. Ever longer stretches are deferred untried, which finds
//   the end of a series of bad spans in a few requests, and spares a backend that refuses everything.
//
// A strike is a refusal of spans although the destination has accepted others since they were last offered.
import { MAX_REQUEST_BYTES } from "../limits.js";
import { leadingSpans } from "../otlp/block.js";
import { Backoff } from "./backoff.js";
import type { Answer } from "./destination.js";
import { type Batch, type HeldBatch, type Hold, MAX_STRIKES } from "./outbox.js";
import type { RequestSize } from "./request-size.js";

/** From this many strikes on, the fault is taken to lie in the spans. */
export const SUSPECT_STRIKES = 2;
/** A request of no more spans than this is halved after its first strike, since that takes few requests. */
const FEW_SPANS = 64;
const LONE_REFUSALS_BEFORE_SKIPPING = 4;
/** Enough to halve a full request down to one span, and to skip through it. After these, refusals are backed off. */
const QUICK_REFUSALS = 40;

export type Refusal = Extract<Answer, { kind: "invalid" | "refused" | "unanswered" }>;

/** Splits spans after about this many bytes. The second part is missing if they do not reach that far. */
function split({ block, count }: Batch, bytes: number): Batch[] {
  const front = leadingSpans(block, bytes);
  const rest = { block: block.subarray(front.block.length), count: count - front.count };
  return rest.count ? [front, rest] : [front];
}

/** The search for the spans at fault in one lane of an outbox, and that lane's backoff. */
export class Triage {
  readonly backoff: Backoff;
  readonly #size: RequestSize;
  /** The size of the next request, while it is being halved. 0 sends one span. */
  #trialBytes = Infinity;
  #isRegrowing = false;
  /** These count since the destination last accepted anything. */
  #refusals = 0;
  #loneRefusals = 0;

  constructor(size: RequestSize, maxBackoffMillis: number) {
    this.#size = size;
    this.backoff = new Backoff(maxBackoffMillis);
  }

  get maxBytes(): number {
    return Math.min(this.#trialBytes, this.#size.maxBytes);
  }

  /** A request of this lane was accepted. */
  accepted(bytes: number): void {
    const isPastBadSpan = this.#loneRefusals > 0 || this.#isRegrowing;
    const trialBytes = this.#trialBytes;
    if (trialBytes < this.#size.maxBytes && !isPastBadSpan) this.#size.shrink(trialBytes);
    this.startOver();
    // Bad spans come in groups, so a full request would often have to be halved all the way again.
    const grown = 4 * Math.max(trialBytes, bytes);
    if (isPastBadSpan && grown < MAX_REQUEST_BYTES) [this.#trialBytes, this.#isRegrowing] = [grown, true];
  }

  startOver(): void {
    [this.#trialBytes, this.#isRegrowing] = [Infinity, false];
    this.#refusals = this.#loneRefusals = 0;
    this.backoff.reset();
  }

  /**
   * Returns the parts to hold, from the front of the lane, or none if a smaller request is to follow. `othersPassed` says
   * that the destination has accepted other spans since these were held. `peek` gives more of the lane.
   */
  judge(
    batch: Batch | HeldBatch,
    { kind, reason }: Refusal,
    othersPassed: boolean,
    peek: () => Batch,
  ): (Batch & Hold)[] {
    const held = "id" in batch ? batch : undefined;
    const strikes = (held?.strikes ?? 0) + Number(othersPassed);
    const isSuspect =
      strikes >= SUSPECT_STRIKES || (othersPassed ? kind === "invalid" : strikes > 0 && batch.count <= FEW_SPANS);
    const hold = ({ block, count }: Batch, state: Hold["state"]): Batch & Hold => ({
      block,
      count,
      reason,
      state,
      strikes: isSuspect ? Math.max(strikes, SUSPECT_STRIKES) : strikes,
    });
    const isRare = held?.state === "parked" && (!othersPassed || strikes >= MAX_STRIKES);
    if (othersPassed && held?.state === "deferred") this.backoff.reset();
    if (isRare || (!isSuspect && (kind !== "invalid" || ++this.#refusals > QUICK_REFUSALS))) this.backoff.begin();

    if (!isSuspect && kind !== "invalid" && held?.state !== "parked") {
      // If nothing else is queued, only a part of this request can show that the destination takes any.
      const parts = held ? split(batch, batch.block.length / 2) : [batch];
      return parts.map((part) => hold(part, "deferred"));
    }
    if (batch.count > 1) {
      this.#trialBytes = Math.floor(batch.block.length / 2);
      return [];
    }
    this.#size.restore();
    this.#trialBytes = 0;
    const skipped = ++this.#loneRefusals - LONE_REFUSALS_BEFORE_SKIPPING;
    if (isSuspect || skipped <= 0) return [hold(batch, isSuspect && kind === "invalid" ? "final" : "parked")];
    // Never more than half is skipped, so that the last span is tried too.
    const lane = peek();
    const [stretch] = split(lane, Math.min(batch.block.length * 4 ** skipped, lane.block.length / 2));
    return split(stretch!, 0).map((part, nth) => hold(part, nth ? "deferred" : "parked"));
  }
}
