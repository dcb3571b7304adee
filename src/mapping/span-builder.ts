import type { JsonObject } from "../json.js";
import type { Level } from "../model/mappings.js";
import { LOCAL_PARENT_FLAGS, writePlaceholderIds } from "../otlp/block.js";
import { EVENT, SPAN, STATUS } from "../otlp/fields.js";
import { Writer } from "../otlp/writer.js";
import { Attribute } from "./attribute.js";
import { FieldWriter } from "./field-writer.js";
import type { EventRule } from "./rules.js";
import { type Overflow, SpanDraft } from "./span-draft.js";

const ERROR_TYPE = new Attribute("error.type", "code", SPAN.attribute);
const UNKNOWN_ERROR = "_OTHER";
const MAX_KEPT_BUFFER = 1 << 20;
/** The keys of overflow spans lie above all that formats give, so they move no other span's id. */
const FIRST_OVERFLOW_KEY = 0x6000_0000;

/** The type of overflow spans, as a key of a mapping's `refs`. */
export const OVERFLOW_TYPE = "events";

/** Gives an overflow span its name and writes its attributes. `last` is the position of its last event. */
type DescribeOverflow = (draft: SpanDraft, last: number) => void;

/** The last builder's buffer, for the next one to use. Most runs are small, and would each allocate one. */
let spareOutput: Writer | undefined;

/** A failure's code as `error.type` may carry it. */
export const errorTypeOf = (code: unknown): string => ERROR_TYPE.allow(code) ?? UNKNOWN_ERROR;

/**
 * Encodes one trace's spans. A value from a trace gets in only through an `Attribute`, and so through its guard.
 *
 * No governance event is dropped. When a span is full of them, the next ones go to an overflow span beneath it, which
 * ends when it is full in turn, or with its parent. Its key and its positions follow from the events alone, so they
 * are the same at every reading.
 */
export class SpanBuilder extends FieldWriter {
  readonly level: Level;
  readonly #describeOverflow: DescribeOverflow | undefined;
  #out: Writer | undefined;
  #spanStart = 0;
  /** Where the event that is being written has its tag, and where its fields begin. */
  #eventFrom = 0;
  #eventStart = 0;
  #eventTime = 0;
  #eventIsGovernance = false;
  #lastOverflowKey = 0;

  constructor(level: Level, describeOverflow?: DescribeOverflow) {
    super();
    this.level = level;
    this.#describeOverflow = describeOverflow;
  }

  get pendingBytes(): number {
    return this.#out?.length ?? 0;
  }

  /** Takes a log record, which goes with the spans until they are published. */
  addFrame(frame: Writer): void {
    this.#output().append(frame);
  }

  /** The spans ended since the last call, as a block whose ids are not assigned yet. */
  take(): Buffer {
    const out = this.#output();
    const block = out.take();
    this.#out = undefined;
    if (out.buffer.length <= MAX_KEPT_BUFFER) spareOutput = out;
    return block;
  }

  /**
   * Adds an event as the level and its rule say: as attributes of the span, as a count, or as a span event.
   * For a span event it returns a writer: add any further attributes there, then call `endEvent`.
   */
  beginEvent(draft: SpanDraft, rule: EventRule, time: number, fields: JsonObject): Writer | undefined {
    rule.onEvent?.(fields);
    if (rule.level === "span") return void this.setFields(draft, rule.fields, fields);
    if (this.level === "summary" && !rule.isInSummary(fields)) {
      return void (draft.counts ??= new Map()).set(rule, (draft.counts.get(rule) ?? 0) + 1);
    }
    this.#eventIsGovernance = rule.isGovernance(fields);
    if (!this.#eventIsGovernance && draft.isFull) {
      draft.droppedEvents++;
      return void this.omissions.routineEvents++;
    }
    const out = draft.eventWriter();
    this.#eventTime = time;
    this.#eventFrom = out.length;
    this.#eventStart = out.open(SPAN.event);
    out.time(EVENT.time, time);
    out.bytes(rule.encodedName);
    this.writeEventFields(out, rule.fields, fields);
    return out;
  }

