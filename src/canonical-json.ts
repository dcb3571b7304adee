// Touba's canonical JSON, of which trace ids and the digests in its files are made.
import { createHash, type Hash, hash } from "node:crypto";
import { isList, isObject, LazyString } from "./json.js";

const isArrayIndex = (key: string): boolean =>
  key.charCodeAt(0) <= 57 && String(Number(key) >>> 0) === key && key !== "4294967295";

const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;
const quoted = (text: string): string => (NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text));

/** An object's key, and its text up to the value. */
type Member = [key: string, text: string];

function sortedMembers(keys: string[]): Member[] {
  // Object.keys already gives the index-like keys in order.
  const ordered = [...keys.filter(isArrayIndex), ...keys.filter((key) => !isArrayIndex(key)).sort()];
  return ordered.map((key) => [key, `${quoted(key)}:`]);
}

/** Objects mostly have the keys of an earlier one, and sorting those again would be a third of the work. */
const recent: { keys: string[]; members: Member[] }[] = [];
const RECENT_SLOTS = 251;
const MAX_RECENT_LENGTH = 1024;

function membersOf(keys: string[]): Member[] {
  const slot = keys.reduce((sum, key) => (31 * sum + key.length) % RECENT_SLOTS, 0);
  const known = recent[slot];
  if (known?.keys.length === keys.length && known.keys.every((key, nth) => key === keys[nth])) return known.members;
  const members = sortedMembers(keys);
  if (keys.reduce((sum, key) => sum + key.length, 0) <= MAX_RECENT_LENGTH) recent[slot] = { keys, members };
  return members;
}

/** Writes it in pieces. Keys are sorted, but those that look like array indexes come first, by number. */
export function writeCanonical(value: unknown, write: (text: string) => void): void {
  let separator = "";
  if (typeof value === "string") write(quoted(value));
  else if (typeof value === "boolean" || Number.isFinite(value)) write(String(value));
  else if (isList(value)) {
    write("[");
    for (const item of value) {
      write(separator);
      writeCanonical(item ?? null, write);
      separator = ",";
    }
    write("]");
  } else if (isObject(value)) {
    write("{");
    for (const [key, text] of membersOf(Object.keys(value))) {
      if (value[key] === undefined) continue;
      write(separator + text);
      writeCanonical(value[key], write);
      separator = ",";
    }
    write("}");
  } else if (value instanceof LazyString) {
    write('"');
    for (const part of value.parts()) write(JSON.stringify(part).slice(1, -1));
    write('"');
  } else write(JSON.stringify(value));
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
