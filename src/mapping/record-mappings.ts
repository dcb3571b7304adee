import type { EventMapping, Mapping, Mappings } from "../model/mappings.js";

/** The bridge adds this event to a failed span for some backends. It is no event of the trace. */
const OWN_KIND = "exception";

/** The kinds of which some or all events are in the governance record. */
export function governanceKinds({ events = {} }: Mapping): string[] {
  const isGoverned = ({ level, governance, summary_when = {} }: EventMapping): boolean =>
    level === "summary" || governance === true || Object.keys(summary_when).length > 0;
  return Object.keys(events).filter((kind) => kind !== OWN_KIND && isGoverned(events[kind]!));
}

/** Mappings under which every governance event is a span event at level `summary`, and the spans stay the same. */
export function recordMappings(mappings: Mappings): Mappings {
  const raised = (mapping: Mapping): Mapping => {
    const events = Object.entries(mapping.events ?? {}).map(([kind, event]): [string, EventMapping] => [
      kind,
      event.governance ? { ...event, level: "summary" } : event,
    ]);
    return { ...mapping, events: Object.fromEntries(events) };
  };
  return Object.fromEntries(Object.entries(mappings).map(([format, mapping]) => [format, raised(mapping)]));
}
