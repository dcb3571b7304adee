import type { JsonObject } from "../json.js";

/** The keys that an object may have. */
export class KeySet extends Set<string> {
  /** Objects of one kind mostly have the same keys in the same order, so each is first compared with the last in its place. */
  readonly #lastInPlace: string[] = [];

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
