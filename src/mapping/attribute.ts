import { SPAN_LIMITS } from "../limits.js";
import { type AttributeValue, PAIR, type Scalar, VALUE, writePair } from "../otlp/fields.js";
import { Writer } from "../otlp/writer.js";
import { type FieldClass, guard } from "./guards.js";

const MAX_CACHED_VALUES = 512;
const scratch = new Writer();

/** One exportable attribute: its key, its guard, and the encodings of the values it has met. */
export class Attribute {
  readonly key: string;
  readonly fieldClass: FieldClass;
  readonly exported: boolean;
  readonly #tag: number;
  #integerPrefix: Uint8Array | undefined;
  /** Null for a value that the guard refused. */
  readonly #encodings = new Map<unknown, Uint8Array | null>();

  /** `tag` is that of the attribute list in the span or event that it is written to. */
  constructor(key: string, fieldClass: FieldClass, tag: number) {
    this.key = key;
    this.fieldClass = fieldClass;
    this.exported = fieldClass !== "text" && fieldClass !== "omit";
    this.#tag = tag;
  }

  /** A string as it may be exported, for names and summaries. */
  allow(value: unknown): string | undefined {
    return typeof value === "string" && this.exported && this.#encoding(value) ? value : undefined;
  }

  /** False when the guard left out the value, or part of it. */
  write(out: Writer, value: unknown): boolean {
    if (value === undefined || value === null || !this.exported) return true;
    if (typeof value === "object")
      return this.fieldClass === "list-of-ref" && Array.isArray(value) && this.writeList(out, value);
    if (this.fieldClass === "count" && typeof value === "number" && value >>> 0 === value) {
      this.#writeInteger(out, value);
      return true;
    }
    const encoding = this.fieldClass === "list-of-ref" ? null : this.#encoding(value);
    if (encoding) out.bytes(encoding);
    return encoding !== null;
  }

  writeList(out: Writer, values: unknown[]): boolean {
    const kept: Scalar[] = [];
    for (const value of values) {
      if (kept.length === SPAN_LIMITS.listItems) break;
      const allowed =
        typeof value === "string" && this.fieldClass !== "count" ? this.allow(value) : guard(this.fieldClass, value);
      if (allowed !== undefined) kept.push(allowed);
    }
    if (kept.length) this.#writePair(out, kept);
    return kept.length === values.length;
  }

  #writePair(out: Writer, value: AttributeValue): void {
    writePair(out, this.#tag, this.key, value, this.fieldClass === "number");
  }

  #encoding(value: unknown): Uint8Array | null {
    let encoding = this.#encodings.get(value);
    if (encoding !== undefined) return encoding;
    const allowed = guard(this.fieldClass, value);
    if (allowed === undefined && typeof value === "string" && value.length > SPAN_LIMITS.valueLength) return null;
    encoding = null;
    if (allowed !== undefined) {
      scratch.length = 0;
      this.#writePair(scratch, allowed);
      encoding = Buffer.from(scratch.buffer.subarray(0, scratch.length));
    }
    if (this.#encodings.size >= MAX_CACHED_VALUES) this.#encodings.clear();
    this.#encodings.set(value, encoding);
    return encoding;
  }

  /** Counters rarely repeat, so only their key is cached; the two lengths in it are then set for the value. */
  #writeInteger(out: Writer, value: number): void {
    const prefix = (this.#integerPrefix ??= Buffer.from([
      this.#tag,
      0,
      PAIR.key,
      this.key.length,
      ...Buffer.from(this.key),
      PAIR.value,
      0,
    ]));
    const start = out.length;
    out.bytes(prefix);
    out.varint(VALUE.int, value);
    out.buffer[start + 1] = out.length - start - 2;
    out.buffer[start + prefix.length - 1] = out.length - start - prefix.length;
  }
}
