import type { Entry } from "../model/finished-segments.js";

/**
 * The entries of finished segments, in a hash table of 16 bytes a slot outside the heap. A `Map` takes several times
 * that, and the collector lets the heap grow to a multiple of what is in it.
 */
export class EntryTable {
  /** Keys are digests, so their low bits choose a slot, and 0 marks an empty one. */
  #keys = new BigInt64Array(1024);
  #values = new Float64Array(1024);
  #count = 0;
  readonly #texts = new Map<bigint, string>();

  get(key: bigint): Entry[1] | undefined {
    const slot = this.#slotOf(key);
    return this.#keys[slot] ? this.#values[slot] : this.#texts.get(key);
  }

  set(key: bigint, value: Entry[1]): void {
    if (typeof value === "string") return void this.#texts.set(key, value);
    const slot = this.#slotOf(key);
    if (!this.#keys[slot]) this.#count++;
    this.#keys[slot] = key;
    this.#values[slot] = value;
    if (this.#count > 0.8 * this.#keys.length) this.#grow();
  }

  #slotOf(key: bigint): number {
    const mask = this.#keys.length - 1;
    let slot = Number(BigInt.asUintN(30, key)) & mask;
    while (this.#keys[slot] && this.#keys[slot] !== key) slot = (slot + 1) & mask;
    return slot;
  }

  #grow(): void {
    const [keys, values] = [this.#keys, this.#values];
    [this.#keys, this.#values, this.#count] = [
      new BigInt64Array(2 * keys.length),
      new Float64Array(2 * keys.length),
      0,
    ];
    keys.forEach((key, slot) => key && this.set(key, values[slot]!));
  }
}
