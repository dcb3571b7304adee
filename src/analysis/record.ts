// The rows of the governance record. They are read from spans, so every value in them has passed its guard.
import type { FieldList } from "../mapping/field-list.js";
import { governanceKinds } from "../mapping/record-mappings.js";
import { rulesOf } from "../mapping/rules.js";
import { OVERFLOW_TYPE } from "../mapping/span-builder.js";
import type { SegmentSummary } from "../model/items.js";
import type { Mapping, Mappings } from "../model/mappings.js";
import { type Attributes, decodeSpans } from "../otlp/decode.js";
import type { AttributeValue } from "../otlp/fields.js";
import { EVENT_INDEX } from "./call-spans.js";

export interface GovernanceEvent {
  millis: number;
  index: number | undefined;
  kind: string;
  traceId: string;
  spanId: string;
  /** The ref of its span. A grant names its tool in no other way. */
  target: AttributeValue | undefined;
  fields: Attributes;
}

export interface SegmentEvents {
  summary: SegmentSummary;
  airDigest: AttributeValue | undefined;
  events: GovernanceEvent[];
}

/** Tells whether a span event of this format is in the record. */
export function governanceTest(mapping: Mapping): (kind: string, attributes: Attributes) => boolean {
  const rules = rulesOf(mapping);
  const kinds = new Set(governanceKinds(mapping));
  return (kind, attributes) => {
    if (!kinds.has(kind)) return false;
    if (EVENT_INDEX in attributes) return true;
    const fields = Object.entries(attributes).map(([key, value]) => [key.slice(mapping.prefix?.length ?? 0), value]);
    return rules.event(kind)!.isGovernance(Object.fromEntries(fields));
  };
}

/** A segment's governance events, in the order of its trace. `blocks` must have been made under `recordMappings`. */
export function governanceEventsOf(summary: SegmentSummary, blocks: Iterable<Buffer>, mapping: Mapping): SegmentEvents {
  const isGovernance = governanceTest(mapping);
  const events: GovernanceEvent[] = [];
  const targets = new Map<string, AttributeValue | undefined>();
  let airDigest: AttributeValue | undefined;
  for (const block of blocks) {
    for (const span of decodeSpans(block)) {
      // Which overflow spans there are depends on the level, so their events are given to the span that was full.
      const isOverflow = span.attributes[`${mapping.format}.span.type`] === OVERFLOW_TYPE;
      const spanId = isOverflow ? span.parent_span_id! : span.span_id;
      airDigest ??= span.attributes["touba.air.digest"];
      for (const { name: kind, time_ms: millis, attributes } of span.events) {
        if (!isGovernance(kind, attributes)) continue;
        const { [EVENT_INDEX]: index, ...fields } = attributes;
        const place = { traceId: span.trace_id, spanId, target: undefined };
        events.push({ millis, index: index as number | undefined, kind, ...place, fields });
        targets.set(spanId, undefined);
      }
      if (targets.has(span.span_id)) targets.set(span.span_id, span.attributes["touba.target.ref"]);
    }
  }
  for (const event of events) event.target = targets.get(event.spanId);
  events.sort((a, b) => (a.index ?? 0) - (b.index ?? 0) || a.millis - b.millis);
  return { summary, airDigest, events };
}

const keysIn = ({ fields }: FieldList): string[] =>
  fields.flatMap(({ key, attribute, children }) => (attribute ? [key] : keysIn(children)));

/** The fields that events of these kinds can have, those of the most kinds first. */
export function fieldKeysOf(mappings: Mappings, kinds: Set<string>): string[] {
  const uses = new Map<string, number>();
  for (const mapping of Object.values(mappings)) {
    const rules = rulesOf(mapping);
    const ofEvery = Object.keys(mapping.event_attributes ?? {}).filter(
      (key) => key !== EVENT_INDEX && key !== "exception.type" && rules.eventAttribute(key).exported,
    );
    for (const kind of governanceKinds(mapping).filter((each) => kinds.has(each)))
      for (const key of [...keysIn(rules.event(kind)!.fields), ...ofEvery]) uses.set(key, (uses.get(key) ?? 0) + 1);
  }
  return [...uses].sort(([, a], [, b]) => b - a).map(([key]) => key);
}
