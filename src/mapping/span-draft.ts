import { SPAN_LIMITS } from "../limits.js";
import type { SpanKeys } from "../otlp/block.js";
import { SPAN, SPAN_KIND } from "../otlp/fields.js";
import { Writer } from "../otlp/writer.js";
import type { EventRule } from "./rules.js";

const MAX_SPARE_WRITERS = 64;
const spareWriters: Writer[] = [];
const NO_WRITER = new Writer(0);

/** A child span that holds nothing but governance events. It lasts from the earliest of them to the latest. */
export interface Overflow {
  draft: SpanDraft;
  end: number;
  /** The position of its last event. */
  last: number;
}

/** A span that is still open. Its attributes and events are kept encoded, so it holds nothing that a guard refused. */
export class SpanDraft implements SpanKeys {
  readonly key: number;
  readonly openedAt: number;
  parentKey: number | undefined;
  /** Made only of mapping words and guarded values. */
  name = "";
  kind: number = SPAN_KIND.internal;
  start: number;
  attributes: Writer = spareWriters.pop() ?? new Writer(1024);
  /** The fields that events have made attributes of. A later event must not set one again. */
  fieldKeys: string[] | undefined;
  droppedAttributes = 0;
  events: Writer = NO_WRITER;
  droppedEvents = 0;
  /** How many events of each kind the level has left out. */
  counts: Map<EventRule, number> | undefined;
  /** The child span that takes its governance events, once it has no room for them itself. */
  overflow: Overflow | undefined;
  /** Each kept event's size, negative for a routine one. */
  readonly #eventSizes: number[] = [];
  #routineEvents = 0;
  #governanceBytes = 0;

  /** `key` is unique in the trace, and `openedAt` is the position of the event that opened the span. */
  constructor(key: number, parentKey: number | undefined, openedAt: number, start: number) {
    this.key = key;
    this.parentKey = parentKey;
    this.openedAt = openedAt;
    this.start = start;
  }

  get isFull(): boolean {
    return this.#eventSizes.length >= SPAN_LIMITS.events;
  }

  /** Where to encode the next event, before `keepEvent`. */
  eventWriter(): Writer {
    if (this.events === NO_WRITER) this.events = spareWriters.pop() ?? new Writer(1024);
    return this.events;
  }

  /** Whether a governance event fits, if routine events make way for it. */
  hasRoomForGovernance(size: number): boolean {
    return (
      this.#eventSizes.length - this.#routineEvents < SPAN_LIMITS.events &&
      this.#governanceBytes + size <= SPAN_LIMITS.eventBytes
    );
  }

  /** Keeps the event of `size` bytes just written. If the span is then too full, drops its latest routine events, and returns how many. */
  keepEvent(size: number, governance: boolean): number {
    const sizes = this.#eventSizes;
    const before = this.droppedEvents;
    sizes.push(governance ? size : -size);
    if (governance) this.#governanceBytes += size;
    else this.#routineEvents++;
    while (this.#routineEvents && (sizes.length > SPAN_LIMITS.events || this.events.length > SPAN_LIMITS.eventBytes)) {
      let [index, end] = [sizes.length - 1, this.events.length];
      while (sizes[index]! > 0) end -= sizes[index--]!;
      const dropped = -sizes.splice(index, 1)[0]!;
      this.events.buffer.copyWithin(end - dropped, end, this.events.length);
      this.events.length -= dropped;
      this.#routineEvents--;
      this.droppedEvents++;
    }
    return this.droppedEvents - before;
  }

  /** Copies its events to a span that is being encoded, with the count of those that the span then lacks. */
  writeEvents(out: Writer, withRoutine: boolean): void {
    let dropped = this.droppedEvents;
    if (withRoutine || !this.#routineEvents) out.append(this.events);
    else {
      let at = 0;
      for (const size of this.#eventSizes) {
        if (size > 0) out.bytes(this.events.buffer.subarray(at, at + size));
        at += Math.abs(size);
      }
      dropped += this.#routineEvents;
    }
    if (dropped) out.varint(SPAN.droppedEvents, dropped);
  }

  /** Hands the buffers on to later spans. The draft must not be used afterwards. */
  release(): void {
    this.overflow?.draft.release();
    const { attributes, events } = this;
    attributes.length = events.length = 0;
    if (spareWriters.length < MAX_SPARE_WRITERS) spareWriters.push(attributes);
    if (events !== NO_WRITER && spareWriters.length < MAX_SPARE_WRITERS) spareWriters.push(events);
  }
}
