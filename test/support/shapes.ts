// The containers that Touba puts around a segment, built from their description.
import { hash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import stringify from "fast-json-stable-stringify";
import { documentOf, PRIVATE, type Segment } from "./standin/index.js";

const digest = (text: string) => `sha256:${hash("sha256", text)}`;

export function referenceOf(segment: Segment) {
  const { id, header, events } = segment;
  const last = events.at(-1)!;
  return {
    schema_version: "touba-trace-reference-v1",
    segment_id: id,
    run_id: header.run.run_id,
    start_index: events[0].sequence_index,
    event_count: events.length,
    header_digest: digest(JSON.stringify(header)),
    trace_digest: digest(JSON.stringify(documentOf(segment))),
    terminal: {
      event_id: last.event_id,
      digest: digest(JSON.stringify(last)),
      status: last.payload!.status,
      reason: last.payload!.reason,
    },
  };
}

export function pagesOf(segment: Segment, limit: number) {
  const { events, ...header } = documentOf(segment);
  const reference = referenceOf(segment);
  return Array.from({ length: Math.ceil(events.length / limit) }, (_, page) => {
    const held = events.slice(page * limit, (page + 1) * limit);
    const [next, done] = [held.at(-1)!.sequence_index, held.at(-1) === events.at(-1)];
    return { schema_version: "touba-trace-page-v1", reference, header, events: held, next, done };
  });
}

/** A server's export of one run, or with `reference` its index. */
export function serverValueOf(segments: Segment[], content: "trace" | "reference" = "trace") {
  let previous: string | null = null;
  return {
    schema_version: content === "trace" ? "touba-run-trace-export-v1" : "touba-native-trace-index-v1",
    run_id: segments[0].header.run.run_id,
    complete: true,
    segments: segments.map((segment, index) => {
      const entry = {
        index,
        phase: index ? "human_resume" : "initial",
        state: index === segments.length - 1 ? "terminal" : "paused",
        reason: null,
        previous_digest: previous,
        [content]: content === "trace" ? documentOf(segment) : referenceOf(segment),
      };
      return { ...entry, digest: (previous = digest(stringify(entry))) };
    }),
  };
}

export const sdkResultOf = (fields: object) => ({
  status: "success",
  reason: "completed",
  result: PRIVATE,
  messages: [{ text: PRIVATE }],
  pendingInteractions: [],
  ...fields,
});

/** Writes text, or each value as JSON on a line of its own. Returns the path. */
export function put(folder: string, name: string, ...values: unknown[]): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(
    path,
    values.map((value) => (typeof value === "string" ? value : `${JSON.stringify(value)}\n`)).join(""),
  );
  return path;
}
