import { batchesOf, type JsonObject, type LazyArray } from "../../json.js";
import { MIB } from "../../limits.js";
import type { Origin, ReadOptions, Step } from "../../model/items.js";
import { terminalEventOf } from "./refused-run.js";
import { BATCH_EVENTS, SegmentReader } from "./segment-reader.js";

/** A long run yields after so many batches, so that its spans can be staged and other work can go on. */
const BATCHES_PER_STEP = 16;

/** Reads a whole trace document. */
export function* readSegment(input: unknown, origin: Origin, options: ReadOptions): Generator<Step> {
  const reader = new SegmentReader({ modifiedAt: origin.modifiedAt, takesAggregate: origin.named }, options);
  try {
    if (!reader.begin(input, "document")) {
      let count = 0;
      for (const events of batchesOf((input as JsonObject).events as unknown[] | LazyArray, BATCH_EVENTS)) {
        reader.push(events);
        if (reader.isPassedOver) return yield reader.skip();
        if (++count % BATCHES_PER_STEP === 0 || reader.pendingBytes > MIB)
          yield { kind: "spans", block: reader.takeSpans() };
      }
      reader.end();
    }
    yield reader.progress()!;
  } catch (error) {
    yield { ...reader.refuse(error, terminalEventOf(input)), partial: undefined };
  }
}

/** The same steps, with their paths moved to where the trace stands in its container. */
export function* under(path: string, steps: Iterable<Step>): Generator<Step> {
  for (const step of steps) {
    const located =
      step.kind === "refused" || step.kind === "fragment" ? [step] : step.kind === "segment" ? step.notices : [];
    for (const finding of located) finding.path = path + finding.path.slice(1);
    yield step;
  }
}
