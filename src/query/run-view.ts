import type { SegmentSummary } from "../model/items.js";
import type { Level, Mapping } from "../model/mappings.js";
import { decodeSpans, type Span } from "../otlp/decode.js";
import { joinLateEnds } from "../otlp/late-ends.js";
import { instantOf } from "../text.js";
import { summarised } from "./summarised.js";

export interface RunView {
  trace_id: string;
  /** Null when it may not be exported. */
  run_id: string | null;
  outcome: { ok: boolean; status: string; error: string | null };
  reason: string | null;
  format: string;
  entry: string | null;
  started_at: string;
  duration_ms: number;
  agents: string[];
  tools: string[];
  trace?: TraceView;
}

export interface TraceView {
  level: Level;
  /** In the order in which they ended, so children come before their parents. */
  spans: Span[];
  /** Pass it as `cursor` for the next page. */
  next_cursor: string | null;
  /** Only in an answer to a POST that had no room for all the spans. Fetch the run for them. */
  truncated?: true;
}

export function runView(traceId: string, format: string, summary: Omit<SegmentSummary, "timed">): RunView {
  const { runId, entry, status, reason, error, start, end, agents, tools } = summary;
  return {
    trace_id: traceId,
    run_id: runId ?? null,
    outcome: { ok: error === undefined, status, error: error ?? null },
    reason: reason ?? null,
    format,
    entry: entry ?? null,
    started_at: instantOf(start),
    duration_ms: end - start,
    agents,
    tools,
  };
}

/** Some of a run's spans, as they were recorded. */
export interface Page {
  block: Buffer;
  level: Level;
  /** The place in the store where the next page begins. */
  next?: number[] | undefined;
}

/** At the lower of the level asked for and the level recorded. `awaited` is what the cursor held after the place. */
export function traceView(page: Page, asked: Level | undefined, mapping: Mapping, awaited: number[] = []): TraceView {
  const level = asked === "summary" ? asked : page.level;
  const recorded = joinLateEnds(decodeSpans(page.block));
  const shown = level === page.level ? { spans: recorded, awaited: [] } : summarised(recorded, mapping, awaited);
  return { level, spans: shown.spans, next_cursor: page.next ? [...page.next, ...shown.awaited].join("_") : null };
}
