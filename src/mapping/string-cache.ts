/**
 * A small cache keyed by strings that come fresh from JSON.parse. A Map would hash each of them whole, which costs
 * more than the rest of encoding it; this samples a few characters, and a clash only evicts an entry.
 */
export class StringCache<Value> {
  readonly #keys: (string | undefined)[];
  readonly #values: (Value | undefined)[];
  readonly #mask: number;

  /** `size` is a power of two. */
  constructor(size: number) {
    this.#keys = Array.from({ length: size });
    this.#values = Array.from({ length: size });
    this.#mask = size - 2;
  }

  get(key: string): Value | undefined {
    const slot = this.#slotOf(key);
    if (this.#keys[slot] === key) return this.#values[slot];
    return this.#keys[slot + 1] === key ? this.#values[slot + 1] : undefined;
  }

  set(key: string, value: Value): void {
    const slot = this.#slotOf(key);
    this.#keys[slot + 1] = this.#keys[slot];
    this.#values[slot + 1] = this.#values[slot];
    this.#keys[slot] = key;
    this.#values[slot] = value;
  }

  /** The first of two neighbouring places. Refs and ids differ mostly at their ends. */
  #slotOf(key: string): number {
    const { length } = key;
    if (length < 2) return 0;
    const end = (key.charCodeAt(length - 1) << 7) ^ (key.charCodeAt(length - 2) << 14);
    const sample = length ^ end ^ (key.charCodeAt(length >> 1) << 19) ^ (key.charCodeAt((3 * length) >> 2) << 25);
    return (Math.imul(sample, 0x9e3779b1) >>> 20) & this.#mask;
  }
}
