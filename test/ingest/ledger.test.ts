// The contract of `Ledger`, over each implementation. What only a checkpoint writes is in the sinks' contract.
import { describe, expect, test } from "vitest";
import { MemoryLedger } from "../../src/ingest/memory-ledger.js";
import { openStore } from "./ends.js";

/** `save` does all that a commit would do with a record. */
const LEDGERS = {
  memory() {
    const ledger = new MemoryLedger();
    return { ledger, save: (record) => ledger.save(record) };
  },
  "the store"() {
    const ledger = openStore().progress;
    return { ledger, save: (record) => ledger.save(record) };
  },
  "the store, once it has retired what is finished"() {
    const ledger = openStore().progress;
    return { ledger, save: (record) => (ledger.save(record), ledger.retire([record.id])) };
  },
};

const [TRACE, FAMILY, OTHER] = ["a", "b", "c"].map((digit) => digit.repeat(32));

const recordWith = (fields) => ({
  traceId: TRACE,
  family: TRACE,
  fingerprint: -1_892_404_651,
  segmentId: "segment-1",
  level: "full",
  closedBefore: 12,
  openedBefore: 7,
  finished: true,
  hasOutcome: true,
  lastEventAt: 1_750_000_000_000.5,
  openSpans: undefined,
  ...fields,
});

describe.each(Object.keys(LEDGERS))("%s", (kind) => {
  test("knows nothing that it was not told", () => {
    const { ledger, save } = LEDGERS[kind]();
    save(recordWith());
    const answers = [
      ledger.byTraceId(OTHER),
      ledger.bySegmentId("segment-2"),
      ledger.bySegmentId(TRACE),
      ledger.twin(OTHER, -1_892_404_651, true),
      ledger.openTwin(OTHER),
      ledger.pause("key"),
      ledger.file("/runs.jsonl"),
      ledger.mark("/traces.sqlite"),
      ledger.gaps()[0],
    ];
    expect(answers).toEqual(answers.map(() => undefined));
    expect(ledger.statesOf(["segment-2", "segment-3"], "/traces.sqlite")).toEqual(["unmet", "unmet"]);
  });

  test("gives an unfinished record back whole, by either id, as it was last saved", () => {
    const { ledger, save } = LEDGERS[kind]();
    const spans = { openSpans: Buffer.from("open"), incompleteSpans: Buffer.alloc(0) };
    const record = recordWith({ finished: false, hasOutcome: false, ...spans });
    save(record);
    save(Object.assign(record, { closedBefore: 30 }));
    expect([ledger.byTraceId(TRACE), ledger.bySegmentId("segment-1")]).toEqual([record, record]);
  });

  test.each([
    ["a journal", "segment-1"],
    ["a file", undefined],
  ])("keeps enough of a segment that has finished in %s to tell a copy from another run", (_, segmentId) => {
    const { ledger, save } = LEDGERS[kind]();
    const record = recordWith({ segmentId, finished: false, fingerprint: 1, openSpans: Buffer.from("open") });
    save(record);
    save(Object.assign(record, { finished: true, fingerprint: -1_892_404_651, openSpans: undefined }));
    const known = ledger.byTraceId(TRACE);
    expect(known).toMatchObject({ traceId: TRACE, finished: true, fingerprint: -1_892_404_651, openSpans: undefined });
    expect(known.segmentId !== undefined).toBe(segmentId !== undefined);
    expect(ledger.bySegmentId("segment-1")?.finished).toBe(segmentId && true);
  });

  test.each([true, false])("finds a twin by family, fingerprint and origin (from a journal: %s)", (fromJournal) => {
    const { ledger, save } = LEDGERS[kind]();
    save(recordWith({ family: FAMILY, fingerprint: 5, segmentId: fromJournal ? "segment-1" : undefined }));
    expect(ledger.twin(FAMILY, 5, fromJournal)).toMatchObject({ traceId: TRACE, finished: true });
    expect(ledger.twin(FAMILY, 5, !fromJournal)).toBeUndefined();
    expect(ledger.twin(FAMILY, 6, fromJournal)).toBeUndefined();
  });

  test("lets a file's run be the twin of only one row of a journal", () => {
    const { ledger, save } = LEDGERS[kind]();
    save(recordWith({ family: FAMILY, fingerprint: 5, segmentId: undefined }));
    save(Object.assign(ledger.twin(FAMILY, 5, false), { segmentId: "segment-1" }));
    expect(ledger.twin(FAMILY, 5, false)).toBeUndefined();
    expect(ledger.bySegmentId("segment-1")).toMatchObject({ finished: true });
  });

  test("takes no unfinished segment for a twin", () => {
    const { ledger, save } = LEDGERS[kind]();
    save(recordWith({ family: FAMILY, fingerprint: 5, finished: false }));
    expect(ledger.twin(FAMILY, 5, true)).toBeUndefined();
  });

  test("gives the latest pause under a key", () => {
    const { ledger } = LEDGERS[kind]();
    for (const traceId of [OTHER, TRACE]) ledger.savePause("key", { traceId, endedAt: 5.5 });
    expect(ledger.pause("key")).toEqual({ traceId: TRACE, endedAt: 5.5 });
  });
});

// A conversion checks every copy and publishes open segments last, so its ledger is never asked to know these.
test.each(Object.keys(LEDGERS).slice(1))("%s says how far each segment is, and finds an open twin", (kind) => {
  const { ledger, save } = LEDGERS[kind]();
  save(recordWith());
  save(recordWith({ traceId: OTHER, family: FAMILY, segmentId: "segment-2", finished: false }));
  const states = ledger.statesOf(["segment-2", "segment-3", "segment-1"], "/traces.sqlite");
  expect(states).toEqual(["begun", "unmet", "done"]);
  expect(ledger.openTwin(FAMILY)).toMatchObject({ traceId: OTHER });
});
