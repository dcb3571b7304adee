import { expect, test } from "vitest";
import touba from "../../mappings/touba.json" with { type: "json" };
import { SegmentReader } from "../../src/formats/touba/segment-reader.js";
import type { Mapping } from "../../src/model/mappings.js";
import { agent, DEFAULT_START_MS, documentOf, execute, parallel, strategy, tool } from "../support/standin/index.js";
import type { TraceDocument } from "../support/standin/index.js";

/** Each value that `waitsUntil` takes as the events come, in milliseconds from the start. */
function deadlinesOf({ events, ...header }: TraceDocument) {
  const options = { mappings: { touba: touba as Mapping }, level: "summary", strict: true } as const;
  const reader = new SegmentReader({ modifiedAt: 0 }, options);
  reader.begin(header, "stream");
  const deadlines = events.map((event) => {
    reader.push([event]);
    const { waitsUntil } = reader.progress()!;
    return waitsUntil && waitsUntil - DEFAULT_START_MS;
  });
  return deadlines.filter((deadline, i) => i === 0 || deadline !== deadlines[i - 1]);
}

const retrying = agent("Ask", [{ round: { attemptsMs: [100, 50] } }], { timeoutMs: 120_000 });

test("a run waits for each tool and each attempt at a request, and no longer", () => {
  const [segment] = execute(strategy("Main", tool("Find", 7), retrying));
  expect(deadlinesOf(documentOf(segment!))).toEqual([undefined, 30_000, undefined, 120_007, 120_107, undefined]);
});

test("of calls side by side, the last to time out counts", () => {
  const [segment] = execute(strategy("Main", parallel(tool("Find", 500), retrying)));
  expect(deadlinesOf(documentOf(segment!))).toEqual([undefined, 30_000, 120_000, 120_100, 30_000, undefined]);
});

test("a trigger's target has the trigger's time limit", () => {
  const document = documentOf(execute({ entry: strategy("Main", tool("Find")), trigger: "OnTicket" })[0]!);
  document.events.find(({ kind }) => kind === "trigger_event_accepted")!.payload!.limits = { timeout_ms: 7_200_000 };
  expect(deadlinesOf(document)).toEqual([undefined, 7_200_000, undefined]);
});

test("a run without times waits for nothing", () => {
  const [segment] = execute(strategy("Main", tool("Find")), { generation: "A" });
  expect(deadlinesOf(documentOf(segment!))).toEqual([undefined]);
});
