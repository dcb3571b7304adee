// Reads and changes a published span in its encoding. Decoding it whole would cost more than making it did.
import { FLAGS_BYTES, PARENT_TAG_AT, SpanCursor } from "./block.js";
import { EVENT, type Scalar, SPAN, STATUS, VALUE, writePair } from "./fields.js";
import { Writer } from "./writer.js";

/** A field's tag is at `start`, and its value runs from `value` to `end`. */
export interface Field {
  tag: number;
  start: number;
  value: number;
  end: number;
}

export type Pair = [key: string, value: Scalar, double?: boolean];

const [VARINT, FIXED_64] = [0, 1];
const scratch = new Writer(4096);

function fieldAt(bytes: Buffer, start: number): Field {
  const tag = bytes[start]!;
  if ((tag & 7) === FIXED_64) return { tag, start, value: start + 1, end: start + 9 };
  let [at, size] = [start + 1, 0];
  for (let shift = 0, byte = 128; byte > 127; shift += 7) size |= ((byte = bytes[at++]!) & 127) << shift;
  return (tag & 7) === VARINT ? { tag, start, value: start + 1, end: at } : { tag, start, value: at, end: at + size };
}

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

  get parentId(): string | undefined {
    const at = this.#body + PARENT_TAG_AT;
    return this.frame[at] === SPAN.parentSpanId ? this.frame.toString("hex", at + 2, at + 10) : undefined;
  }

  get flags(): number {
    return this.frame.readUInt32LE(this.frame.length - 4);
  }

  /** All but the flags. */
  get fields(): Field[] {
    return (this.#fields ??= this.#fieldsIn(this.#body, this.frame.length - FLAGS_BYTES));
  }

  get events(): Field[] {
    return this.fields.filter(({ tag }) => tag === SPAN.event);
  }

  /** A status ends with its code. */
  get hasError(): boolean {
    return this.fields.some(({ tag, end }) => tag === SPAN.status && this.frame[end - 1] === STATUS.error);
  }

  /** The span's field with this tag, or that of one of its events. */
  field(tag: number, event?: Field): Field | undefined {
    return this.#partsOf(event).find((field) => field.tag === tag);
  }

  text(tag: number, event?: Field): string | undefined {
    const field = this.field(tag, event);
    return field && this.frame.toString("utf8", field.value, field.end);
  }

  millis(tag: number, event?: Field): number {
    return Number(this.frame.readBigUInt64LE(this.field(tag, event)!.value) / 1000n) / 1000;
  }

  count(field: Field | undefined): number {
    let count = 0;
    if (field) for (let at = field.end; at-- > field.value;) count = count * 128 + (this.frame[at]! & 127);
    return count;
  }

  /** Of the span, or of one of its events. A list counts as missing. */
  attribute(key: string, event?: Field): Scalar | undefined {
    const pair = this.#partsOf(event).find((each) => this.#hasKey(each, key, event ? EVENT.attribute : SPAN.attribute));
    if (!pair) return undefined;
    const { frame } = this;
    const value = fieldAt(frame, fieldAt(frame, fieldAt(frame, pair.value).end).value);
    if (value.tag === VALUE.string) return frame.toString("utf8", value.value, value.end);
    if (value.tag === VALUE.double) return frame.readDoubleLE(value.value);
    if (value.tag === VALUE.bool) return this.count(value) === 1;
    return value.tag === VALUE.int ? this.count(value) : undefined;
  }

  /** A copy with only the fields that `keep` wants, and with what `add` writes. */
  edited(keep: (field: Field) => boolean, add?: (out: Writer) => void): WireSpan {
    const { frame } = this;
    scratch.length = 0;
    const start = scratch.open(SPAN.frame, 2);
    let from = this.#body;
    for (const field of this.fields) {
      if (keep(field)) continue;
      if (from < field.start) scratch.bytes(frame.subarray(from, field.start));
      from = field.end;
    }
    scratch.bytes(frame.subarray(from, -FLAGS_BYTES));
    add?.(scratch);
    scratch.bytes(frame.subarray(-FLAGS_BYTES));
    scratch.close(start, 2);
    return new WireSpan(Buffer.from(scratch.view()));
  }

  /** A copy in which these attributes are added or replaced. */
  withAttributes(pairs: Pair[]): WireSpan {
    if (!pairs.length) return this;
    return this.edited(
      (field) => !pairs.some(([key]) => this.#hasKey(field, key, SPAN.attribute)),
      (out) => pairs.forEach(([key, value, double]) => writePair(out, SPAN.attribute, key, value, double)),
    );
  }

  /** The fields of an event. */
  partsOf(event: Field): Field[] {
    return this.#fieldsIn(event.value, event.end);
  }

  #partsOf(event: Field | undefined): Field[] {
    return event ? this.partsOf(event) : this.fields;
  }

  /** Keys are ASCII, and shorter than 128 bytes. */
  #hasKey({ tag, value }: Field, key: string, pairTag: number): boolean {
    if (tag !== pairTag || this.frame[value + 1] !== key.length) return false;
    for (let i = key.length; i--;) if (this.frame[value + 2 + i] !== key.charCodeAt(i)) return false;
    return true;
  }

  #fieldsIn(at: number, end: number): Field[] {
    const fields: Field[] = [];
    for (; at < end; at = fields.at(-1)!.end) fields.push(fieldAt(this.frame, at));
    return fields;
  }
}
