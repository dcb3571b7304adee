// Reads a few attributes straight from encoded spans. Decoding them whole would cost a fifth of following live runs.
import { SpanCursor } from "./block.js";
import type { Attributes, Span } from "./decode.js";
import { EVENT, SPAN, VALUE } from "./fields.js";
import { FIXED_64, VARINT } from "./wire-fields.js";

export type SkimmedSpan = Pick<Span, "start_ms" | "end_ms" | "attributes"> & {
  events: { name: string; attributes: Attributes }[];
};

/** Tells most keys apart without making a string of them. */
const fingerprint = (length: number, lastByte: number): number => length * 256 + lastByte;

export class Skimmer {
  /** The wanted keys, by fingerprint. These strings name the attributes, since a new string is slow as a property name. */
  readonly #keys = new Map<number, string[]>();
  readonly #eventParts: string[];
  #block: Buffer = Buffer.alloc(0);
  #at = 0;

  /** Keeps the scalars and lists of strings under `keys`, and the events whose names contain one of `eventParts`. */
  constructor(keys: string[], ...eventParts: string[]) {
    for (const key of keys) {
      const print = fingerprint(key.length, key.charCodeAt(key.length - 1));
      this.#keys.set(print, [...(this.#keys.get(print) ?? []), key]);
    }
    this.#eventParts = eventParts;
  }

  spansOf(block: Buffer): SkimmedSpan[] {
    this.#block = block;
    const mayHaveEvents = this.#eventParts.some((part) => block.includes(part));
    const spans: SkimmedSpan[] = [];
    for (const cursor = new SpanCursor(block); cursor.next();) {
      const span: SkimmedSpan = { start_ms: 0, end_ms: 0, attributes: {}, events: [] };
      for (this.#at = cursor.body; this.#at < cursor.end && block[this.#at] !== SPAN.flags;) {
        const tag = block[this.#at]!;
        const end = this.#enter();
        if (tag === SPAN.attribute) this.#pair(span.attributes);
        else if (tag === SPAN.start) span.start_ms = this.#millis();
        else if (tag === SPAN.end) span.end_ms = this.#millis();
        else if (tag === SPAN.event && mayHaveEvents) this.#event(end, span);
        this.#at = end;
      }
      spans.push(span);
    }
    return spans;
  }

  #event(eventEnd: number, { events }: SkimmedSpan): void {
    const event = { name: "", attributes: {} };
    while (this.#at < eventEnd) {
      const tag = this.#block[this.#at];
      const end = this.#enter();
      if (tag === EVENT.name) {
        event.name = this.#block.toString("utf8", this.#at, end);
        if (!this.#eventParts.some((part) => event.name.includes(part))) return;
      } else if (tag === EVENT.attribute) this.#pair(event.attributes);
      this.#at = end;
    }
    events.push(event);
  }

  #pair(into: Attributes): void {
    const block = this.#block;
    const keyEnd = this.#enter();
    const key = this.#keyUpTo(keyEnd);
    if (key === undefined) return;
    this.#at = keyEnd;
    this.#enter();
    const tag = block[this.#at];
    const end = this.#enter();
    if (tag === VALUE.string) into[key] = block.toString("utf8", this.#at, end);
    else if (tag === VALUE.double) into[key] = block.readDoubleLE(this.#at);
    else if (tag === VALUE.int) into[key] = this.#varint();
    else if (tag === VALUE.bool) into[key] = this.#varint() !== 0;
    else if (tag === VALUE.array) into[key] = this.#texts(end);
  }

  #keyUpTo(end: number): string | undefined {
    const block = this.#block;
    const start = this.#at;
    const keys = this.#keys.get(fingerprint(end - start, block[end - 1]!));
    if (!keys) return undefined;
    for (const key of keys) {
      let left = key.length;
      while (left && block[start + left - 1] === key.charCodeAt(left - 1)) left--;
      if (!left) return key;
    }
    return undefined;
  }

  #texts(listEnd: number): string[] {
    const texts: string[] = [];
    while (this.#at < listEnd) {
      this.#enter();
      const isText = this.#block[this.#at] === VALUE.string;
      const end = this.#enter();
      if (isText) texts.push(this.#block.toString("utf8", this.#at, end));
      this.#at = end;
    }
    return texts;
  }

  /** Moves to the value of the field that begins here, and returns where that ends. */
  #enter(): number {
    const wireType = this.#block[this.#at++]! & 7;
    if (wireType === FIXED_64) return this.#at + 8;
    const start = this.#at;
    const number = this.#varint();
    if (wireType !== VARINT) return this.#at + number;
    const end = this.#at;
    this.#at = start;
    return end;
  }

  #varint(): number {
    let byte = this.#block[this.#at++]!;
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) value += ((byte = this.#block[this.#at++]!) & 127) * scale;
    return value;
  }

  #millis(): number {
    return Number(this.#block.readBigUInt64LE(this.#at) / 1000n) / 1000;
  }
}
