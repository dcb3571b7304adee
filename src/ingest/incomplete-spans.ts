import { INCOMPLETE } from "../model/items.js";
import type { SegmentRecord } from "../model/ledger.js";
import { type PlacedSpan, placedSpans } from "../otlp/block.js";
import { decodeSpans, type Span } from "../otlp/decode.js";
import { EditableSpan } from "../otlp/editable-span.js";
import { SPAN_KIND } from "../otlp/fields.js";
import {
  COST_DOLLARS,
  COST_MICROS,
  IS_INCOMPLETE,
  inWholeMicros,
  isSummed,
  LATE_END,
  LATE_OPERATION,
  LATE_SUFFIX,
} from "../otlp/late-ends.js";

type SpanEvent = Span["events"][number];

/** A span that must not take the id of its key. `part` tells it from the others with that key. */
export interface LatePart {
  frame: Buffer;
  part: number | "end" | "revealed";
}

export const indexOf = ({ attributes }: SpanEvent): unknown => attributes["touba.event.sequence_index"];
const markOf = (event: SpanEvent): string => `${event.name} ${event.time_ms} ${String(indexOf(event))}`;

/** What one run has sent as incomplete, of the spans that have not ended since. It makes their late ends. */
export class IncompleteSpans {
  /** By key: the incomplete span, and what later give-ups added to it. */
  readonly #parts = new Map<number, Buffer[]>();
  /** A state of format 1 knows only that the spans which opened before this position were sent. */
  readonly #unlistedBefore: number;
  readonly #lastEventAt: number;
  #sentIndexes: Set<unknown> | undefined;

  constructor({ incompleteSpans, openedBefore, lastEventAt }: SegmentRecord) {
    for (const span of placedSpans(incompleteSpans)) this.#add(span.key, span.frame);
    this.#unlistedBefore = incompleteSpans ? 0 : openedBefore;
    this.#lastEventAt = lastEventAt;
  }

  /** For the record of a run that has been given up on. */
  encode(): Buffer | undefined {
    return this.#unlistedBefore ? undefined : Buffer.concat([...this.#parts.values()].flat());
  }

  /** The spans that still await their late end, as they were first sent. */
  *awaited(): Generator<PlacedSpan> {
    for (const parts of this.#parts.values()) yield* placedSpans(parts[0]);
  }

  awaits(key: number): boolean {
    return this.#parts.has(key);
  }

  wasSent({ key, openedAt }: PlacedSpan): boolean {
    return this.#parts.has(key) || openedAt < this.#unlistedBefore;
  }

  /** Notes that an open span is sent as incomplete. */
  add({ key, frame }: PlacedSpan): void {
    this.#add(key, Buffer.from(frame));
  }

  /** The late end of a span that `wasSent`. One that was whole when it went out with the others needs none. */
  end({ key, frame }: PlacedSpan): LatePart | undefined {
    const late = this.#remainder(frame);
    const first = this.#parts.get(key)?.[0];
    const wasWhole =
      first && !decodeSpans(first).some(({ attributes, error }) => attributes[IS_INCOMPLETE] || error === INCOMPLETE);
    // Its events must be known before its parts are forgotten.
    this.#indexes();
    this.#parts.delete(key);
    return wasWhole && !late.hasNews ? undefined : { frame: late.frame, part: "end" };
  }

  /** When a span is given up on again: the events and cost that it has gained, since it may never end. */
  extend({ key, frame }: PlacedSpan): LatePart | undefined {
    const part = this.#parts.get(key)?.length;
    const late = this.#remainder(frame);
    if (part === undefined || !late.hasNews) return undefined;
    this.#add(key, Buffer.from(late.frame));
    return { frame: late.frame, part };
  }

  /** A span that is new, less any events that went out with another: they can move, as when a span overflows. */
  withoutSentEvents({ frame }: PlacedSpan): Buffer {
    const sent = this.#indexes();
    if (!sent.size) return frame;
    const span = new EditableSpan(frame);
    span.keepEvents((event) => !sent.has(indexOf(event)));
    return span.encode();
  }

  hasSentEvent(event: SpanEvent): boolean {
    return this.#indexes().has(indexOf(event));
  }

  #add(key: number, frame: Buffer): void {
    this.#parts.set(key, [...(this.#parts.get(key) ?? []), frame]);
  }

  #indexes(): Set<unknown> {
    return (this.#sentIndexes ??= new Set(
      [...this.#parts.values()]
        .flat()
        .flatMap(decodeSpans)
        .flatMap(({ events }) => events.flatMap((event) => indexOf(event) ?? [])),
    ));
  }

  #remainder(frame: Buffer): { frame: Buffer; hasNews: boolean } {
    const span = new EditableSpan(frame);
    const { name, attributes } = span.original;
    const sent = this.#parts.get(span.place.key)?.flatMap(decodeSpans);
    let hasNews = span.keepEvents(sent ? this.#isNewAfter(sent) : (event) => event.time_ms > this.#lastEventAt) > 0;
    // Without a list, only a first attempt is sure to have had no cost when it was given up on.
    const isCostKnown = sent !== undefined || Number(attributes["touba.provider.attempts"] ?? 1) <= 1;
    for (const key of Object.keys(attributes).filter(isSummed)) {
      const before = (sent ?? []).reduce((sum, part) => sum + Number(part.attributes[key] ?? 0), 0);
      const isCost = key === COST_MICROS || key === COST_DOLLARS;
      const rest = inWholeMicros(Number(attributes[key]) - before);
      if (!(isCost ? isCostKnown : sent)) span.set(key, undefined);
      else if (before) span.set(key, rest > 0 ? rest : undefined, key === COST_DOLLARS);
      hasNews ||= isCost && rest > 0;
    }
    span.rename(name + LATE_SUFFIX, SPAN_KIND.internal);
    span.nestUnder(span.place.key);
    span.set("gen_ai.operation.name", undefined);
    span.set(LATE_OPERATION, attributes["gen_ai.operation.name"]);
    span.set("openinference.span.kind", "CHAIN");
    span.set(LATE_END, true);
    return { frame: span.encode(), hasNews };
  }

  /** Events without an index can be alike, so each one that was sent stands for only one. */
  #isNewAfter(sent: Span[]): (event: SpanEvent) => boolean {
    const marks = sent.flatMap(({ events }) => events.map(markOf));
    return (event) => {
      const at = marks.indexOf(markOf(event));
      if (at >= 0) marks.splice(at, 1);
      return at < 0 && !this.hasSentEvent(event);
    };
  }
}
