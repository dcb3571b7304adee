import type { RunSummary } from "../formats/format.js";
import { rulesOf } from "../mapping/rules.js";
import type { Level, Mapping } from "../mapping/types.js";
import { decodeSpans, type Span } from "../otlp/decode.js";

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

const LAST_DATE = 8.64e15;

export function runView(traceId: string, format: string, summary: Omit<RunSummary, "timed">): RunView {
  const { runId, entry, status, reason, error, start, end, agents, tools } = summary;
  return {
    trace_id: traceId,
    run_id: runId ?? null,
    outcome: { ok: error === undefined, status, error: error ?? null },
    reason: reason ?? null,
    format,
    entry: entry ?? null,
    started_at: new Date(Math.min(start, LAST_DATE)).toISOString(),
    duration_ms: end - start,
    agents,
    tools,
  };
}

/** Spans recorded at level `full`, as level `summary` shows them. A hidden span's events and children go to its parent. */
function summarised(spans: Span[], mapping: Mapping): Span[] {
  const rules = rulesOf(mapping);
  const { format, prefix = "" } = mapping;
  const isHidden = (span: Span): boolean =>
    span.parent_span_id !== null && rules.ref(String(span.attributes[`${format}.span.type`]))?.level === "full";
  const byId = new Map(spans.map((span) => [span.span_id, span]));
  const visible = (id: string | null): string | null => {
    for (let span; (span = byId.get(id ?? "")) && isHidden(span);) id = span.parent_span_id;
    return id;
  };
  const kept = new Map(
    spans.flatMap((span) =>
      isHidden(span)
        ? []
        : [
            [
              span.span_id,
              { ...span, parent_span_id: visible(span.parent_span_id), attributes: { ...span.attributes }, events: [] },
            ] as [string, Span],
          ],
    ),
  );
  for (const span of spans) {
    const holder = kept.get(visible(span.span_id) ?? "");
    for (const event of holder ? span.events : []) {
      const fields = Object.fromEntries(
        Object.entries(event.attributes).map(([key, value]) => [key.slice(prefix.length), value]),
      );
      const counter = `${format}.count.${event.name}`;
      if (rules.event(event.name)?.isGovernance(fields)) holder!.events.push(event);
      else holder!.attributes[counter] = Number(holder!.attributes[counter] ?? 0) + 1;
    }
  }
  return [...kept.values()];
}

/** At the lower of the level asked for and the level recorded. */
export function traceView(
  block: Buffer,
  recorded: Level,
  asked: Level | undefined,
  mapping: Mapping,
  next: string | null,
): TraceView {
  const level = asked === "summary" ? asked : recorded;
  const spans = decodeSpans(block);
  return { level, spans: level === recorded ? spans : summarised(spans, mapping), next_cursor: next };
}
