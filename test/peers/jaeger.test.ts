import { expect, test } from "vitest";
import { CALLER, sendRuns } from "../backend/reading.js";
import { searchJaeger, spansInJaeger } from "./jaeger.js";
import { PATIENCE, startJaeger } from "./servers.js";

/** Jaeger keeps an array as its JSON text, and sorts the events of one instant by name. */
const shown = (spans) =>
  spans
    .map(({ spanId, parentSpanId, name, kind, start, end, status, attributes, events, links }) => ({
      spanId,
      parentSpanId,
      name,
      kind,
      start,
      end: Math.round(end),
      status,
      attributes: Object.entries(attributes)
        .map(([key, value]) => [key, Array.isArray(value) ? JSON.stringify(value) : value])
        .toSorted(),
      events: events.map((event) => [event.name, event.time]).toSorted(),
      links: links.map((link) => [link.traceId, link.spanId]),
    }))
    .toSorted((a, b) => a.spanId.localeCompare(b.spanId));

test("Jaeger reads well with its preset", { timeout: 2 * PATIENCE }, async () => {
  const { url, api } = await startJaeger();
  const { spans, spansOf, roots, paused, resumed, runId, caller } = await sendRuns("jaeger", url);
  for (const { traceId } of roots) {
    const stored = await spansInJaeger(api, traceId);
    expect(shown(stored.filter(({ name }) => name !== CALLER))).toEqual(shown(spansOf(traceId)));
  }
  expect(resumed.links).toMatchObject([{ traceId: paused.traceId, spanId: paused.spanId }]);

  const found = async (service, tags?) =>
    new Set((await searchJaeger(api, service, tags)).map(({ traceID }) => traceID));
  const failed = spans.filter(({ status }) => status.code === "ERROR");
  expect(await found("touba", { error: "true" })).toEqual(new Set(failed.map(({ traceId }) => traceId)));
  expect(await found("touba", { "session.id": runId })).toEqual(new Set([paused.traceId, resumed.traceId]));
  expect(await found("helpdesk")).toEqual(new Set([caller.traceId]));

  // Jaeger warns of a missing parent, of a child that lies outside its parent, and of a span that took no time.
  expect(spans.some(({ start, end }) => start === end)).toBe(true);
  const traces = await searchJaeger(api, "touba");
  expect(traces).toHaveLength(roots.length);
  expect(traces.flatMap((trace) => [trace, ...trace.spans]).flatMap(({ warnings }) => warnings ?? [])).toEqual([]);
});
