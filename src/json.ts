import { createHash, type Hash, hash } from "node:crypto";

export type JsonObject = Record<string, unknown>;

/** An array that stays in its file and is parsed while it is iterated. It can be iterated more than once. */
export class LazyArray implements Iterable<unknown> {
  /** Each is bounded in bytes. */
  readonly batches: () => Iterable<unknown[]>;

  constructor(batches: () => Iterable<unknown[]>) {
    this.batches = batches;
  }

  *[Symbol.iterator](): Iterator<unknown> {
    for (const batch of this.batches()) yield* batch;
  }
}

/** A long string that stays in its file. No part of it ends inside a character. */
export class LazyString {
  readonly parts: () => Iterable<string>;

  constructor(parts: () => Iterable<string>) {
    this.parts = parts;
  }
}

/** A list's items, at most `size` at a time. */
export function* batchesOf(list: unknown[] | LazyArray, size: number): Generator<unknown[]> {
  for (const items of Array.isArray(list) ? [list] : list.batches()) {
    for (let from = 0; from < items.length; from += size) yield items.slice(from, from + size);
  }
}

export function isList(value: unknown): value is Iterable<unknown> {
  return Array.isArray(value) || value instanceof LazyArray;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !isList(value) && !(value instanceof LazyString);
}

export function isNonBlank(value: unknown): value is string {
  if (typeof value !== "string") return false;
  const first = value.charCodeAt(0);
  return (first > 32 && first < 127) || value.trim() !== "";
}

const NO_FIELDS: JsonObject = Object.freeze({});
export const objectOrEmpty = (value: unknown): JsonObject => (isObject(value) ? value : NO_FIELDS);
export const stringOrNone = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

const isArrayIndex = (key: string): boolean =>
  key.charCodeAt(0) <= 57 && String(Number(key) >>> 0) === key && key !== "4294967295";

const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;
const quoted = (text: string): string => (NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text));

/** Touba's canonical JSON, in pieces. Keys are sorted, but those that look like array indexes come first, by number. */
export function writeCanonical(value: unknown, write: (text: string) => void): void {
  let separator = "";
  if (isList(value)) {
    write("[");
    for (const item of value) {
      write(separator);
      writeCanonical(item ?? null, write);
      separator = ",";
    }
    write("]");
  } else if (isObject(value)) {
    // Object.keys already gives the index-like keys first and in order.
    const keys = Object.keys(value);
    let indexes = 0;
    while (indexes < keys.length && isArrayIndex(keys[indexes]!)) indexes++;
    write("{");
    for (const key of indexes ? [...keys.slice(0, indexes), ...keys.slice(indexes).sort()] : keys.sort()) {
      if (value[key] === undefined) continue;
      write(`${separator}${quoted(key)}:`);
      writeCanonical(value[key], write);
      separator = ",";
    }
    write("}");
  } else if (value instanceof LazyString) {
    write('"');
    for (const part of value.parts()) write(JSON.stringify(part).slice(1, -1));
    write('"');
  } else write(typeof value === "string" ? quoted(value) : JSON.stringify(value));
}

/** SHA-256 over the canonical JSON of the values added to it. */
export class CanonicalHash {
  /** Most values are short enough to be hashed in one call, which is cheaper. */
  #hash: Hash | undefined;
  #pending = "";
  readonly #write = (text: string): void => {
    this.#pending += text;
    if (this.#pending.length < 65_536) return;
    (this.#hash ??= createHash("sha256")).update(this.#pending);
    this.#pending = "";
  };

  add(value: unknown): this {
    writeCanonical(value, this.#write);
    return this;
  }

  /** The digest so far; more can be added afterwards. */
  hex(): string {
    return this.#hash ? this.#hash.copy().update(this.#pending).digest("hex") : hash("sha256", this.#pending);
  }
}

export const canonicalDigest = (value: unknown): string => new CanonicalHash().add(value).hex();
