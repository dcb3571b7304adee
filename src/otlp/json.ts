// Turns our own encoded spans into OTLP/JSON, bytes to bytes, without making objects or strings. It is no general decoder,
// and relies on how we write a span:
//
// - It begins with its ids, name, kind, start and end, in that order, and ends with its flags.
// - Its events lie together, and so do its links. Its attributes may stand anywhere between its end time and its flags.
// - Its strings need no escaping, but for a trace state, a status message and a preset's JSON object.
import { SpanCursor } from "./block.js";
import { EVENT, LINK, SPAN, STATUS, VALUE } from "./fields.js";

/** Text as 32-bit words, which copy several times faster than short byte arrays do. */
interface Literal {
  words: Int32Array;
  length: number;
}

function literal(text: string): Literal {
  const words = new Int32Array(Math.ceil(text.length / 4));
  const view = new DataView(words.buffer);
  Buffer.from(words.buffer).write(text);
  return { words: words.map((_, i) => view.getInt32(4 * i, true)), length: text.length };
}

const TEXT = {
  traceId: literal('{"traceId":"'),
  spanId: literal('","spanId":"'),
  parentSpanId: literal('","parentSpanId":"'),
  name: literal('","name":"'),
  kind: literal('","kind":'),
  start: literal(',"startTimeUnixNano":"'),
  end: literal('","endTimeUnixNano":"'),
  attributes: literal('","attributes":['),
  events: literal(',"events":['),
  links: literal(',"links":['),
  eventTime: literal('{"timeUnixNano":"'),
  droppedAttributes: literal(',"droppedAttributesCount":'),
  droppedEvents: literal(',"droppedEventsCount":'),
  error: literal(',"status":{"code":2'),
  ok: literal(',"status":{"code":1'),
  message: literal(',"message":'),
  traceState: literal(',"traceState":'),
  flags: literal(',"flags":'),
  key: literal('{"key":"'),
  value: literal('","value":'),
  string: literal('{"stringValue":"'),
  int: literal('{"intValue":"'),
  endQuoted: literal('"}'),
  true: literal('{"boolValue":true}'),
  false: literal('{"boolValue":false}'),
  double: literal('{"doubleValue":'),
  array: literal('{"arrayValue":{"values":['),
  endArray: literal("]}}"),
};
const [COMMA, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x2c, 0x5d, 0x7b, 0x7d];
const HEX = Buffer.from("0123456789abcdef");
/** No field grows more than this: an empty list item of 4 bytes takes 19, and an escape takes 6 for 1. */
const MAX_GROWTH = 8;

class Transcoder {
  #source: Buffer = Buffer.alloc(0);
  #sourceView: DataView = new DataView(new ArrayBuffer(0));
  #at = 0;
  #out: Buffer = Buffer.alloc(0);
  #outView: DataView = this.#sourceView;
  #length = 0;

