// One segment's share of a story. It takes the spans a block at a time, and holds only what is open or stands out.
import { IS_INCOMPLETE, LATE_END } from "../otlp/late-ends.js";
import { callOf, type CallSpan, callSpansOf, EVENT_INDEX, PAYLOAD, typeOf, withLateEnd } from "./call-spans.js";
import { type FailureTrail, type Messages, sourceOf } from "./failure-trail.js";
import { Failures } from "./failures.js";
import { addPrice, noPrice, priceOf } from "./prices.js";
import { costliestOf, slowestOf } from "./rankings.js";
import type { SegmentFacts } from "./run.js";
import { inTreeOrder, orderOf } from "./span-tree.js";
import type { Call, Failure, OpenCall, Priced, PricedCall } from "./story-types.js";

const MAX_OPEN_CALLS = 50;
/** Spans that stand for no work of the run. */
const NO_CALLS: ReadonlySet<unknown> = new Set(["events", "outcome"]);

export type Outcome = Pick<SegmentFacts, "runId" | "entry" | "status" | "reason" | "error" | "start" | "end">;

export class SegmentStory {
  readonly traceId: string;
  readonly format: string;
  readonly failures: Failures;
  readonly price: Priced = noPrice();
  summary!: Outcome;
  isResume = false;
  timed = true;
  spans = 0;
  version: string | undefined;
  cause: FailureTrail | undefined;
  slowest: Call[] = [];
  costliest: PricedCall[] = [];
  openCalls: OpenCall[] = [];
  openCallCount = 0;
  /** The last approval or question that it paused at, and the first approval that it saw decided. */
  pausedAt: { ref: string; index: number } | undefined;
  decided: { ref: string; decision: string | undefined; index: number } | undefined;
  /** The call sites of the calls that its pause cut short, by their refs. */
  readonly pausedSites = new Map<string, Failure["source"]>();
  #runTimeoutMillis: number | undefined;
  /** The root and the incomplete spans, which may come before their children, and get a late end. */
  readonly #held = new Map<string | null, CallSpan>();
  readonly #callers = new Set<string | null>();

  constructor(traceId: string, format: string, messages?: Messages) {
    this.traceId = traceId;
    this.format = format;
    this.failures = new Failures(traceId, messages);
  }

  /** The block must not change before `end`. An open span may be given again. */
  add(block: Buffer): void {
    for (let span of callSpansOf(block)) {
      const early = span.attributes[LATE_END] ? this.#held.get(span.parentId) : undefined;
      if (early) span = withLateEnd(early, span);
      if (!this.#held.delete(span.id) && typeOf(span) !== "outcome") this.spans++;
      this.#noteEvents(span);
      if (NO_CALLS.has(typeOf(span))) continue;
      if (span.attributes[IS_INCOMPLETE] || "touba.run.status" in span.attributes) this.#held.set(span.id, span);
      else this.#take(span);
    }
  }

  end(summary: Outcome): this {
    const { status, error } = (this.summary = summary);
    const held = [...this.#held.values()];
    const root = held.find(({ attributes }) => "touba.run.status" in attributes);
    const open = inTreeOrder(
      held
        .filter((span) => span !== root)
        .map((span) => ({ id: span.id, parentId: span.parentId, start: span.start_ms, order: orderOf(span), span })),
    );
    for (const { span } of open.toReversed()) this.#take(span);
    // Old resumes number their events from 0 again, and show only by the checkpoint that they load.
    this.isResume ||= this.format === "touba" && Number(root?.attributes["touba.sequence.first"]) > 0;
    this.timed = root?.attributes["touba.event.time_source"] === undefined;
    this.version = root?.attributes["touba.air.digest"] as string | undefined;
    this.cause = root && this.failures.end(root, status === "running" ? undefined : error);
    if (this.cause && this.#runTimeoutMillis) this.cause.failure.timeout_ms ??= this.#runTimeoutMillis;
    if (status === "running") {
      this.openCallCount = open.length;
      this.openCalls = open.slice(0, MAX_OPEN_CALLS).map(({ span, parent, depth }) => ({
        ...callOf(this.traceId, span),
        parent_span_id: parent?.id ?? null,
        depth,
      }));
    }
    this.#held.clear();
    this.#callers.clear();
    return this;
  }

  #take(span: CallSpan): void {
    const { id, parentId, attributes, start_ms: start, end_ms: end } = span;
    this.failures.add(span);
    const price = priceOf(span);
    if (price) {
      addPrice(this.price, price);
      this.costliest = costliestOf(this.costliest, price, () => ({ ...callOf(this.traceId, span), ...price }));
    }
    if (!this.#callers.delete(id) && !/^(?:parallel|branch)$/.test(String(typeOf(span))))
      this.slowest = slowestOf(this.slowest, end - start, () => callOf(this.traceId, span));
    this.#callers.add(parentId);
    const source = (attributes["touba.span.ended_by"] === "stop" || typeOf(span) === "approval") && sourceOf(span);
    if (source) this.pausedSites.set(String(attributes["touba.target.ref"]), source);
  }

  #noteEvents({ events }: CallSpan): void {
    for (const { name, attributes } of events) {
      const field = (key: string): string | undefined => attributes[PAYLOAD + key] as string | undefined;
      const [ref, index] = [field("approval_ref") ?? field("interaction_ref"), Number(attributes[EVENT_INDEX] ?? 0)];
      if (name === "run_timeout_exceeded") this.#runTimeoutMillis = Number(field("timeout_ms"));
      else if (name === "human_approval_checkpoint_loaded") this.isResume = true;
      else if (ref === undefined) continue;
      else if (name.endsWith("_paused") && index >= (this.pausedAt?.index ?? 0)) this.pausedAt = { ref, index };
      else if (name === "human_approval_decided" && index < (this.decided?.index ?? Infinity))
        this.decided = { ref, decision: field("decision"), index };
    }
  }
}
