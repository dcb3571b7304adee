// The two spans that come from the bridge itself, not from a trace.
import { hash } from "node:crypto";
import type { Refusal, Segment } from "../model/items.js";
import { rulesOf } from "../mapping/rules.js";
import { SpanBuilder } from "../mapping/span-builder.js";
import { SpanDraft } from "../mapping/span-draft.js";
import type { Mappings } from "../model/mappings.js";
import { ROOT_KEY } from "../otlp/block.js";

/** Above every key and position that a trace can use. */
const LAST = 0xffff_fff0;

function loneSpan(
  draft: SpanDraft,
  name: string,
  attributes: Record<string, unknown>,
  error: string | undefined,
  mappings: Mappings,
): Buffer {
  const builder = new SpanBuilder("summary");
  draft.name = name;
  for (const [key, value] of Object.entries({ "openinference.span.kind": "CHAIN", ...attributes }))
    builder.set(draft, rulesOf(mappings.touba!).attribute(key), value);
  builder.beginSpan(draft, draft.start, LAST);
  builder.endSpan(draft, error);
  return builder.take();
}

/** The real outcome of a run whose root was sent as incomplete. */
export function outcomeSpan({ summary }: Segment, mappings: Mappings): Buffer {
  const attributes = {
    "touba.span.type": "outcome",
    "touba.run.id": summary.runId,
    "touba.run.status": summary.status,
    "touba.run.reason": summary.reason,
    "touba.sequence.first": summary.lastIndex,
    "touba.sequence.last": summary.lastIndex,
  };
  return loneSpan(new SpanDraft(LAST, ROOT_KEY, LAST, summary.end), "run outcome", attributes, summary.error, mappings);
}

/** A trace of one span, which shows in the backend that a run was refused. `key` is its key in the quarantine. */
export function quarantineRun(key: string, { code, runId }: Refusal, now: number, mappings: Mappings): Segment {
  const traceId = hash("sha256", `quarantine ${key} ${code}`).slice(0, 32);
  const attributes = { "touba.span.type": "quarantine", "touba.run.id": runId, "touba.run.status": "quarantined" };
  return {
    kind: "segment",
    format: "touba",
    traceId,
    family: traceId,
    fingerprint: 0,
    level: "summary",
    position: 1,
    finished: true,
    spans: loneSpan(new SpanDraft(ROOT_KEY, undefined, 0, now), "quarantined run", attributes, code, mappings),
    summary: {
      runId,
      entry: undefined,
      status: "quarantined",
      reason: code,
      error: code,
      start: now,
      end: now,
      timed: true,
      agents: [],
      tools: [],
    },
    omitted: 0,
    notices: [],
  };
}
