import { addPrice, noPrice } from "../../../analysis/prices.js";
import { inTreeOrder, type Placed } from "../../../analysis/span-tree.js";
import type { Priced, Story, StorySegment } from "../../../analysis/story-types.js";
import { joinLateEnds } from "../../../otlp/late-ends.js";
import type { LoadedRun, SegmentSpans } from "./loading.js";
import { missingRow, openRow, type Row, spanRow, waitRow } from "./rows.js";

/** `start` and `end` are milliseconds of the run's work, which leaves out its waits. Adding `origin` gives an instant. */
export type SpanNode = Placed<Row> & { origin: number; traceId: string };

/** A span is stored when it ends, so the story gives the calls that a running segment is in. */
function addOpenRows(rows: Map<string, Row>, story: Story, segment: StorySegment): void {
  const rootId = segment.trace_id;
  const root = { ...segment, span_id: rootId, parent_span_id: null, name: `invoke_workflow ${story.entry ?? "run"}` };
  for (const call of story.open_calls) if (!rows.has(call.span_id)) rows.set(call.span_id, openRow(call));
  for (const row of rows.values()) if (!rows.has(row.parentId ?? "")) row.parentId = rootId;
  rows.set(rootId, openRow(root));
}

/** Each is stretched over its children. */
function addMissingRows(rows: Map<string, Row>): void {
  for (const { parentId, start, end } of rows.values()) {
    const parent = parentId === null ? undefined : (rows.get(parentId) ?? missingRow(parentId));
    if (parent?.type !== "missing") continue;
    rows.set(parent.id, { ...parent, start: Math.min(parent.start, start), end: Math.max(parent.end, end) });
  }
}

function rowsOf(story: Story, segment: StorySegment, loaded: SegmentSpans | undefined): Row[] {
  // A late end may have come on a later page than its span.
  const spans = joinLateEnds(loaded?.spans ?? []);
  const rows = new Map(spans.map((span) => [span.span_id, spanRow(span, loaded?.mapping)]));
  // The spans are read after the story, and so the root may have ended meanwhile.
  const hasRoot = [...rows.values()].some(({ parentId }) => parentId === null);
  if (segment.status === "running" && loaded?.wholeAs && !hasRoot) addOpenRows(rows, story, segment);
  else addMissingRows(rows);
  return [...rows.values()];
}

/** A run's rows in the order of a waterfall: segment by segment, depth first, siblings by their start. */
export class SpanTree {
  readonly nodes: SpanNode[] = [];
  readonly roots: SpanNode[];
  /** A trace id names its segment's root, whose span id is not known while it runs. */
  readonly byId: Map<string, SpanNode>;
  /** Never zero. */
  readonly length: number;

  constructor({ story, segments }: LoadedRun) {
    let worked = 0;
    for (const segment of story.segments) {
      const { trace_id: traceId, wait } = segment;
      const rows = rowsOf(story, segment, segments.get(traceId));
      if (!rows.length) continue;
      const first = rows.reduce((least, { start }) => Math.min(least, start), Infinity);
      const last = rows.reduce((most, { end }) => Math.max(most, end), first);
      if (wait) rows.push(waitRow(`wait-${traceId}`, wait, last));
      const origin = first - worked;
      for (const node of inTreeOrder(rows)) {
        const place = { index: this.nodes.length, start: node.start - origin, end: node.end - origin };
        this.nodes.push(Object.assign(node, place, { origin, traceId }));
      }
      worked = last - origin;
    }
    this.length = worked || 1;
    this.roots = this.nodes.filter(({ parent }) => !parent);
    for (const [nth, root] of this.roots.entries()) root.rank = nth + 1;
    this.byId = new Map(this.nodes.map((node) => [node.id, node]));
    for (const root of this.roots) if (!this.byId.has(root.traceId)) this.byId.set(root.traceId, root);
    for (const { parent, span, hasErrorBelow } of this.nodes.toReversed())
      if (parent) parent.hasErrorBelow ||= hasErrorBelow || !!span?.error;
  }

  /** Of the node and all that it holds. */
  costWithin({ index, size }: Pick<SpanNode, "index" | "size">): Priced {
    const sum = noPrice();
    for (const { price } of this.nodes.slice(index, index + size)) if (price) addPrice(sum, price);
    return sum;
  }
}
