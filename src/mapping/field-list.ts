import type { JsonObject } from "../json.js";
import { Attribute } from "./attribute.js";
import type { Fields } from "../model/mappings.js";

/** An exported field, or an object that holds some. */
export interface Field {
  name: string;
  /** The name of its attribute, or what those of its children begin with. */
  key: string;
  attribute: Attribute | undefined;
  children: FieldList;
}

/** The exported fields of one kind of object, in the mapping's order, so that the order of keys in a file changes nothing. */
export class FieldList {
  readonly fields: Field[];
  /** Filled by `gather`, with a place for each field. The reader must clear each value, or the next object would inherit it. */
  readonly values: unknown[];
  /** The keys of the last object, and where each one's value goes: most objects of a kind have the same. */
  readonly #lastKeys: string[] = [];
  readonly #lastPlaces: number[] = [];

  constructor(fields: Fields, prefix: string, tag: number) {
    this.fields = Object.entries(fields).flatMap(([name, spec]): Field[] => {
      const attribute = typeof spec === "string" ? new Attribute(prefix + name, spec, tag) : undefined;
      const children = new FieldList(typeof spec === "string" ? {} : spec, `${prefix}${name}.`, tag);
      return attribute?.exported || children.fields.length ? [{ name, key: prefix + name, attribute, children }] : [];
    });
    this.values = this.fields.map(() => undefined);
  }

  /** Fills `values`, and returns the first place filled. It walks the object's keys, which is faster than asking for each field. */
  gather(source: JsonObject): number {
    let first = this.fields.length;
    let position = 0;
    for (const key in source) {
      if (position >= this.#lastKeys.length || this.#lastKeys[position] !== key) this.#learn(position, key);
      const place = this.#lastPlaces[position++]!;
      if (place < 0) continue;
      this.values[place] = source[key];
      if (place < first) first = place;
    }
    return first;
  }

  #learn(position: number, key: string): void {
    this.#lastKeys[position] = key;
    this.#lastPlaces[position] = this.fields.findIndex(({ name }) => name === key);
  }
}
