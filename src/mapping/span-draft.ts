import { SPAN_LIMITS } from "../limits.js";
import type { Placement } from "../otlp/block.js";
import { SPAN_KIND } from "../otlp/fields.js";
import { Writer } from "../otlp/writer.js";
import type { EventRule } from "./rules.js";

const MAX_SPARE_WRITERS = 64;
const spareWriters: Writer[] = [];
const NO_WRITER = new Writer(0);

/** A span that is still open. Its attributes and events are kept encoded, so it holds nothing that a guard refused. */
export class SpanDraft implements Placement {
  readonly key: number;
  readonly openedAt: number;
  parentKey: number | undefined;
  /** Made only of mapping words and guarded values. */
  name = "";
  kind: number = SPAN_KIND.internal;
  start: number;
  attributes: Writer = spareWriters.pop() ?? new Writer(1024);
  /** The keys that came from events' fields, which may repeat. */
  fieldKeys: string[] | undefined;
  droppedAttributes = 0;
  events: Writer = NO_WRITER;
  droppedEvents = 0;
  counts: Map<EventRule, number> | undefined;
  /** Each kept event's size, negative for a routine one. */
  readonly #eventSizes: number[] = [];
  #routineEvents = 0;

  /** `key` is unique in the trace, and `openedAt` is the position of the event that opened the span. */
  constructor(key: number, parentKey: number | undefined, openedAt: number, start: number) {
    this.key = key;
    this.parentKey = parentKey;
    this.openedAt = openedAt;
    this.start = start;
  }

  /** Where to encode the next event before `endEvent`, or undefined when there is no room for it. */
  beginEvent(governance: boolean): Writer | undefined {
    if (this.#eventSizes.length >= SPAN_LIMITS.events && !(governance && this.#routineEvents)) {
      this.droppedEvents++;
      return undefined;
    }
    if (this.events === NO_WRITER) this.events = spareWriters.pop() ?? new Writer(1024);
    return this.events;
  }

  /** Keeps the event of `size` bytes just written, at the cost of the latest routine events, or else drops it. */
  endEvent(size: number, governance: boolean): void {
    const sizes = this.#eventSizes;
    sizes.push(governance ? size : -size);
    if (!governance) this.#routineEvents++;
    while (sizes.length > SPAN_LIMITS.events || this.events.length > SPAN_LIMITS.eventBytes) {
      let [index, end] = [sizes.length - 1, this.events.length];
      if (this.#routineEvents) {
        while (sizes[index]! > 0) end -= sizes[index--]!;
        this.#routineEvents--;
      }
      const dropped = Math.abs(sizes.splice(index, 1)[0]!);
      this.events.buffer.copyWithin(end - dropped, end, this.events.length);
      this.events.length -= dropped;
      this.droppedEvents++;
    }
  }

  /** Hands the buffers on to later spans. The draft must not be used afterwards. */
  release(): void {
    for (const writer of [this.attributes, this.events]) {
      writer.length = 0;
      if (writer !== NO_WRITER && spareWriters.length < MAX_SPARE_WRITERS) spareWriters.push(writer);
    }
  }
}
