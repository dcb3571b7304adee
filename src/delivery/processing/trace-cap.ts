// Chooses the spans of a trace that is too large. It reads them twice, and so keeps only their ids and sizes in memory.
import { SPAN } from "../../otlp/fields.js";
import { COST_DOLLARS, COST_MICROS, IS_INCOMPLETE } from "../../otlp/late-ends.js";
import type { Pair, WireSpan } from "../../otlp/wire-span.js";
import { addedSpan } from "./added-span.js";
import { hasGovernedEvent } from "./sampler.js";
import { SPAN_TYPE } from "./stretches.js";

const CURRENCY = "touba.cost.currency";
const UNSETTLED = "touba.cost.unsettled";
const OMITTED_SPANS = "touba.trace.omitted_spans";
/** Upper bounds on the encoded size of that attribute, and of a span's count of dropped events. */
const [COUNT_BYTES, DROPPED_COUNT_BYTES] = [48, 6];

export interface Cap {
  /** The bytes that these spans may take. */
  room: number;
  rootId: string;
  /** The parents of spans that have been sent, which must therefore be sent too. */
  awaited: Set<string>;
  /** Applies the destination's preset to a span that the cap adds. */
  finish(span: WireSpan): WireSpan;
}

interface Candidate {
  parentId: string | undefined;
  bytes: number;
  eventBytes: number;
  /** 0 must be sent, 1 has failed or has a governance event, 2 is ordinary. */
  rank: number;
  isChosen?: boolean;
  losesEvents?: boolean;
}

interface Cost {
  micros: number;
  unsettled: number;
}

export const isOutcome = (span: WireSpan): boolean => span.attribute(SPAN_TYPE) === "outcome";

/** An incomplete span must be sent, because its run may wake and give it children. */
function rankOf(span: WireSpan, { rootId, awaited }: Cap): number {
  if (span.id === rootId || awaited.has(span.id) || span.attribute(IS_INCOMPLETE) || isOutcome(span)) return 0;
  return span.hasError || hasGovernedEvent(span) || span.attribute(SPAN_TYPE) === "event" ? 1 : 2;
}

/** Marks the spans that fit, by rank. A span is chosen only together with its ancestors. */
function choose(candidates: Map<string, Candidate>, room: number): void {
  for (const rank of [0, 1, 2]) {
    for (const candidate of candidates.values()) {
      if (candidate.rank !== rank) continue;
      const lineage: Candidate[] = [];
      for (
        let next: Candidate | undefined = candidate;
        next && !next.isChosen;
        next = candidates.get(next.parentId ?? "")
      )
        lineage.push(next);
      const bytes = lineage.reduce((sum, each) => sum + each.bytes, 0);
      if (rank > 0 && bytes > room) continue;
      room -= bytes;
      for (const each of lineage) each.isChosen = true;
    }
    if (room >= 0) continue;
    // Spans that must be sent, and do not fit, lose their events.
    const largest = [...candidates.values()]
      .filter(({ isChosen }) => isChosen)
      .sort((a, b) => b.eventBytes - a.eventBytes);
    for (const candidate of largest) {
      if (room >= 0 || !candidate.eventBytes) break;
      candidate.losesEvents = true;
      room += candidate.eventBytes - DROPPED_COUNT_BYTES;
    }
  }
}

const withoutEvents = (span: WireSpan): WireSpan =>
  span.edited({
    drops: ({ tag }) => tag === SPAN.event || tag === SPAN.droppedEvents,
    add: (out) => out.varint(SPAN.droppedEvents, span.events.length + span.count(span.field(SPAN.droppedEvents))),
  });

function addCost(costs: Map<string, Cost>, span: WireSpan): void {
  const [micros, unsettled] = [Number(span.attribute(COST_MICROS) ?? 0), Number(span.attribute(UNSETTLED) ?? 0)];
  if (!micros && !unsettled) return;
  const currency = String(span.attribute(CURRENCY) ?? "");
  const sum = costs.get(currency) ?? { micros: 0, unsettled: 0 };
  costs.set(currency, { micros: sum.micros + micros, unsettled: sum.unsettled + unsettled });
}

/** One span, or one for each currency, that carries the cost of those left out. */
function omittedSpans(
  costs: Map<string, Cost>,
  sibling: WireSpan,
  times: { start: number; end: number },
  cap: Cap,
): WireSpan[] {
  const unsettled = [...costs.values()].reduce((sum, cost) => sum + cost.unsettled, 0);
  const currencies = [...costs.keys()].filter(Boolean);
  return (currencies.length ? currencies : [""]).map((currency, nth) => {
    const label = `omitted ${sibling.id} ${currency}`;
    const span = addedSpan(sibling, { parentId: cap.rootId, label, name: "omitted spans", type: "omitted", ...times });
    const micros = costs.get(currency)?.micros ?? 0;
    const pairs: Pair[] = unsettled && !nth ? [[UNSETTLED, unsettled]] : [];
    if (currency) pairs.push([COST_MICROS, micros], [CURRENCY, currency]);
    if (currency === "USD") pairs.push([COST_DOLLARS, micros / 1e6, true]);
    return cap.finish(span.withAttributes(pairs));
  });
}

/** Sends what fits. `spans` must give the same each time. Returns how many were left out. */
export function sendCapped(spans: () => Iterable<WireSpan>, cap: Cap, send: (span: WireSpan) => void): number {
  const [candidates, costs, times] = [
    new Map<string, Candidate>(),
    new Map<string, Cost>(),
    { start: Infinity, end: 0 },
  ];
  let sibling: WireSpan | undefined;
  for (const span of spans()) {
    const eventBytes = span.events.reduce((sum, { start, end }) => sum + end - start, 0);
    candidates.set(span.id, { parentId: span.parentId, bytes: span.frame.length, eventBytes, rank: rankOf(span, cap) });
    addCost(costs, span);
    sibling = span;
  }
  // Room is reserved as if every span were omitted, which is the most that `omittedSpans` can take.
  const reserved = omittedSpans(costs, sibling!, { start: 0, end: 0 }, cap).map(
    ({ frame }) => frame.length + COUNT_BYTES,
  );
  choose(candidates, cap.room - reserved.reduce((sum, bytes) => sum + bytes, COUNT_BYTES));
  const omitted = [...candidates.values()].filter(({ isChosen }) => !isChosen).length;
  costs.clear();
  let last: WireSpan | undefined;
  for (let span of spans()) {
    const { isChosen, losesEvents } = candidates.get(span.id)!;
    if (losesEvents) span = withoutEvents(span);
    if (!last && (span.id === cap.rootId || isOutcome(span))) last = span;
    else if (isChosen) send(span);
    else {
      addCost(costs, span);
      times.start = Math.min(times.start, span.millis(SPAN.start));
      times.end = Math.max(times.end, span.millis(SPAN.end));
    }
  }
  if (omitted) omittedSpans(costs, sibling!, times, cap).forEach(send);
  if (last) send(last.withAttributes(omitted ? [[OMITTED_SPANS, omitted]] : []));
  return omitted;
}
