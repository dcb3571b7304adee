import type { Segment } from "../model/items.js";
import type { SegmentRecord } from "../model/ledger.js";
import { type PlacedSpan, placedSpans } from "../otlp/block.js";
import { decodeSpans } from "../otlp/decode.js";
import { EditableSpan } from "../otlp/editable-span.js";
import { COST_DOLLARS, COST_MICROS, isSummed } from "../otlp/late-ends.js";
import { IncompleteSpans, indexOf, type LatePart } from "./incomplete-spans.js";

/** Spans to send, whose ids are not assigned yet. */
export interface Sorted {
  fresh: Buffer[];
  late: LatePart[];
}

/** Holds one reading of a segment against its record, and says what is to be sent of each span. */
export class SpanSorter {
  readonly incomplete: IncompleteSpans;
  readonly #closedBefore: number;
  /** The spans that were open in the record, until the reading yields them. */
  readonly #missing: Map<number, PlacedSpan>;
  readonly #stored: Uint8Array | undefined;
  #holders: Map<unknown, number> | undefined;

  constructor(record: SegmentRecord) {
    this.incomplete = new IncompleteSpans(record);
    this.#closedBefore = record.closedBefore;
    this.#stored = record.openSpans;
    this.#missing = new Map(Array.from(placedSpans(record.openSpans), (span) => [span.key, span]));
  }

  /** Sorts spans that have ended. */
  ended(block: Uint8Array): Sorted {
    const sorted: Sorted = { fresh: [], late: [] };
    for (const span of placedSpans(block)) {
      // One that ended while the mappings hid it is still owed.
      const isOwed = this.#missing.delete(span.key) || this.incomplete.awaits(span.key);
      if (isOwed || span.closedAt >= this.#closedBefore) this.#end(span, sorted);
      else sorted.late.push(...this.#revealed(span));
    }
    return sorted;
  }

  /**
   * Call after `ended`. The reading's open spans, and those of the record that it has lost, as under other mappings.
   * Children that were sent name these as their parents, so they stay open until the segment ends.
   */
  open({ openSpans, gap }: Segment): PlacedSpan[] {
    const open = [...placedSpans(openSpans)];
    for (const { key } of open) this.#missing.delete(key);
    return [...[...this.#missing.values()].flatMap((span) => lost(span, gap)), ...open];
  }

  /** Sorts what is left when the segment has ended: spans whose own ends no reading has shown. */
  leftOver(open: PlacedSpan[]): Sorted {
    const sorted: Sorted = { fresh: [], late: [] };
    for (const span of open) this.#end(span, sorted);
    for (const span of [...this.incomplete.awaited()].flatMap((each) => lost(each, undefined))) this.#end(span, sorted);
    return sorted;
  }

  /** Sorts the record's open spans, when the segment is given up on. */
  givenUp(): Sorted {
    const sorted: Sorted = { fresh: [], late: [] };
    for (const span of this.#missing.values()) {
      if (this.incomplete.wasSent(span)) {
        const more = this.incomplete.extend(span);
        if (more) sorted.late.push(more);
      } else {
        const frame = this.incomplete.withoutSentEvents(span);
        sorted.fresh.push(frame);
        this.incomplete.add({ ...span, frame });
      }
    }
    return sorted;
  }

  /**
   * A span that ended while the mappings hid it gave its governance events to an open span. Now that it is shown it
   * has taken them back, so it is sent with them, under that span.
   */
  #revealed({ frame }: PlacedSpan): LatePart[] {
    const holders = (this.#holders ??= this.#findHolders());
    if (!holders.size) return [];
    const span = new EditableSpan(frame);
    const held = span.original.events.find((event) => holders.has(indexOf(event)));
    if (!held) return [];
    span.keepEvents((event) => holders.has(indexOf(event)));
    span.nestUnder(holders.get(indexOf(held))!);
    return [{ frame: span.encode(), part: "revealed" }];
  }

  /** For the index of each governance event that is still to be sent, the key of the open span that held it. */
  #findHolders(): Map<unknown, number> {
    const holders = new Map<unknown, number>();
    for (const { key, frame } of placedSpans(this.#stored))
      for (const event of decodeSpans(frame)[0]!.events)
        if (indexOf(event) !== undefined && !this.incomplete.hasSentEvent(event)) holders.set(indexOf(event), key);
    return holders;
  }

  #end(span: PlacedSpan, { fresh, late }: Sorted): void {
    if (!this.incomplete.wasSent(span)) return void fresh.push(this.incomplete.withoutSentEvents(span));
    const end = this.incomplete.end(span);
    if (end) late.push(end);
  }
}

/** A span that the reading no longer yields. It may have ended well, so it is incomplete but not in error. */
function lost(placed: PlacedSpan, gap: Segment["gap"]): PlacedSpan[] {
  const span = new EditableSpan(placed.frame);
  const { attributes } = span.original;
  span.clearError();
  if (!gap) {
    // The reading still has its events, and gives them to the nearest span that is shown.
    span.keepEvents(() => false);
    for (const key of Object.keys(attributes))
      if (isSummed(key) && key !== COST_MICROS && key !== COST_DOLLARS) span.set(key, undefined);
  } else if (placed.openedAt < gap.position && gap.continued.some((id) => Object.values(attributes).includes(id))) {
    // The reading has opened it anew, under another key.
    return [];
  }
  return [{ ...placed, frame: span.encode() }];
}