  run(block: Buffer): Buffer {
    this.#source = block;
    this.#sourceView = new DataView(block.buffer, block.byteOffset, block.length);
    this.#length = 0;
    for (const cursor = new SpanCursor(block); cursor.next();) {
      this.#reserve(MAX_GROWTH * (cursor.end - cursor.start), block.length);
      if (cursor.start) this.#byte(COMMA);
      this.#at = cursor.body;
      this.#span(cursor.end);
    }
    return Buffer.from(this.#out.subarray(0, this.#length));
  }

  #reserve(bytes: number, spare: number): void {
    if (this.#length + bytes <= this.#out.length) return;
    const larger = Buffer.allocUnsafeSlow(this.#length + bytes + 2 * spare);
    this.#out.copy(larger, 0, 0, this.#length);
    this.#out = larger;
    this.#outView = new DataView(larger.buffer);
  }

  #span(end: number): void {
    this.#id(TEXT.traceId);
    this.#id(TEXT.spanId);
    if (this.#source[this.#at] === SPAN.parentSpanId) this.#id(TEXT.parentSpanId);
    this.#string(TEXT.name);
    this.#integer(TEXT.kind);
    this.#time(TEXT.start);
    this.#time(TEXT.end);
    this.#literal(TEXT.attributes);
    const rest = this.#at;
    // A root's context is added after its events, so attributes can stand in two places.
    for (let count = 0; this.#source[this.#at] !== SPAN.flags && this.#at < end;) {
      if (this.#source[this.#at] === SPAN.attribute) this.#pair(count++);
      else this.#skip();
    }
    this.#byte(CLOSE_LIST);
    for (this.#at = rest; this.#at < end;) this.#spanField();
    this.#byte(CLOSE_OBJECT);
  }

  #spanField(): void {
    const tag = this.#source[this.#at];
    if (tag === SPAN.event || tag === SPAN.link) {
      this.#literal(tag === SPAN.event ? TEXT.events : TEXT.links);
      for (let count = 0; this.#source[this.#at] === tag; count++) {
        if (count) this.#byte(COMMA);
        this.#eventOrLink(tag);
      }
      this.#byte(CLOSE_LIST);
    } else if (tag === SPAN.droppedAttributes) this.#integer(TEXT.droppedAttributes);
    else if (tag === SPAN.droppedEvents) this.#integer(TEXT.droppedEvents);
    else if (tag === SPAN.flags) {
      this.#literal(TEXT.flags);
      // The top half is left out, since it may hold the number of a resource: see resource-marks.ts.
      this.#digits(this.#source.readUInt16LE(this.#at + 2), 1);
      this.#at += 6;
    } else if (tag === SPAN.traceState) this.#escapedString(TEXT.traceState);
    else if (tag === SPAN.status) this.#status();
    else this.#skip();
  }

  /** A status ends with its code. */
  #status(): void {
    const end = this.#varint() + this.#at;
    this.#literal(this.#source[end - 1] === STATUS.ok ? TEXT.ok : TEXT.error);
    while (this.#at < end) {
      if (this.#source[this.#at] === STATUS.message) this.#escapedString(TEXT.message);
      else this.#skip();
    }
    this.#byte(CLOSE_OBJECT);
  }

  #eventOrLink(tag: number): void {
    const end = this.#varint() + this.#at;
    if (tag === SPAN.event) {
      this.#time(TEXT.eventTime);
      this.#string(TEXT.name);
    } else {
      this.#id(TEXT.traceId);
      this.#id(TEXT.spanId);
    }
    this.#literal(TEXT.attributes);
    const attribute = tag === SPAN.event ? EVENT.attribute : LINK.attribute;
    for (let count = 0; this.#at < end && this.#source[this.#at] === attribute;) this.#pair(count++);
    this.#byte(CLOSE_LIST);
    if (this.#at < end && this.#source[this.#at] === LINK.traceState) this.#escapedString(TEXT.traceState);
    if (this.#at < end) {
      this.#literal(TEXT.flags);
      this.#digits(this.#source.readUInt32LE(this.#at + 1), 1);
      this.#at += 5;
    }
    this.#byte(CLOSE_OBJECT);
  }

  /** `index` is the attribute's place in its list. */
  #pair(index: number): void {
    if (index) this.#byte(COMMA);
    this.#varint();
    this.#string(TEXT.key);
    this.#literal(TEXT.value);
    this.#value();
    this.#byte(CLOSE_OBJECT);
  }

  #value(): void {
    this.#varint();
    const tag = this.#source[this.#at];
    if (tag === VALUE.string || tag === VALUE.int) {
      if (tag === VALUE.int) this.#integer(TEXT.int);
      else if (this.#source[this.#at + 2] === OPEN_OBJECT) this.#jsonText();
      else this.#string(TEXT.string);
      this.#literal(TEXT.endQuoted);
    } else if (tag === VALUE.bool) this.#literal(this.#varint() ? TEXT.true : TEXT.false);
    else if (tag === VALUE.double) {
      this.#literal(TEXT.double);
      this.#length += this.#out.write(`${this.#source.readDoubleLE(this.#at + 1)}}`, this.#length);
      this.#at += 9;
    } else {
      this.#literal(TEXT.array);
      for (let end = this.#varint() + this.#at, count = 0; this.#at < end; count++) {
        if (count) this.#byte(COMMA);
        this.#value();
      }
      this.#literal(TEXT.endArray);
    }
  }

  /** Passes a one-byte tag and reads the number after it. */
  #varint(): number {
    const source = this.#source;
    let at = this.#at + 1;
    let byte = source[at++]!;
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) value += ((byte = source[at++]!) & 127) * scale;
    this.#at = at;
    return value;
  }

  #skip(): void {
    const hasLength = (this.#source[this.#at]! & 7) === 2;
    const value = this.#varint();
    if (hasLength) this.#at += value;
  }

  #byte(byte: number): void {
    this.#out[this.#length++] = byte;
  }

