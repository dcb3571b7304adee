/** A slot holds two keys, each followed by its value, so that a lookup touches one line of memory. */
const SLOT_LENGTH = 4;

/**
 * A small cache keyed by strings that come fresh from JSON.parse. A Map would hash each of them whole, which costs
 * more than the rest of encoding it; this samples a few characters, and a clash only evicts an entry.
 */
export class StringCache<Value> {
  readonly #slots: unknown[];
  readonly #mask: number;

  /** `size` is a power of two. */
  constructor(size: number) {
    this.#slots = Array<unknown>(2 * size).fill(undefined);
    // Keys are never undefined, so that V8 compiles their comparisons for strings alone.
    for (let at = 0; at < 2 * size; at += 2) this.#slots[at] = "";
    this.#mask = 2 * size - SLOT_LENGTH;
  }

  get(key: string): Value | undefined {
    const slots = this.#slots;
    const at = this.#slotOf(key);
    if (slots[at] === key) return slots[at + 1] as Value;
    return slots[at + 2] === key ? (slots[at + 3] as Value) : undefined;
  }

  set(key: string, value: Value): void {
    const slots = this.#slots;
    const at = this.#slotOf(key);
    slots[at + 2] = slots[at];
    slots[at + 3] = slots[at + 1];
    slots[at] = key;
    slots[at + 1] = value;
  }

  /** Refs and ids differ mostly at their ends. */
  #slotOf(key: string): number {
    const { length } = key;
    if (length < 2) return 0;
    const end = (key.charCodeAt(length - 1) << 7) ^ (key.charCodeAt(length - 2) << 14);
    const sample = length ^ end ^ (key.charCodeAt(length >> 1) << 19) ^ (key.charCodeAt((3 * length) >> 2) << 25);
    return (Math.imul(sample, 0x9e3779b1) >>> 20) & this.#mask;
  }
}
