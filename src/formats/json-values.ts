import { randomUUID } from "node:crypto";
import { codeOf } from "../errors.js";
import { Violation } from "./violation.js";
import { type JsonObject, LazyArray } from "../json.js";
import { LIMITS, MIB } from "../limits.js";
import { formatBytes } from "../text.js";
import type { Bytes } from "../sources/bytes.js";
import type { Outline } from "../sources/json-outline.js";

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
function parse(text: string, offset: number, hasGaps: boolean = false): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = / in JSON at position (\d+)/.exec((error as Error).message)?.[1];
    if (position === undefined || hasGaps) throw notJson(offset);
    throw notJson(offset + Buffer.byteLength(text.slice(0, Number(position))), "near");
  }
}

function lazyList(bytes: Bytes, cuts: number[]): LazyArray {
  return new LazyArray(function* () {
    for (let i = 1; i < cuts.length; i++) {
      const [start, end] = [cuts[i - 1]! + 1, cuts[i]!];
      if (end - start > LIMITS.eventBytes + MIB / 8) {
        throw new Violation(
          "EventSizeLimitExceeded",
          "$.events",
          `holds an event larger than ${formatBytes(LIMITS.eventBytes)}, near byte ${start}`,
        );
      }
      const batch = parse(`[${decode(bytes.read(start, end))}]`, start - 1) as unknown[];
      if (!batch.length && cuts.length > 2) throw notJson(start);
      yield batch;
    }
  });
}

/** `start` is where the text begins in its source. */
export const parseBytes = (text: Uint8Array, start: number): unknown => parse(decode(text), start);

/** Parses an outlined value, in which each `events` array stays in the file as a `LazyArray`. */
export function parseLarge(bytes: Bytes, { start, end, eventLists }: Outline): unknown {
  const bounds = [start, ...eventLists.flatMap((cuts) => [cuts[0]!, cuts.at(-1)! + 1]), end];
  const inLists = eventLists.reduce((sum, cuts) => sum + cuts.at(-1)! - cuts[0]!, 0);
  if (end - start - inLists > LIMITS.envelopeBytes) {
    throw new Violation(
      "EnvelopeSizeLimitExceeded",
      "$",
      `holds more than ${formatBytes(LIMITS.envelopeBytes)} beside its events`,
    );
  }
  const marker = randomUUID();
  let text = "";
  for (let i = 0; i < bounds.length; i += 2)
    text += (i ? `"${marker}${i / 2 - 1}"` : "") + decode(bytes.read(bounds[i]!, bounds[i + 1]!));
  const value = parse(text, start, eventLists.length > 0);
  const restore = (node: unknown, depth: number): void => {
    if (typeof node !== "object" || node === null || depth > 6) return;
    const holder = node as JsonObject;
    for (const child of Object.values(holder)) restore(child, depth + 1);
    const { events } = holder;
    if (typeof events === "string" && events.startsWith(marker))
      holder.events = lazyList(bytes, eventLists[Number(events.slice(marker.length))]!);
  };
  if (eventLists.length) restore(value, 0);
  return value;
}
