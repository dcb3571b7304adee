import fc from "fast-check";
import { expect, test } from "vitest";
import { writePlaceholderIds } from "../../src/otlp/block.js";
import { SPAN } from "../../src/otlp/fields.js";
import { Writer } from "../../src/otlp/writer.js";
import { openStore } from "./ends.js";

const TRACE = "a".repeat(32);

/** The open spans with these keys, as they are at a position. A few of them grow as the run goes on. */
function openSpans(keys, position) {
  const out = new Writer();
  for (const key of keys) {
    const frame = out.open(SPAN.frame, 2);
    writePlaceholderIds(out, { key, parentKey: 0, openedAt: key }, position);
    out.string(SPAN.name, `branch ${Math.imul(key, 0x9e3779b1)}`.padEnd(key % 500 ? 200 : 200 + position, "."));
    out.time(SPAN.end, 1_750_000_000_000 + 137 * position);
    out.close(frame, 2);
  }
  return out.take();
}

function savedRun() {
  const { progress, db } = openStore();
  const record = { traceId: TRACE, family: TRACE, fingerprint: 0, level: "full", closedBefore: 0, openedBefore: 0 };
  Object.assign(record, { finished: false, hasOutcome: false, lastEventAt: 0 });
  const save = (spans) => progress.save(Object.assign(record, { openSpans: spans }));
  return { db, save, stored: () => progress.byTraceId(TRACE).openSpans };
}

const range = (from, count) => Array.from({ length: count }, (_, nth) => from + nth);

test("open spans come back as they were saved, whichever of them end, begin, grow or change places", () => {
  const step = fc.record({ at: fc.nat(700), ended: fc.nat(500), begun: fc.nat(500), isReversed: fc.boolean() });
  fc.assert(
    fc.property(fc.array(step, { minLength: 3, maxLength: 8 }), (steps) => {
      const { save, stored } = savedRun();
      const keys = range(1, 700);
      for (const [nth, { at, ended, begun, isReversed }] of steps.entries()) {
        keys.splice(at, ended, ...range(1000 * (nth + 1), begun));
        const spans = openSpans([0, ...(isReversed ? keys.toReversed() : keys)], nth);
        save(spans);
        expect(spans.equals(stored())).toBe(true);
      }
    }),
    { seed: Number(process.env.SEED ?? 1), numRuns: 15 },
  );
});

test("the end of one among thousands rewrites little, and nothing is left when the last has ended", () => {
  const { db, save } = savedRun();
  const base = () => db.value("SELECT spans FROM open_bases");
  for (const ended of [0, 1]) save(openSpans(range(ended, 5000 - ended), ended));
  const first = base();
  for (const ended of [2, 3, 200]) save(openSpans(range(ended, 5000 - ended), ended));
  expect(base().equals(first)).toBe(true);
  expect(db.value("SELECT length(open_spans) FROM runs")).toBeLessThan(first.length / 8);
  save(undefined);
  expect(base()).toBeUndefined();
});
