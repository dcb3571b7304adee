import { createHash, hash } from "node:crypto";
import { objectOrEmpty } from "../../../json.js";
import type { Fragment, Origin, Reading, ReadOptions, Refusal, Step } from "../../../model/items.js";
import { Violation } from "../../violation.js";
import { runKeyOf } from "../refused-run.js";
import { SegmentReader } from "../segment-reader.js";

/** A `touba-trace-reference-v1`: one closed segment of a journal. */
export interface Reference {
  segment_id: string;
  run_id: string;
  start_index: number;
  event_count: number;
  header_digest: string;
  trace_digest: string;
  terminal: { event_id: string; digest: string; status: string; reason: string };
}

/** A segment that cannot be read from one value alone. */
export type ToubaFragment = Fragment<{
  reference: Reference;
  origin: Origin;
  /** The part that this value holds, as compact JSON. Without it, the events are in a journal. */
  page?: { header: string; first: number; bodies: string[] } | undefined;
}>;

/** Refuses a fragment. The refusal has no `segmentId`, because the fault is the input's and not the journal row's. */
export function refusalOf(
  { runId, identity, offset, path, content }: ToubaFragment,
  code: string,
  message: string,
): Refusal {
  const { segment_id: referredSegmentId, start_index: first, event_count: count } = content.reference;
  const runKey = runKeyOf(runId, { index: first + count - 1 });
  return { kind: "refused", code, path, message, runId, identity, offset, runKey, referredSegmentId };
}

const digestOf = (text: string): string => `sha256:${hash("sha256", text)}`;

/** Reads the segment that a reference names, from its events' compact JSON, and holds it to all that the reference says. */
export class ReferencedSegment {
  /** How many events have been read. */
  position = 0;
  readonly #fragment: ToubaFragment;
  readonly #header: string;
  readonly #reader: SegmentReader;
  readonly #document = createHash("sha256");

  constructor(fragment: ToubaFragment, header: string, options: ReadOptions) {
    const { reference, origin } = fragment.content;
    this.#fragment = fragment;
    this.#header = header;
    // With the row's id, the run has the same ids as when its journal is read.
    this.#reader = new SegmentReader(
      { modifiedAt: origin.modifiedAt, segmentId: reference.segment_id, takesAggregate: origin.named },
      options,
    );
  }

  /** Takes the next events. Gives spans while more are to come, and then the reading. */
  feed(bodies: string[]): Step {
    const { reference } = this.#fragment.content;
    try {
      if (!this.position) this.#begin();
      for (const body of bodies) {
        this.#document.update(this.position ? `,${body}` : body);
        const event = this.#parse(body);
        if (!this.position) this.#expect("start_index", objectOrEmpty(event).sequence_index === reference.start_index);
        this.#reader.push([event]);
        if (this.#reader.isPassedOver) return this.#reader.skip();
        if (++this.position === reference.event_count) return this.#end(body, event);
      }
      return { kind: "spans", block: this.#reader.takeSpans() };
    } catch (error) {
      const { code, path, message, diagnostic } = this.#reader.refuse(error);
      return { ...refusalOf(this.#fragment, code, message), path, diagnostic };
    }
  }

  #expect(key: string, holds: boolean): void {
    if (holds) return;
    const message = "does not match the segment: one of the two was changed, if only in the order of its keys";
    throw new Violation("TraceReferenceMismatch", `${this.#fragment.path}.${key}`, message);
  }

  #parse(text: string): unknown {
    try {
      return JSON.parse(text);
    } catch {
      throw new Violation("TraceStorageCorrupt", this.#fragment.path, "names a segment with a row that is not JSON");
    }
  }

  #begin(): void {
    const { reference } = this.#fragment.content;
    this.#expect("header_digest", digestOf(this.#header) === reference.header_digest);
    const header = this.#parse(this.#header);
    this.#reader.begin(header, "stream");
    const run = objectOrEmpty(objectOrEmpty(header).run);
    this.#expect("run_id", run.run_id === reference.run_id);
    this.#expect("segment_id", (run.segment_id ?? reference.segment_id) === reference.segment_id);
    this.#document.update(`${this.#header.slice(0, -1)},"events":[`);
  }

  #end(body: string, event: unknown): Reading {
    const { terminal, trace_digest: traceDigest } = this.#fragment.content.reference;
    const { event_id: id, payload } = objectOrEmpty(event);
    this.#expect("terminal.digest", digestOf(body) === terminal.digest);
    this.#expect("terminal.event_id", id === terminal.event_id);
    for (const key of ["status", "reason"] as const)
      this.#expect(`terminal.${key}`, objectOrEmpty(payload)[key] === terminal[key]);
    this.#expect("trace_digest", `sha256:${this.#document.update("]}").digest("hex")}` === traceDigest);
    this.#reader.end();
    return this.#reader.progress()!;
  }
}
