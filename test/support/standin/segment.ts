import type { Tree } from "../trees.js";

/** Planted in every field that may hold private text. It is shaped like a harmless code, so no guard can catch it. */
export const PRIVATE = "zebracorn7c1e";

/** A has no times, B adds `observed_at`, C adds `trace_context`, D adds segment ids and tool statuses. */
export type Generation = "A" | "B" | "C" | "D";

/** Tests reach into payloads and break them on purpose. */
export type Fields = Record<string, any>;

export interface Header {
  trace_protocol_version: string;
  trace_capability_profile: string;
  run: { run_id: string } & Fields;
}

export interface TraceEvent {
  event_id: string;
  run_id: string;
  sequence_index: number;
  observed_at?: string;
  kind: string;
  air_ref?: Fields;
  payload?: Fields;
  message?: string;
}

export interface TraceDocument extends Header {
  events: TraceEvent[];
}

export interface Segment {
  /** The journal's row id. */
  id: string;
  header: Header;
  /** They share nested objects. Edit the copy that `documentOf` gives instead. */
  events: TraceEvent[];
  /** The spans expected at level `summary`. */
  tree: Tree;
  /** The spans expected at level `full`, which adds functions. */
  fullTree: Tree;
}

/** The segment as a trace file would hold it, in a copy that is safe to edit. */
export function documentOf(segment: Pick<Segment, "header" | "events">): TraceDocument {
  return JSON.parse(JSON.stringify({ ...segment.header, events: segment.events }));
}
