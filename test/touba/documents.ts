import { expect } from "vitest";
import { project } from "../support/project.js";
import { spansFromJsonLines, type Span } from "../support/spans.js";
import { DEFAULT_START_MS, documentOf, execute } from "../support/standin/index.js";
import type { ExecuteOptions, Fields, Graph, Program, TraceDocument, TraceEvent } from "../support/standin/index.js";
import { assertWellFormed, notation, treesOf } from "../support/trees.js";

export type Options = Parameters<typeof project>[1];
export const MODES = ["document", "stream"] as const;

/** The last segment of the program's run. */
export function traceOf(program: Program | Graph, options?: ExecuteOptions): TraceDocument {
  return documentOf(execute(program, options).at(-1)!);
}

/** Milliseconds into the run, kind, payload and `air_ref`. */
export type Line = [ms: number, kind: string, payload?: Fields, airRef?: Fields];

export const MAIN = "strategy:shop/Main";

/** A segment of `Main` for what the stand-in does not do. It gets its `run_started`, and ids that suit a journal. */
export function written(lines: Line[], run: Fields = {}, firstIndex = 0): TraceDocument {
  const document = traceOf({ type: "strategy", name: "Main", steps: [] });
  Object.assign(document.run, run);
  const all: Line[] = [[0, "run_started", { entry_ref: document.run.entry_ref }], ...lines];
  document.events = all.map(([ms, kind, payload, air_ref]) => {
    const observed_at = new Date(DEFAULT_START_MS + ms).toISOString();
    return JSON.parse(JSON.stringify({ observed_at, kind, air_ref, payload }));
  });
  return renumber(document, firstIndex);
}

export function at(owner: string, node?: number): Fields {
  return { flow_graph_ref: `graph:${owner}`, owner_ref: owner, node_id: node && `node:graph:${owner}:${node}` };
}

/** Mends the ids and indexes after events were added or removed, and the references to them. */
export function renumber(document: TraceDocument, firstIndex = document.events[0]!.sequence_index): TraceDocument {
  const { run_id, segment_id } = document.run;
  const renamed = new Map<unknown, string>();
  for (const [position, event] of document.events.entries()) {
    const sequence_index = firstIndex + position;
    const event_id = `event:${run_id}:${segment_id ? `${segment_id}:` : ""}${sequence_index + 1}`;
    if (event.event_id) renamed.set(event.event_id, event_id);
    Object.assign(event, { event_id, run_id, sequence_index });
    const { payload } = event;
    if (renamed.has(payload?.call_started_event_id)) {
      payload!.call_started_event_id = renamed.get(payload!.call_started_event_id);
    }
    if (renamed.has(payload?.trace_context?.call_event_id)) {
      payload!.trace_context.call_event_id = renamed.get(payload!.trace_context.call_event_id);
    }
  }
  return document;
}

export function eventOf(document: TraceDocument, kind: string, nth = 0): TraceEvent & { payload: Fields } {
  const event = document.events.filter((each) => each.kind === kind).at(nth);
  if (!event) throw new Error(`The trace has no ${kind}`);
  return Object.assign(event, { payload: event.payload ?? {} });
}

/** Adds events after the first of a kind, at its time and in its context. */
export function insertAfter(document: TraceDocument, kind: string, ...added: [kind: string, payload: Fields][]): void {
  const anchor = eventOf(document, kind);
  const { trace_context } = anchor.payload;
  const events = added.map(([name, payload]) => ({ ...anchor, kind: name, payload: { ...payload, trace_context } }));
  const copies = JSON.parse(JSON.stringify(events, (key, value) => (key === "event_id" ? undefined : value)));
  document.events.splice(document.events.indexOf(anchor) + 1, 0, ...copies);
  renumber(document);
}

/** The spans of a valid trace, checked to be one well-formed tree. */
export function spansOf(document: TraceDocument, options?: Options): Span[] {
  const { jsonLines, refusal } = project(document, options ?? {});
  expect(refusal).toBeUndefined();
  const spans = spansFromJsonLines(jsonLines);
  assertWellFormed(spans);
  expect(spans.filter((span) => !span.parentSpanId)).toHaveLength(1);
  return spans;
}

export function outline(spans: Span[], times = true): string {
  return notation(treesOf(spans)[0]!, { times });
}

export function named(spans: Span[], name: string): Span {
  const span = spans.find((each) => each.name === name);
  if (!span) throw new Error(`No span is named ${name}:\n${outline(spans)}`);
  return span;
}

/** Takes the common indentation off a tree in a template literal. */
export function dedent(text: string): string {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line) => line.slice(lines[0]!.search(/\S/))).join("\n");
}
