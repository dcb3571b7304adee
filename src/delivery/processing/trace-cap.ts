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
/** More than that attribute takes, and than a count of dropped events does. */
const [COUNT_BYTES, DROPPED_COUNT_BYTES] = [48, 6];

export interface Cap {
  /** The bytes that these spans may take. */
  room: number;
  rootId: string;
  /** The parents of spans that have been sent. */
  awaited: Set<string>;
  /** Makes a span that is added fit for the destination. */
  finish(span: WireSpan): WireSpan;
}

interface Entry {
  parentId: string | undefined;
  bytes: number;
  eventBytes: number;
  /** 0 must go, 1 has failed or was governed, 2 is ordinary. */
  rank: number;
  isChosen?: boolean;
  losesEvents?: boolean;
}

interface Cost {
  micros: number;
  unsettled: number;
}

export const isOutcome = (span: WireSpan): boolean => span.attribute(SPAN_TYPE) === "outcome";

/** An incomplete span must go, because its run may wake and give it children. */
function rankOf(span: WireSpan, { rootId, awaited }: Cap): number {
  if (span.id === rootId || awaited.has(span.id) || span.attribute(IS_INCOMPLETE) || isOutcome(span)) return 0;
  return span.hasError || hasGovernedEvent(span) || span.attribute(SPAN_TYPE) === "event" ? 1 : 2;
}

function choose(entries: Map<string, Entry>, room: number): void {
  for (const rank of [0, 1, 2]) {
    for (const entry of entries.values()) {
      if (entry.rank !== rank) continue;
      const line: Entry[] = [];
      for (let next: Entry | undefined = entry; next && !next.isChosen; next = entries.get(next.parentId ?? ""))
        line.push(next);
      const bytes = line.reduce((sum, each) => sum + each.bytes, 0);
      if (rank > 0 && bytes > room) continue;
      room -= bytes;
      for (const each of line) each.isChosen = true;
    }
    if (room >= 0) continue;
    // Spans that must go, and do not fit, go without their events.
    const largest = [...entries.values()]
      .filter(({ isChosen }) => isChosen)
      .sort((a, b) => b.eventBytes - a.eventBytes);
    for (const entry of largest) {
      if (room >= 0 || !entry.eventBytes) break;
      entry.losesEvents = true;
      room += entry.eventBytes - DROPPED_COUNT_BYTES;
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
function standIns(
  costs: Map<string, Cost>,
  like: WireSpan,
  times: { start: number; end: number },
  cap: Cap,
): WireSpan[] {
  const unsettled = [...costs.values()].reduce((sum, cost) => sum + cost.unsettled, 0);
  const currencies = [...costs.keys()].filter(Boolean);
  return (currencies.length ? currencies : [""]).map((currency, nth) => {
    const label = `omitted ${like.id} ${currency}`;
    const span = addedSpan(like, { parentId: cap.rootId, label, name: "omitted spans", type: "omitted", ...times });
    const micros = costs.get(currency)?.micros ?? 0;
    const pairs: Pair[] = unsettled && !nth ? [[UNSETTLED, unsettled]] : [];
    if (currency) pairs.push([COST_MICROS, micros], [CURRENCY, currency]);
    if (currency === "USD") pairs.push([COST_DOLLARS, micros / 1e6, true]);
    return cap.finish(span.withAttributes(pairs));
  });
}

/** Sends what fits. `spans` must give the same each time. Returns how many were left out. */
export function sendCapped(spans: () => Iterable<WireSpan>, cap: Cap, send: (span: WireSpan) => void): number {
  const [entries, costs, times] = [new Map<string, Entry>(), new Map<string, Cost>(), { start: Infinity, end: 0 }];
  let like: WireSpan | undefined;
  for (const span of spans()) {
    const eventBytes = span.events.reduce((sum, { start, end }) => sum + end - start, 0);
    entries.set(span.id, { parentId: span.parentId, bytes: span.frame.length, eventBytes, rank: rankOf(span, cap) });
    addCost(costs, span);
    like = span;
  }
  // The stand-ins for all the spans are no smaller than those for some.
  const reserved = standIns(costs, like!, { start: 0, end: 0 }, cap).map(({ frame }) => frame.length + COUNT_BYTES);
  choose(entries, cap.room - reserved.reduce((sum, bytes) => sum + bytes, COUNT_BYTES));
  const omitted = [...entries.values()].filter(({ isChosen }) => !isChosen).length;
  costs.clear();
  let last: WireSpan | undefined;
  for (let span of spans()) {
    const { isChosen, losesEvents } = entries.get(span.id)!;
    if (losesEvents) span = withoutEvents(span);
    if (!last && (span.id === cap.rootId || isOutcome(span))) last = span;
    else if (isChosen) send(span);
    else {
      addCost(costs, span);
      times.start = Math.min(times.start, span.millis(SPAN.start));
      times.end = Math.max(times.end, span.millis(SPAN.end));
    }
  }
  if (omitted) standIns(costs, like!, times, cap).forEach(send);
  if (last) send(last.withAttributes(omitted ? [[OMITTED_SPANS, omitted]] : []));
  return omitted;
}