  #literal({ words, length }: Literal): void {
    const view = this.#outView;
    const at = this.#length;
    for (let i = 0; i < words.length; i++) view.setInt32(at + 4 * i, words[i]!, true);
    this.#length = at + length;
  }

  #id(before: Literal): void {
    this.#literal(before);
    for (const end = this.#varint() + this.#at; this.#at < end; this.#at++) {
      const byte = this.#source[this.#at]!;
      this.#byte(HEX[byte >> 4]!);
      this.#byte(HEX[byte & 15]!);
    }
  }

  /** Guards admit no quote, backslash or control character, so strings are copied as they are. */
  #string(before: Literal): void {
    this.#literal(before);
    const size = this.#varint();
    const from = this.#sourceView;
    const to = this.#outView;
    const at = this.#at;
    const length = this.#length;
    // Copying up to three bytes too many is safe: a span's flags follow every string, and later text overwrites them.
    for (let i = 0; i < size; i += 4) to.setInt32(length + i, from.getInt32(at + i, true), true);
    this.#at = at + size;
    this.#length = length + size;
  }

  /** For the rare strings that need not have passed a guard. */
  #escapedString(before: Literal): void {
    this.#literal(before);
    const end = this.#varint() + this.#at;
    this.#length += this.#out.write(JSON.stringify(this.#source.toString("utf8", this.#at, end)), this.#length);
    this.#at = end;
  }

  /** A backend's preset may write a short JSON object as a string, the only value that has quotes in it. */
  #jsonText(): void {
    this.#literal(TEXT.string);
    const end = this.#varint() + this.#at;
    const escaped = JSON.stringify(this.#source.toString("utf8", this.#at, end)).slice(1, -1);
    this.#length += this.#out.write(escaped, this.#length);
    this.#at = end;
  }

  #integer(before: Literal): void {
    this.#literal(before);
    const value = this.#varint();
    if (value < 1e9) this.#digits(value, 1);
    else this.#length += this.#out.write(String(value), this.#length);
  }

  /** Writes a number below 2^31 in decimal, padded with zeros to `width`. */
  #digits(value: number, width: number): void {
    for (let bound = 10 ** width; value >= bound; bound *= 10) width++;
    const out = this.#out;
    for (let at = this.#length + width - 1, rest = value | 0; at >= this.#length; at--, rest = (rest / 10) | 0) {
      out[at] = 48 + (rest % 10);
    }
    this.#length += width;
  }

  /** Times are whole microseconds, which a double holds exactly. */
  #time(before: Literal): void {
    this.#literal(before);
    const low = this.#sourceView.getUint32(this.#at + 1, true);
    const high = this.#sourceView.getUint32(this.#at + 5, true);
    const micros = Math.floor(high / 1000) * 2 ** 32 + ((high % 1000) * 2 ** 32 + low) / 1000;
    const upper = Math.floor(micros / 1e8);
    if (upper) this.#digits(upper, 1);
    this.#digits(micros - upper * 1e8, upper ? 8 : 1);
    this.#digits(0, 3);
    this.#at += 9;
  }
}

const transcoder = new Transcoder();

/** The spans of a published block as JSON objects, separated by commas. */
export const spansToJson = (block: Buffer): Buffer => transcoder.run(block);
