// Parses a large JSON value, without ever holding its events, or what is large beside them.
import { randomUUID } from "node:crypto";
import { channel } from "node:diagnostics_channel";
import { type JsonObject, LazyArray } from "../json.js";
import { LARGE_VALUE_CHANNEL, LIMITS, MIB } from "../limits.js";
import type { Bytes } from "../sources/bytes.js";
import type { Outline } from "../sources/json-outline.js";
import { formatBytes } from "../text.js";
import { decode, notJson, parse, SMALL_BYTES } from "./json-values.js";
import { lazyValue } from "./lazy-values.js";
import { Violation } from "./violation.js";

/** `cuts` are the offsets of the list's brackets, and of the commas between its batches of events. */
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
  if (end - start - inLists > SMALL_BYTES) {
    channel(LARGE_VALUE_CHANNEL).publish(undefined);
    const lists = new Map(eventLists.map((cuts) => [cuts[0]!, cuts]));
    const eventsAt = (at: number): LazyArray | undefined => lists.get(at) && lazyList(bytes, lists.get(at)!);
    return lazyValue({ bytes, start, end, isStreamed: false, eventsAt });
  }
  // The rest is small: it is parsed with a marker in the place of each list of events.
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
