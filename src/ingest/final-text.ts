// Text that will not grow, so that a value cut short in it is a refusal.
import type { Origin, ReadOptions, Refusal, Step } from "../model/items.js";
import { isPending } from "../formats/touba/references/referenced-segment.js";
import type { Bytes } from "../sources/bytes.js";
import { readThrough, splitText, type UnreadValue } from "../formats/trace-text.js";
import { PageSets } from "../formats/touba/references/page-sets.js";

export const cutRefusal = (size: number): Refusal => ({
  kind: "refused",
  code: size ? "JsonIncomplete" : "InputEmpty",
  path: "$",
  message: size ? "ends in the middle of a JSON value: it is cut short, or still being written" : "is empty",
});

/** Text that nothing else goes with, such as a request's body. */
export function* readWholeText(bytes: Bytes, origin: Omit<Origin, "offset">, options: ReadOptions): Generator<Step> {
  const pages = new PageSets();
  try {
    for (const step of readThrough<Step>(splitFinalText(bytes, origin, options, cutRefusal(bytes.size)), options)) {
      if (isPending(step) && step.needs.page) pages.add(origin.source, step);
      else yield step;
    }
    for (const set of pages.all) yield* set.read(options);
  } finally {
    pages.clear();
  }
}

export function* splitFinalText(
  bytes: Bytes,
  origin: Omit<Origin, "offset">,
  options: ReadOptions,
  ifCut: Refusal,
): Generator<Step | UnreadValue> {
  if ((yield* splitText(bytes, origin, options)).cut) yield ifCut;
}
