const TWO_32 = 2 ** 32;
/** The last millisecond whose nanoseconds fit a signed 64-bit integer, which is how backends store them. */
const LAST_MILLIS = 9_223_372_036_000;

/** Appends protobuf wire bytes to one growing buffer. Every tag that it writes takes one byte. */
export class Writer {
  buffer: Buffer;
  length = 0;

  constructor(capacity: number = 256) {
    this.buffer = Buffer.allocUnsafeSlow(capacity);
  }

  reserve(bytes: number): void {
    if (this.length + bytes <= this.buffer.length) return;
    const larger = Buffer.allocUnsafeSlow(Math.max(2 * this.buffer.length, this.length + bytes));
    this.buffer.copy(larger, 0, 0, this.length);
    this.buffer = larger;
  }

  bytes(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
  }

  copy(source: Uint8Array, start: number, end: number): void {
    this.bytes(new Uint8Array(source.buffer, source.byteOffset + start, end - start));
  }

  /** The bytes so far, good until the next write. */
  view(): Uint8Array {
    return new Uint8Array(this.buffer.buffer, 0, this.length);
  }

  append(other: Writer): void {
    if (other.length) this.bytes(other.view());
  }

  /** A tag and a safe integer, 0 or more. */
  varint(tag: number, value: number): void {
    this.reserve(10);
    const { buffer } = this;
    let at = this.length;
    buffer[at++] = tag;
    for (; value > 0x7fffffff; value = Math.floor(value / 128)) buffer[at++] = (value % 128) | 128;
    for (; value > 127; value >>>= 7) buffer[at++] = (value & 127) | 128;
    buffer[at++] = value;
    this.length = at;
  }

  double(tag: number, value: number): void {
    this.reserve(9);
    this.buffer[this.length] = tag;
    this.length = this.buffer.writeDoubleLE(value, this.length + 1);
  }

  string(tag: number, text: string): void {
    if (text.length < 128 && this.#shortAscii(tag, text)) return;
    const size = Buffer.byteLength(text);
    this.varint(tag, size);
    this.reserve(size);
    this.length += this.buffer.write(text, this.length);
  }

  /** For short text, a loop beats the two calls into Node that UTF-8 takes. */
  #shortAscii(tag: number, text: string): boolean {
    this.reserve(text.length + 2);
    const { buffer } = this;
    const at = this.length + 2;
    let bits = 0;
    for (let i = 0; i < text.length; i++) bits |= buffer[at + i] = text.charCodeAt(i);
    if (bits > 127) return false;
    buffer[at - 2] = tag;
    buffer[at - 1] = text.length;
    this.length = at + text.length;
    return true;
  }

  /** Milliseconds, to the microsecond, as fixed64 nanoseconds. The product is split by hand because BigInt is slow. */
  time(tag: number, millis: number): void {
    this.reserve(9);
    const micros = Math.round(Math.min(Math.max(millis, 0.001), LAST_MILLIS) * 1000);
    const upper = Math.floor(micros / TWO_32);
    const lower = (micros - upper * TWO_32) * 1000;
    const carry = Math.floor(lower / TWO_32);
    this.buffer[this.length] = tag;
    this.uint32At(this.length + 1, lower - carry * TWO_32);
    this.uint32At(this.length + 5, upper * 1000 + carry);
    this.length += 9;
  }

  uint32At(at: number, value: number): void {
    const { buffer } = this;
    buffer[at] = value;
    buffer[at + 1] = value >>> 8;
    buffer[at + 2] = value >>> 16;
    buffer[at + 3] = value >>> 24;
  }

  /**
   * Starts a nested message; pass the result to `close`. `width` bytes are set aside for the message's length, and
   * `close` moves the message if its length needs more or fewer.
   */
  open(tag: number, width: 1 | 2 = 1): number {
    this.reserve(3);
    this.buffer[this.length] = tag;
    return (this.length += 1 + width);
  }

  close(start: number, width: 1 | 2 = 1): void {
    let size = this.length - start;
    const shift = (size < 128 ? 1 : size < 16_384 ? 2 : size < 2_097_152 ? 3 : 4) - width;
    if (shift) {
      this.reserve(3);
      this.buffer.copyWithin(start + shift, start, this.length);
      this.length += shift;
    }
    let at = start - width;
    for (; size > 127; size >>>= 7) this.buffer[at++] = (size & 127) | 128;
    this.buffer[at] = size;
  }

  /** The bytes so far, in a buffer of their own that can be moved to another thread. The writer is emptied. */
  take(): Buffer {
    const taken = Buffer.allocUnsafeSlow(this.length);
    this.buffer.copy(taken, 0, 0, this.length);
    this.length = 0;
    return taken;
  }
}

/** The bytes that `write` makes, in a buffer of their own. */
export function encoded(write: (out: Writer) => void): Buffer {
  const out = new Writer();
  write(out);
  return out.take();
}
