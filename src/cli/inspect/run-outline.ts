import { costOf, Costs } from "../../analysis/cost.js";
import { orderOf, type TreeItem } from "../../analysis/span-tree.js";
import type { SegmentSummary } from "../../model/items.js";
import type { SpanBlock } from "../../model/source.js";
import { decodeSpans, type Span } from "../../otlp/decode.js";
import { formatDuration } from "../../text.js";
import { amountOf } from "./cost-text.js";

const GOVERNANCE = /approval|review|refused|fallback|exceeded|cancel|rate_limited|user_interaction_paused/;

/** What a waterfall shows of a span. */
export interface Row extends TreeItem {
  name: string;
  end: number;
  error: string | null;
  cost: string;
  notes: string[];
}

export interface RunOutline {
  traceId: string;
  summary: SegmentSummary;
  spans: number;
  costs: Costs;
  rows: Row[];
}

/** False for encoded spans that need not be decoded for `costOf`. */
const mayHoldCosts = (block: Buffer): boolean => block.includes("chat") || block.includes("touba.cost.micros");

function notesOf({ events, attributes, links }: Span): string[] {
  const counts = new Map<string, number>();
  for (const { name, attributes: fields } of events) {
    if (!GOVERNANCE.test(name) || name.includes("checkpoint")) continue;
    const decision = fields["touba.payload.decision"];
    const note = name.replace(/^human_/, "").replaceAll("_", " ") + (decision ? `: ${String(decision)}` : "");
    counts.set(note, (counts.get(note) ?? 0) + 1);
  }
  const waited = [attributes, ...links.map((link) => link.attributes)]
    .flatMap((each) => Object.entries(each))
    .find(([key]) => key.endsWith("waited_ms"))?.[1];
  const attempts = Number(attributes["touba.provider.attempts"]);
  return [
    ...(waited === undefined ? [] : [`resumed after ${formatDuration(Number(waited))}`]),
    ...(attempts > 1 ? [`${attempts} attempts`] : []),
    ...[...counts].map(([note, count]) => (count > 1 ? `${note} ×${count}` : note)),
  ];
}

/**
 * Sums a whole run, a block at a time, and keeps rows only for its first `maxRows` spans, for as many more that have an
 * error or a note, and for their ancestors, which end after them.
 */
export function outlineOf(
  traceId: string,
  summary: SegmentSummary,
  blocks: Iterable<SpanBlock>,
  maxRows: number,
): RunOutline {
  const outline: RunOutline = { traceId, summary, spans: 0, costs: new Costs(), rows: [] };
  const parents = new Set<string | null>();
  let notableLeft = maxRows;
  for (const { block, count } of blocks) {
    if (!maxRows && !mayHoldCosts(block)) {
      outline.spans += count;
      continue;
    }
    for (const span of decodeSpans(block)) {
      const { span_id: id, parent_span_id: parentId, name, start_ms: start, end_ms: end, error } = span;
      const cost = costOf(span);
      if (cost) outline.costs.add(cost);
      const isEarly = outline.spans++ < maxRows;
      if (!maxRows) continue;
      const notes = notesOf(span);
      const isNeeded = isEarly || parentId === null || parents.has(id);
      if (!isNeeded && !((error !== null || notes.length) && notableLeft-- > 0)) continue;
      parents.add(parentId);
      const order = orderOf(span);
      outline.rows.push({ id, parentId, name, start, end, order, error, cost: cost ? amountOf(cost) : "", notes });
    }
  }
  return outline;
}
