// The contract of `Sink`, over each implementation.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PathSource } from "../../src/ingest/path-source.js";
import { bytesSource } from "../../src/ingest/text-source.js";
import { bytesOf } from "../../src/sources/bytes.js";
import { NOT_RETAINED } from "../../src/store/span-log.js";
import { folderWith, lineOf, runsOf, treesIn, withBadTime } from "../support/conversions.js";
import { writeJournal } from "../support/journal.js";
import { assertTrees } from "../support/trees.js";
import { memorySink, optionsOf, pollInto, READ, storeSink } from "./ends.js";

const SINKS = {
  memory: memorySink,
  "the store": storeSink,
  "the store, retaining nothing": () => storeSink(NOT_RETAINED),
};
const RUNS = runsOf(31, 5);

const ORIGIN = { source: "text", modifiedAt: 0, named: true };
const sourceOf = (segments) => bytesSource("text", bytesOf(Buffer.from(segments.map(lineOf).join(""))), ORIGIN, READ);
const rootsOf = (spans) => spans.filter((span) => !span.parentSpanId);

describe.each(Object.keys(SINKS))("%s", (kind) => {
  test("holds the spans of each commit, in their order, and its ledger knows their runs", async () => {
    const { sink, held } = SINKS[kind]();
    for (const runs of [RUNS.slice(0, 2), RUNS.slice(2)]) await pollInto(sink, sourceOf(runs));
    const { spans } = await held();
    assertTrees(spans, treesIn(RUNS));
    expect(rootsOf(spans).map(({ start }) => start)).toEqual(RUNS.map(({ tree }) => tree.start));
    for (const { traceId } of rootsOf(spans)) expect(sink.ledger.byTraceId(traceId)).toMatchObject({ finished: true });
  });

  test("holds all of a run that comes in many blocks", async () => {
    const { sink, held } = SINKS[kind]();
    const long = runsOf(32, 1, { shape: "long", events: 16_000 });
    await pollInto(sink, sourceOf(long));
    assertTrees((await held()).spans, treesIn(long));
  });

  test("holds a run once, though it comes twice in a commit and again in the next", async () => {
    const { sink, held } = SINKS[kind]();
    for (const runs of [[RUNS[0], RUNS[0]], RUNS]) await pollInto(sink, sourceOf(runs));
    assertTrees((await held()).spans, treesIn(RUNS));
  });

  test("holds each span once of a run that comes in part and then whole", async () => {
    const { sink, held } = SINKS[kind]();
    const [run] = runsOf(33, 1, { shape: "long", events: 200 });
    for (const events of [run.events.slice(0, 100), run.events]) {
      const journal = writeJournal(join(folderWith({}), "traces.sqlite"), [{ ...run, events }]);
      const source = new PathSource([journal], optionsOf(sink.ledger));
      const tally = await pollInto(sink, source).finally(() => source.close());
      expect(tally.spans).toBeGreaterThan(0);
    }
    assertTrees((await held()).spans, treesIn([run]));
  });

  test("holds a refusal, and no span of its run", async () => {
    const { sink, held } = SINKS[kind]();
    await pollInto(sink, sourceOf(RUNS.with(0, withBadTime(RUNS[0]))));
    const { spans, codes } = await held();
    assertTrees(spans, treesIn(RUNS.slice(1)));
    expect(codes).toEqual(["TraceTimestampInvalid"]);
  });

  test("shows in its ledger how far an unfinished file was read, until the file has gone", () => {
    const { sink } = SINKS[kind]();
    const progress = { consumed: 120, fingerprint: "ab12", signature: undefined, isCut: true, failure: undefined };
    const save = (progress) =>
      sink.commit((batch) =>
        batch.checkpoint("/runs.jsonl", { kind: "checkpoint", of: "file", progress, fromStart: true, refusals: [] }),
      );
    save(progress);
    expect(sink.ledger.file("/runs.jsonl")).toEqual(progress);
    expect([...sink.ledger.unfinishedFiles()]).toEqual([["/runs.jsonl", progress]]);
    save(undefined);
    expect(sink.ledger.file("/runs.jsonl")).toBeUndefined();
    expect(sink.ledger.unfinishedFiles().size).toBe(0);
  });
});

// A conversion ends at its first failure, so only the store has anything to undo.
test("the store keeps nothing of a commit that fails half-way, and takes it whole the next time", async () => {
  const { sink, held } = storeSink();
  let count = 0;
  const beforePublishing = () => {
    if (++count === RUNS.length) throw new Error("half-way");
  };
  await expect(pollInto(sink, sourceOf(RUNS), { beforePublishing })).rejects.toThrow("half-way");
  expect((await held()).spans).toEqual([]);
  await pollInto(sink, sourceOf(RUNS));
  assertTrees((await held()).spans, treesIn(RUNS));
});
