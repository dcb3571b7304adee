// Reads and changes a published span in its encoding. Decoding it whole would cost more than making it did.
import { FLAGS_BYTES, PARENT_TAG_AT, SpanCursor } from "./block.js";
import { EVENT, type Scalar, SPAN, STATUS, VALUE, writePair } from "./fields.js";
import { type Field, fieldAt, fieldsIn, hasKey } from "./wire-fields.js";
import { Writer } from "./writer.js";

export type { Field };
export type Pair = [key: string, value: Scalar, double?: boolean];

/** A change to a span: the fields that it takes out, and what it writes after those that are left. */
export interface Edit {
  drops?: (field: Field) => boolean;
  add?: (out: Writer) => void;
}

/** An event begins with its time, and then has its name. */
const EVENT_NAME_AT = 9;
const scratch = new Writer(4096);

export class WireSpan {
  readonly frame: Buffer;
  readonly #body: number;
  #fields: Field[] | undefined;

  constructor(frame: Buffer) {
    this.frame = frame;
    this.#body = fieldAt(frame, 0).value;
  }

  static *of(block: Buffer): Generator<WireSpan> {
    for (const cursor = new SpanCursor(block); cursor.next();)
      yield new WireSpan(block.subarray(cursor.start, cursor.end));
  }

  get traceId(): string {
    return this.frame.toString("hex", this.#body + 2, this.#body + 18);
  }

  get id(): string {
    return this.frame.toString("hex", this.#body + 20, this.#body + PARENT_TAG_AT);
  }

  get hasParent(): boolean {
    return this.frame[this.#body + PARENT_TAG_AT] === SPAN.parentSpanId;
  }

  get parentId(): string | undefined {
    const at = this.#body + PARENT_TAG_AT;
    return this.hasParent ? this.frame.toString("hex", at + 2, at + 10) : undefined;
  }

  get flags(): number {
    return this.frame.readUInt32LE(this.frame.length - 4);
  }

  /** Every field but the flags. */
  get fields(): Field[] {
    return (this.#fields ??= fieldsIn(this.frame, this.#body, this.frame.length - FLAGS_BYTES));
  }

  get events(): Field[] {
    return this.fields.filter(({ tag }) => tag === SPAN.event);
  }

  /** A status ends with its code. */
  get hasError(): boolean {
    const status = this.field(SPAN.status);
    return status !== undefined && this.frame[status.end - 1] === STATUS.error;
  }

  /** The span's field with this tag, or that of one of its events. */
  field(tag: number, event?: Field): Field | undefined {
    for (const field of event ? this.partsOf(event) : this.fields) if (field.tag === tag) return field;
    return undefined;
  }

  text(tag: number): string | undefined {
    const field = this.field(tag);
    return field && this.frame.toString("utf8", field.value, field.end);
  }

  nameOf(event: Field): string {
    const { value, end } = fieldAt(this.frame, event.value + EVENT_NAME_AT);
    return this.frame.toString("utf8", value, end);
  }

  millis(tag: number, event?: Field): number {
    return Number(this.frame.readBigUInt64LE(this.field(tag, event)!.value) / 1000n) / 1000;
  }

  /** The value of a varint field, or 0 without the field. */
  count(field: Field | undefined): number {
    let count = 0;
    if (field) for (let at = field.end; at-- > field.value;) count = count * 128 + (this.frame[at]! & 127);
    return count;
  }

  /** An attribute of the span, or of one of its events. A list counts as missing. */
  attribute(key: string, event?: Field): Scalar | undefined {
    const pair = this.#pair(key, event);
    if (!pair) return undefined;
    const { frame } = this;
    const value = fieldAt(frame, fieldAt(frame, fieldAt(frame, pair.value).end).value);
    if (value.tag === VALUE.string) return frame.toString("utf8", value.value, value.end);
    if (value.tag === VALUE.double) return frame.readDoubleLE(value.value);
    if (value.tag === VALUE.bool) return this.count(value) === 1;
    return value.tag === VALUE.int ? this.count(value) : undefined;
  }

  /** A copy with all these changes, or the span itself if there are none. */
  edited(...edits: (Edit | undefined)[]): WireSpan {
    if (!edits.some(Boolean)) return this;
    const { frame } = this;
    scratch.length = 0;
    const start = scratch.open(SPAN.frame, 2);
    const dropped = edits.flatMap((edit) => (edit?.drops ? this.fields.filter(edit.drops) : []));
    let from = this.#body;
    for (const field of dropped.sort((a, b) => a.start - b.start)) {
      if (from < field.start) scratch.copy(frame, from, field.start);
      from = field.end;
    }
    scratch.copy(frame, from, frame.length - FLAGS_BYTES);
    for (const edit of edits) edit?.add?.(scratch);
    scratch.copy(frame, frame.length - FLAGS_BYTES, frame.length);
    scratch.close(start, 2);
    const copy = Buffer.allocUnsafe(scratch.length);
    copy.set(scratch.view());
    return new WireSpan(copy);
  }

  /** The edit that adds these attributes, or replaces them. */
  setting(pairs: Pair[]): Edit | undefined {
    if (!pairs.length) return undefined;
    const replaced = pairs.map(([key]) => this.#pair(key));
    const add = (out: Writer): void => {
      for (const [key, value, double] of pairs) writePair(out, SPAN.attribute, key, value, double);
    };
    return replaced.some(Boolean) ? { drops: (field) => replaced.includes(field), add } : { add };
  }

  withAttributes(pairs: Pair[]): WireSpan {
    return this.edited(this.setting(pairs));
  }

  /** The fields of an event. */
  partsOf(event: Field): Field[] {
    return fieldsIn(this.frame, event.value, event.end);
  }

  #pair(key: string, event?: Field): Field | undefined {
    const { frame } = this;
    const fields = event ? this.partsOf(event) : this.fields;
    const tag = event ? EVENT.attribute : SPAN.attribute;
    for (let i = 0; i < fields.length; i++) {
      const field = fields[i]!;
      // The key's length is compared here, since most keys differ in it and a call costs more.
      if (field.tag === tag && frame[field.value + 1] === key.length && hasKey(frame, field, key)) return field;
    }
    return undefined;
  }
}
