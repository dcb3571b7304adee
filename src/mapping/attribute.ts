import { SPAN_LIMITS } from "../limits.js";
import { type AttributeValue, PAIR, type Scalar, VALUE, writePair } from "../otlp/fields.js";
import { Writer } from "../otlp/writer.js";
import { guard } from "./guards.js";
import { FIELD_CLASSES, type FieldClass } from "../model/mappings.js";
import { StringCache } from "./string-cache.js";

/** A program has few refs and codes, so they are worth a large cache. Other values seldom outlast their span or run. */
const cacheSizeOf = (fieldClass: FieldClass): number => (/ref|code/.test(fieldClass) ? 2048 : 8);
const scratch = new Writer();

/** One exportable attribute: its key, its guard, and the encodings of the values it has met. */
export class Attribute {
  readonly key: string;
  readonly fieldClass: FieldClass;
  readonly exported: boolean;
  readonly #isList: boolean;
  readonly #tag: number;
  /** The encoded pair up to its value, with zeros for the two lengths that depend on the value. */
  #prefix: Uint8Array | undefined;
  /** Null for a string that the guard refused. */
  #encodings: StringCache<Uint8Array | null> | undefined;

  /** `tag` is that of the attribute list in the span or event that it is written to. */
  constructor(key: string, fieldClass: FieldClass, tag: number) {
    this.key = key;
    // V8 compares the constant by pointer, but a copy from another thread letter by letter.
    this.fieldClass = FIELD_CLASSES.find((name) => name === fieldClass)!;
    this.exported = fieldClass !== "text" && fieldClass !== "omit";
    this.#isList = fieldClass === "list-of-ref";
    this.#tag = tag;
  }

  /** A string as it may be exported, for names and summaries. */
  allow(value: unknown): string | undefined {
    return typeof value === "string" && this.exported && this.#encoding(value) ? value : undefined;
  }

  /** False when the guard left out the value, or part of it. */
  write(out: Writer, value: unknown): boolean {
    if (value === undefined || value === null || !this.exported) return true;
    if (this.#isList) return Array.isArray(value) && this.writeList(out, value);
    if (typeof value === "string") {
      const encoding = this.#encoding(value);
      if (encoding) out.bytes(encoding);
      return encoding !== null;
    }
    const allowed = guard(this.fieldClass, value);
    if (typeof allowed === "boolean") this.#writeShort(out, VALUE.bool, Number(allowed));
    else if (allowed === undefined) return false;
    else if (this.fieldClass === "count" && (allowed as number) >>> 0 === allowed)
      this.#writeShort(out, VALUE.int, allowed);
    else this.#writePair(out, allowed);
    return true;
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

  #encoding(value: string): Uint8Array | null {
    if (value.length > SPAN_LIMITS.valueLength) return null;
    let encoding = (this.#encodings ??= new StringCache(cacheSizeOf(this.fieldClass))).get(value);
    if (encoding !== undefined) return encoding;
    const allowed = guard(this.fieldClass, value);
    encoding = null;
    if (allowed !== undefined) {
      scratch.length = 0;
      this.#writePair(scratch, allowed);
      encoding = Buffer.allocUnsafe(scratch.length);
      encoding.set(scratch.view());
    }
    this.#encodings.set(value, encoding);
    return encoding;
  }

  /** Numbers rarely repeat, so only the key is kept encoded; the two lengths around it are then set for the value. */
  #writeShort(out: Writer, tag: number, value: number): void {
    const prefix = (this.#prefix ??= Buffer.from([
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
    out.varint(tag, value);
    out.buffer[start + 1] = out.length - start - 2;
    out.buffer[start + prefix.length - 1] = out.length - start - prefix.length;
  }
}
