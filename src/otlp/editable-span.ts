// Takes one of our encoded spans apart, for the rare ones that must change after they were encoded.
import { asBuffer, FLAGS_BYTES, type Place, placeOf, SpanCursor } from "./block.js";
import { decodeSpans, type Span } from "./decode.js";
import { type AttributeValue, SPAN, writePair } from "./fields.js";
import { fieldAt, fieldsIn, hasKey } from "./wire-fields.js";
import { encoded } from "./writer.js";

type SpanEvent = Span["events"][number];

export class EditableSpan {
  /** The span as it was before any edit. */
  readonly original: Span;
  readonly place: Place;
  #fields: Buffer[];

  /** `frame` is one span, before its ids are assigned. It is left as it is. */
  constructor(frame: Uint8Array) {
    const bytes = asBuffer(frame);
    const cursor = new SpanCursor(bytes);
    cursor.next();
    const flagsAt = cursor.end - FLAGS_BYTES;
    this.#fields = fieldsIn(bytes, cursor.body, flagsAt).map(({ start, end }) => bytes.subarray(start, end));
    this.#fields.push(bytes.subarray(flagsAt, cursor.end));
    this.place = placeOf(bytes, cursor.body);
    this.original = decodeSpans(bytes)[0]!;
  }

  rename(name: string, kind: number): void {
    const at = this.#indexOf(SPAN.name);
    this.#fields[at] = encoded((out) => out.string(SPAN.name, name));
    this.#fields[at + 1] = encoded((out) => out.varint(SPAN.kind, kind));
  }

  nestUnder(parentKey: number): void {
    const parent = Buffer.from([SPAN.parentSpanId, 8, ...Buffer.alloc(8)]);
    parent.writeUInt32LE(parentKey, 2);
    this.#remove(SPAN.parentSpanId);
    this.#fields.splice(this.#indexOf(SPAN.name), 0, parent);
  }

  /** Undefined removes the attribute. */
  set(key: string, value: AttributeValue | undefined, double: boolean = false): void {
    this.#fields = this.#fields.filter(
      (field) => field[0] !== SPAN.attribute || !hasKey(field, fieldAt(field, 0), key),
    );
    if (value === undefined) return;
    const pair = encoded((out) => writePair(out, SPAN.attribute, key, value, double));
    this.#fields.splice(this.#indexOf(SPAN.end) + 1, 0, pair);
  }

  /** Returns how many events are left. It goes by the original's events, so it may be called only once. */
  keepEvents(keep: (event: SpanEvent) => boolean): number {
    const kept = this.original.events.map(keep);
    let index = 0;
    this.#fields = this.#fields.filter((field) => field[0] !== SPAN.event || kept[index++]);
    return kept.filter(Boolean).length;
  }

  clearError(): void {
    this.set("error.type", undefined);
    this.#remove(SPAN.status);
  }

  encode(): Buffer {
    return encoded((out) => {
      const start = out.open(SPAN.frame, 2);
      for (const field of this.#fields) out.bytes(field);
      out.close(start, 2);
    });
  }

  #indexOf(tag: number): number {
    return this.#fields.findIndex((field) => field[0] === tag);
  }

  #remove(tag: number): void {
    this.#fields = this.#fields.filter((field) => field[0] !== tag);
  }
}
