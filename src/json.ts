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
