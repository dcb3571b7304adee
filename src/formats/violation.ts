import { isList, isObject, type JsonObject } from "../json.js";
import type { Notice, Refusal } from "../model/items.js";

/** A broken rule. Neither its path nor its message holds a value from the input. */
export class Violation extends Error {
  readonly code: string;
  readonly path: string;

  constructor(code: string, path: string, message: string) {
    super(message);
    this.code = code;
    this.path = path;
  }

  toRefusal(): Refusal {
    return { kind: "refused", code: this.code, path: this.path, message: this.message };
  }
}

/** Findings that a lenient reading lets through, counted by code. */
export class Notices {
  readonly #strict: boolean;
  readonly #byCode = new Map<string, Notice>();

  constructor(strict: boolean) {
    this.#strict = strict;
  }

  note(code: string, path: string, message: string): void {
    const known = this.#byCode.get(code);
    if (known) known.count++;
    else this.#byCode.set(code, { code, count: 1, path, message });
  }

  /** A notice, or a violation when strict. */
  tolerate(code: string, path: string, message: string): void {
    if (this.#strict) throw new Violation(code, path, message);
    this.note(code, path, message);
  }

  take(): Notice[] {
    const notices = [...this.#byCode.values()];
    this.#byCode.clear();
    return notices;
  }
}

const SHAPE_LIMITS = { depth: 6, values: 128, fields: 32, items: 8, bytes: 8192 };

/** A value's structure within fixed bounds: types in place of values, and `*` in place of keys that are not known. */
export function diagnosticOf(value: unknown, knowsKey: (key: string) => boolean): JsonObject {
  let valuesLeft = SHAPE_LIMITS.values;
  let truncated = false;
  const fits = (count: number, limit: number): boolean => {
    if (count < limit && valuesLeft > 0) return true;
    truncated = true;
    return false;
  };
  const shapeOf = (item: unknown, depth: number): unknown => {
    valuesLeft--;
    if (!fits(depth, SHAPE_LIMITS.depth + 1)) return null;
    if (isList(item)) {
      const items: unknown[] = [];
      for (const element of item) {
        if (!fits(items.length, SHAPE_LIMITS.items)) break;
        items.push(shapeOf(element, depth + 1));
      }
      return items;
    }
    if (!isObject(item)) return item === null ? "null" : typeof item;
    const fields: [string, unknown][] = [];
    for (const key in item) {
      if (!fits(fields.length, SHAPE_LIMITS.fields)) break;
      fields.push([knowsKey(key) ? key : `*${fields.length}`, shapeOf(item[key], depth + 1)]);
    }
    return Object.fromEntries(fields);
  };
  const shape = shapeOf(value, 0);
  const diagnostic = { version: 1, value: shape, truncated, max_bytes: SHAPE_LIMITS.bytes };
  if (JSON.stringify(diagnostic).length <= SHAPE_LIMITS.bytes) return diagnostic;
  return { version: 1, truncated: true, reason: "diagnostic_budget_exceeded", max_bytes: SHAPE_LIMITS.bytes };
}
