import type { JsonObject } from "../../json.js";
import { MIB } from "../../limits.js";
import type { Origin, ReadOptions, Step } from "../format.js";
import type { Mode } from "./header-rules.js";
import { SegmentReader } from "./segment-reader.js";

/** A long run yields this often, so that its spans can be staged and other work can go on. */
const EVENTS_PER_STEP = 2048;

/** Reads a whole segment: a document, or with `events` a stream's header. */
export function* readSegment(
  input: unknown,
  origin: Origin,
  options: ReadOptions,
  events?: Iterable<unknown>,
): Generator<Step> {
  const mode: Mode = events ? "stream" : "document";
  const reader = new SegmentReader({ modifiedAt: origin.modifiedAt }, options);
  try {
    if (!reader.begin(input, mode)) {
      let count = 0;
      for (const event of events ?? ((input as JsonObject).events as Iterable<unknown>)) {
        reader.push(event);
        if (reader.isAggregate && !origin.named) return yield reader.skip();
        if (++count % EVENTS_PER_STEP === 0 || reader.pendingBytes > MIB)
          yield { kind: "spans", block: reader.takeSpans() };
      }
      reader.end();
    }
    yield reader.progress()!;
  } catch (error) {
    yield { ...reader.refuse(error), partial: undefined };
  }
}

/** The same steps, with their paths moved to where the trace stands in its container. */
export function* under(path: string, steps: Iterable<Step>): Generator<Step> {
  for (const step of steps) {
    const located = step.kind === "refused" ? [step] : step.kind === "run" ? step.notices : [];
    for (const finding of located) finding.path = path + finding.path.slice(1);
    yield step;
  }
}