  /** `position` is the event's place in the trace. */
  endEvent(draft: SpanDraft, position: number): void {
    draft.events.close(this.#eventStart);
    const size = draft.events.length - this.#eventFrom;
    if (this.#eventIsGovernance && (draft.overflow || !draft.hasRoomForGovernance(size)))
      this.#moveToOverflow(draft, size, position);
    else this.omissions.routineEvents += draft.keepEvent(size, this.#eventIsGovernance);
  }

  /**
   * Starts to encode a span that ends at the event in position `closedAt`. Write the attributes that are known only
   * now to the result, then call `endSpan`. The draft is left as it was, so an open span can be encoded early.
   */
  beginSpan(draft: SpanDraft, end: number, closedAt: number): Writer {
    if (draft.overflow) this.#encodeOverflow(draft.overflow, closedAt);
    const out = this.#output();
    this.#spanStart = out.open(SPAN.frame, 2);
    writePlaceholderIds(out, draft, closedAt);
    out.string(SPAN.name, draft.name);
    out.varint(SPAN.kind, draft.kind);
    out.time(SPAN.start, draft.start);
    out.time(SPAN.end, Math.max(end, draft.start));
    return out;
  }

  /** `errorCode` is undefined for a span that is not in error. */
  endSpan(draft: SpanDraft, errorCode: unknown, withRoutineEvents: boolean = true): void {
    const out = this.#output();
    const errorType = errorCode === undefined ? undefined : errorTypeOf(errorCode);
    if (errorType !== errorCode) this.omissions.value(ERROR_TYPE.key);
    ERROR_TYPE.write(out, errorType);
    // Backends list attributes in this order, so what a span found out comes before what it began with.
    out.append(draft.attributes);
    if (draft.counts) for (const [rule, count] of draft.counts) rule.counter.write(out, count);
    if (draft.droppedAttributes) out.varint(SPAN.droppedAttributes, draft.droppedAttributes);
    draft.writeEvents(out, withRoutineEvents);
    if (errorType !== undefined) {
      const status = out.open(SPAN.status);
      out.string(STATUS.message, errorType);
      out.varint(STATUS.code, STATUS.error);
      out.close(status);
    }
    out.bytes(LOCAL_PARENT_FLAGS);
    out.close(this.#spanStart, 2);
  }

  #output(): Writer {
    if (!this.#out) [this.#out, spareOutput] = [spareOutput ?? new Writer(16_384), undefined];
    return this.#out;
  }

  #moveToOverflow(parent: SpanDraft, size: number, position: number): void {
    const time = this.#eventTime;
    if (parent.overflow && !parent.overflow.draft.hasRoomForGovernance(size)) {
      this.#encodeOverflow(parent.overflow, position);
      parent.overflow.draft.release();
      parent.overflow = undefined;
    }
    if (!parent.overflow) {
      // A Pilotage step has all its events at one position.
      this.#lastOverflowKey = Math.max(this.#lastOverflowKey + 1, FIRST_OVERFLOW_KEY + position);
      parent.overflow = { draft: new SpanDraft(this.#lastOverflowKey, parent.key, position, time), end: time, last: 0 };
    }
    const { overflow, events } = parent;
    const { draft } = overflow;
    draft.eventWriter().bytes(events.buffer.subarray(events.length - size, events.length));
    draft.keepEvent(size, true);
    events.length -= size;
    draft.start = Math.min(draft.start, time);
    overflow.end = Math.max(overflow.end, time);
    overflow.last = position;
  }

  #encodeOverflow({ draft, end, last }: Overflow, closedAt: number): void {
    draft.attributes.length = 0;
    this.#describeOverflow?.(draft, last);
    this.beginSpan(draft, end, closedAt);
    this.endSpan(draft, undefined);
  }
}
