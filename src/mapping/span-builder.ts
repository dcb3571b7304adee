import { isObject, type JsonObject, objectOrEmpty } from "../json.js";
import { SPAN_LIMITS } from "../limits.js";
import { LOCAL_PARENT_FLAGS, writeUnsignedIds } from "../otlp/block.js";
import { EVENT, SPAN } from "../otlp/fields.js";
import { Writer } from "../otlp/writer.js";
import { Attribute } from "./attribute.js";
import type { Field, FieldList } from "./field-list.js";
import type { EventRule } from "./rules.js";
import type { SpanDraft } from "./span-draft.js";
import type { Level } from "../model/mappings.js";

const ERROR_STATUS = Buffer.from([SPAN.status, 2, 0x18, 2]);
const ERROR_TYPE = new Attribute("error.type", "code", SPAN.attribute);
const UNKNOWN_ERROR = "_OTHER";
const MAX_KEPT_BUFFER = 1 << 20;

let spareOutput: Writer | undefined;

/** A failure's code as `error.type` may carry it. */
export const errorTypeOf = (code: unknown): string => ERROR_TYPE.allow(code) ?? UNKNOWN_ERROR;

/** Encodes one trace's spans. A value from a trace gets in only through an `Attribute`, and so through its guard. */
export class SpanBuilder {
  readonly level: Level;
  /** Values that a guard left out. */
  omitted = 0;
  #out: Writer | undefined;
  #spanStart = 0;
  #eventFrom = 0;
  #eventStart = 0;
  #eventIsGovernance = false;

  constructor(level: Level) {
    this.level = level;
  }

  get pendingBytes(): number {
    return this.#out?.length ?? 0;
  }

  /** The spans ended since the last call, as an unsigned block. */
  take(): Buffer {
    const out = this.#output();
    const block = out.take();
    this.#out = undefined;
    if (out.buffer.length <= MAX_KEPT_BUFFER) spareOutput = out;
    return block;
  }

  write(out: Writer, attribute: Attribute, value: unknown): void {
    if (!attribute.write(out, value)) this.omitted++;
  }

  /** Each attribute may be set once on a span. */
  set(draft: SpanDraft, attribute: Attribute, value: unknown): void {
    this.write(draft.attributes, attribute, value);
  }

  /**
   * Adds an event as the level and its rule say: as attributes of the span, as a count, or as a span event.
   * For a span event it returns a writer: add any further attributes there, then call `endEvent`.
   */
  beginEvent(draft: SpanDraft, rule: EventRule, time: number, fields: JsonObject): Writer | undefined {
    if (rule.level === "span") return void this.#setFields(draft, rule.fields, fields);
    const governance = rule.isGovernance(fields);
    if (!governance && this.level === "summary") {
      return void (draft.counts ??= new Map()).set(rule, (draft.counts.get(rule) ?? 0) + 1);
    }
    const out = draft.beginEvent(governance);
    if (!out) return undefined;
    this.#eventIsGovernance = governance;
    this.#eventFrom = out.length;
    this.#eventStart = out.open(SPAN.event);
    out.time(EVENT.time, time);
    out.bytes(rule.encodedName);
    this.#writeFields(out, rule.fields, fields);
    return out;
  }

  endEvent(draft: SpanDraft): void {
    draft.events.close(this.#eventStart);
    draft.endEvent(draft.events.length - this.#eventFrom, this.#eventIsGovernance);
  }

  /**
   * Starts to encode a span that ends at the event in position `closedAt`. Write the attributes that are known only
   * now to the result, then call `endSpan`. The draft is left as it was, so an open span can be encoded early.
   */
  beginSpan(draft: SpanDraft, end: number, closedAt: number): Writer {
    const out = this.#output();
    this.#spanStart = out.open(SPAN.frame, 2);
    writeUnsignedIds(out, draft, closedAt);
    out.string(SPAN.name, draft.name);
    out.varint(SPAN.kind, draft.kind);
    out.time(SPAN.start, draft.start);
    out.time(SPAN.end, Math.max(end, draft.start));
    return out;
  }

  /** `errorCode` is undefined for a span that is not in error. */
  endSpan(draft: SpanDraft, errorCode: unknown, withEvents: boolean = true): void {
    const out = this.#output();
    if (errorCode !== undefined && (errorCode === null || !ERROR_TYPE.write(out, errorCode))) {
      ERROR_TYPE.write(out, UNKNOWN_ERROR);
      this.omitted++;
    }
    // Backends list attributes in this order, so what a span found out comes before what it began with.
    out.append(draft.attributes);
    if (draft.counts) for (const [rule, count] of draft.counts) rule.counter.write(out, count);
    if (draft.droppedAttributes) out.varint(SPAN.droppedAttributes, draft.droppedAttributes);
    if (withEvents) out.append(draft.events);
    if (draft.droppedEvents) out.varint(SPAN.droppedEvents, draft.droppedEvents);
    if (errorCode !== undefined) out.bytes(ERROR_STATUS);
    out.bytes(LOCAL_PARENT_FLAGS);
    out.close(this.#spanStart, 2);
  }

  #output(): Writer {
    if (!this.#out) [this.#out, spareOutput] = [spareOutput ?? new Writer(16_384), undefined];
    return this.#out;
  }

  #setFields(draft: SpanDraft, { fields }: FieldList, source: JsonObject): void {
    const out = draft.attributes;
    for (const field of fields) {
      const value = source[field.name];
      if (value === undefined || value === null || (draft.fieldKeys ??= []).includes(field.name)) continue;
      const before = out.length;
      draft.fieldKeys.push(field.name);
      this.#writeField(out, field, value);
      if (out.length <= SPAN_LIMITS.attributeBytes) continue;
      out.length = before;
      draft.droppedAttributes++;
    }
  }

  #writeFields(out: Writer, list: FieldList, source: JsonObject): void {
    const { fields, values } = list;
    for (let i = list.gather(source); i < fields.length; i++) {
      const value = values[i];
      if (value === undefined) continue;
      values[i] = undefined;
      if (value !== null) this.#writeField(out, fields[i]!, value);
    }
  }

  #writeField(out: Writer, field: Field, value: unknown): void {
    if (field.attribute) this.write(out, field.attribute, value);
    else if (Array.isArray(value)) this.#writeColumns(out, field.children, value);
    else if (isObject(value)) this.#writeFields(out, field.children, value);
    else this.omitted++;
  }

  /** A list of objects gives one list for each field. */
  #writeColumns(out: Writer, { fields }: FieldList, rows: unknown[]): void {
    for (const { name, attribute, children } of fields) {
      const column: unknown[] = [];
      for (const row of rows) {
        const value = objectOrEmpty(row)[name] ?? [];
        if (Array.isArray(value)) for (const item of value) column.push(item);
        else column.push(value);
      }
      if (!attribute) this.#writeColumns(out, children, column);
      else if (!attribute.writeList(out, column)) this.omitted++;
    }
  }
}
