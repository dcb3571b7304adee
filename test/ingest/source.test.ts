// The contract of `Source`, over each implementation. Files are read as the product reads them, through a `PathSource`.
import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { JournalSource } from "../../src/formats/touba/journal/index.js";
import { PathSource } from "../../src/ingest/path-source.js";
import { bytesSource, streamSource } from "../../src/ingest/text-source.js";
import { WorkerPool } from "../../src/ingest/worker-pool.js";
import { bytesOf } from "../../src/sources/bytes.js";
import { identityOf } from "../../src/sources/file-entry.js";
import { folderWith, lineOf, runsOf, treesIn, withBadTime } from "../support/conversions.js";
import { writeJournal } from "../support/journal.js";
import { assertTrees } from "../support/trees.js";
import { NEVER, optionsOf, pollInto, READ, storeSink } from "./ends.js";

const textOf = (segments) => segments.map(lineOf).join("");
const fileWith = (segments) => join(folderWith({ "runs.jsonl": textOf(segments) }), "runs.jsonl");

/** Each makes an input of some runs. `open` gives a new source over it, and `add` makes it grow where it can. */
const LASTING = {
  "a journal"(segments) {
    const path = writeJournal(join(folderWith({}), "traces.sqlite"), segments);
    return {
      open: (ledger) => new JournalSource(path, identityOf(statSync(path)), optionsOf(ledger)),
      add: (more) => writeJournal(path, more),
    };
  },
  "a file"(segments) {
    const path = fileWith(segments);
    return {
      open: (ledger) => new PathSource([path], optionsOf(ledger)),
      add: (more) => appendFileSync(path, textOf(more)),
    };
  },
  "a folder"(segments) {
    const folder = folderWith({ "runs.jsonl": textOf(segments.slice(2)) });
    const journal = writeJournal(join(folder, "traces.sqlite"), segments.slice(0, 2));
    return {
      open: (ledger) => new PathSource([folder], optionsOf(ledger)),
      add: ([first, ...rest]) => (writeJournal(journal, [first]), appendFileSync(join(folder, "new"), textOf(rest))),
    };
  },
};
const ORIGIN = { source: "text", modifiedAt: 0, named: true };
const SOURCES = {
  ...LASTING,
  "a text": (segments) => ({ open: () => bytesSource("text", bytesOf(Buffer.from(textOf(segments))), ORIGIN, READ) }),
  "a stream": (segments) => ({ open: () => streamSource(fileWith(segments), READ) }),
};

const RUNS = runsOf(21, 6);
const idsOf = (segments) => segments.map(({ header }) => header.run.run_id);

function setUp(kind, segments) {
  const { sink, held } = storeSink();
  const input = SOURCES[kind](segments);
  const open = () => {
    const source = input.open(sink.ledger);
    onTestFinished(() => source.close());
    return source;
  };
  return { sink, held, open, add: input.add };
}

/** What a poll gives, with nothing committed. */
async function itemsOf(source) {
  const items = [];
  for await (const { outputs } of new WorkerPool(READ, 1).run(source.poll("final", NEVER), NEVER))
    items.push(...outputs.map(({ item }) => item));
  return items;
}

describe.each(Object.keys(SOURCES))("%s", (kind) => {
  test("gives its runs in input order, with a refusal in a broken one's place", async () => {
    const items = await itemsOf(setUp(kind, RUNS.with(3, withBadTime(RUNS[3]))).open());
    const readings = items.filter((item) => item.kind === "segment" || item.kind === "refused");
    expect(readings.map((item) => item.summary?.runId ?? item.runId)).toEqual(idsOf(RUNS));
    expect(readings.map((item) => item.kind)).toEqual(RUNS.map(() => "segment").with(3, "refused"));
  });

  test("gives whole runs, also one that is too long for one job, and nothing more at the next poll", async () => {
    const runs = RUNS.toSpliced(1, 0, ...runsOf(22, 1, { shape: "long", events: 4000 }));
    const { sink, held, open } = setUp(kind, runs);
    const source = open();
    await pollInto(sink, source);
    assertTrees((await held()).spans, treesIn(runs));
    expect((await itemsOf(source)).filter((item) => item.kind !== "checkpoint")).toEqual([]);
  });

  test("loses nothing by a poll that was not committed, or was stopped", async () => {
    const { sink, held, open } = setUp(kind, RUNS);
    await itemsOf(open());
    await expect(pollInto(sink, open(), { signal: AbortSignal.abort("stopped") })).rejects.toBe("stopped");
    expect((await held()).spans).toEqual([]);
    await pollInto(sink, open());
    assertTrees((await held()).spans, treesIn(RUNS));
  });

  test("may be closed twice", async () => {
    const source = setUp(kind, RUNS).open();
    await itemsOf(source);
    source.close();
    expect(() => source.close()).not.toThrow();
  });
});

describe.each(Object.keys(LASTING))("%s, which outlasts a poll,", (kind) => {
  test("puts a checkpoint after the runs that it accounts for", async () => {
    const kinds = (await itemsOf(setUp(kind, RUNS).open())).map((item) => item.kind);
    expect(kinds.lastIndexOf("checkpoint")).toBeGreaterThan(kinds.lastIndexOf("segment"));
  });

  test("gives only what is new when it has grown", async () => {
    const { sink, open, add } = setUp(kind, RUNS.slice(0, 4));
    const source = open();
    await pollInto(sink, source);
    add(RUNS.slice(4));
    const segments = (await itemsOf(source)).filter((item) => item.kind === "segment");
    expect(segments.map(({ summary }) => summary.runId)).toEqual(idsOf(RUNS.slice(4)));
  });

  test("learns from the ledger what an earlier source has committed", async () => {
    const { sink, open } = setUp(kind, RUNS);
    await pollInto(sink, open());
    expect((await itemsOf(open())).filter((item) => item.kind !== "checkpoint")).toEqual([]);
  });
});
