// The project server's export of one run: its segments, chained by digests.
import { canonicalDigest } from "../../canonical-json.js";
import { isNonBlank, isObject, type JsonObject, objectOrEmpty } from "../../json.js";
import type { Origin, ReadOptions, Step } from "../../model/items.js";
import { Violation } from "../violation.js";
import { readSegment, under } from "./document.js";

const MAX_SEGMENTS = 256;

const invalid = (path: string, message: string): Violation => new Violation("TraceExportInvalid", path, message);
const broken = (path: string, message: string): Violation => new Violation("TraceExportDigestMismatch", path, message);

/** Checks an export, or an index, whose entries hold references in place of traces. Returns the entries. */
export function checkChain({ run_id: runId, segments }: JsonObject, content: "trace" | "reference"): JsonObject[] {
  if (!isNonBlank(runId)) throw invalid("$.run_id", "must be a non-blank string");
  if (!Array.isArray(segments) || segments.length < 1 || segments.length > MAX_SEGMENTS) {
    throw invalid("$.segments", `must be an array of 1 to ${MAX_SEGMENTS} entries`);
  }
  let previous: unknown = null;
  return segments.map((entry: unknown, index) => {
    const path = `$.segments[${index}]`;
    if (!isObject(entry)) throw invalid(path, "must be an object");
    const { digest, ...covered } = entry;
    if (entry.previous_digest !== previous)
      throw broken(`${path}.previous_digest`, "must be the digest of the entry before it");
    if (digest !== `sha256:${canonicalDigest(covered)}`)
      throw broken(`${path}.digest`, "does not match the entry: it was changed after the export");
    if (entry.index !== index) throw invalid(`${path}.index`, "must be the entry's position");
    const held = entry[content];
    if ((entry.state === "paused" || entry.state === "terminal") !== isObject(held)) {
      throw invalid(`${path}.${content}`, "must be there exactly when the state is paused or terminal");
    }
    if (isObject(held) && (content === "trace" ? objectOrEmpty(held.run) : held).run_id !== runId) {
      throw invalid(`${path}.${content}`, "belongs to another run");
    }
    previous = digest;
    return entry;
  });
}

export const WITHHELD_SEGMENT = "segment that the server has not finished or does not serve";

/** A broken chain refuses the whole export, since it cannot tell which part was changed. */
export function* readServerExport(value: JsonObject, origin: Origin, options: ReadOptions): Generator<Step> {
  for (const [index, { trace }] of checkChain(value, "trace").entries()) {
    if (isObject(trace)) yield* under(`$.segments[${index}].trace`, readSegment(trace, origin, options));
    else yield { kind: "skipped", reason: WITHHELD_SEGMENT };
  }
}
