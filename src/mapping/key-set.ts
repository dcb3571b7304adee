import type { JsonObject } from "../json.js";

/** The keys that an object may have. */
export class KeySet extends Set<string> {
  /** The last object's keys, in order. Objects of one kind mostly repeat them, and comparing is faster than a lookup. */
  readonly #lastInPlace: string[] = [];

  /** Whether every key of the object is in the set. */
  covers(object: JsonObject): boolean {
    const last = this.#lastInPlace;
    let place = 0;
    for (const key in object) {
      if (place >= last.length || last[place] !== key) {
        if (!this.has(key)) return false;
        last[place] = key;
      }
      place++;
    }
    return true;
  }
}
