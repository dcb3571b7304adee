import { codeOf } from "../errors.js";
import { Violation } from "./violation.js";
import { MIB } from "../limits.js";

/** Up to this size a value is parsed in one piece. */
export const SMALL_BYTES = 2 * MIB;

const utf8 = new TextDecoder("utf-8", { fatal: true });

export const notUtf8 = (): Violation => new Violation("EncodingInvalid", "$", "is not UTF-8 text; save it as UTF-8");
export const notJson = (offset: number, place: "near" | "after" = "after"): Violation =>
  new Violation("JsonInvalid", "$", `is not valid JSON${offset ? `, ${place} byte ${offset}` : ""}`);

export function decode(buffer: Uint8Array): string {
  try {
    return utf8.decode(buffer);
  } catch (error) {
    throw codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA" ? notUtf8() : error;
  }
}

/** The parser's own message quotes the input, so only the position is taken from it, where it gives one. */
export function parse(text: string, offset: number, hasGaps: boolean = false): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = / in JSON at position (\d+)/.exec((error as Error).message)?.[1];
    if (position === undefined || hasGaps) throw notJson(offset);
    throw notJson(offset + Buffer.byteLength(text.slice(0, Number(position))), "near");
  }
}

/** `start` is where the text begins in its source. */
export const parseBytes = (text: Uint8Array, start: number): unknown => parse(decode(text), start);
