// Each input is large enough for workers to start.
import { join } from "node:path";
import { expect, test } from "vitest";
import { MIB } from "../../src/limits.js";
import { convert, folderWith, lineOf, runsOf, treesIn } from "../support/conversions.js";
import { Journal, writeJournal } from "../support/journal.js";
import { generateResponses } from "../support/pilotage.js";
import { generateRuns } from "../support/standin/index.js";
import { assertTrees } from "../support/trees.js";

const complaintsOf = ({ stderr }) => stderr.split("\n").slice(0, -2);

/** Converts on one thread and on three, and expects the same of both. */
async function onBoth(input, options) {
  const one = await convert([input, "--threads", "1"], options);
  const several = await convert([input, "--threads", "3"], options);
  expect(several.stdout === one.stdout).toBe(true);
  expect([several.code, complaintsOf(several)]).toEqual([one.code, complaintsOf(one)]);
  return one;
}

test("a backlog gives the same bytes from files, lines and a journal, in lines of at most 1 MiB", async () => {
  const runs = [...generateRuns(4, 350)];
  const lines = runs.map(lineOf).join("");
  expect(lines.length).toBeGreaterThan(13 * MIB);
  const files = Object.fromEntries(runs.map((run, index) => [`files/${index}.json`, lineOf(run)]));
  const cwd = folderWith({ ...files, "runs.jsonl": lines });
  writeJournal(join(cwd, "journal"), runs);
  const { spans, stdout } = await onBoth("files", { cwd });
  assertTrees(spans, treesIn(runs));
  expect(Math.max(...stdout.split("\n").map((line) => Buffer.byteLength(line)))).toBeLessThan(MIB);
  for (const input of ["journal", "runs.jsonl", "-"]) {
    const other = await convert([input, "--threads", "3"], { cwd, stdin: lines });
    expect(other.stdout === stdout, input).toBe(true);
  }
});

test.each([
  ["a row that differs from its digest", "UPDATE touba_trace_events SET body = body || ' '"],
  ["a row that differs from its columns", "UPDATE touba_trace_events SET kind = 'other'"],
  ["a missing row", "DELETE FROM touba_trace_events"],
])("a long run with %s gives no span, and those around it are whole", async (_, damage) => {
  const [[damaged], [long], [medium]] = [16_000, 16_000, 3000].map((events, seed) =>
    runsOf(seed, 1, { shape: "long", events }),
  );
  const short = runsOf(5, 20);
  const journal = new Journal(join(folderWith({}), "journal"));
  journal.write([...short.slice(0, 10), damaged, long, medium, ...short.slice(10)]);
  journal.db.prepare(`${damage} WHERE segment_id = ? AND sequence_index = 9000`).run(damaged.id);
  journal.close();
  const result = await onBoth(journal.path);
  expect(complaintsOf(result)).toEqual([expect.stringContaining("TraceStorageCorrupt at $.events[9000]")]);
  assertTrees(result.spans, treesIn([...short, long, medium]));
});

test("among many lines, broken and large ones keep their places", async () => {
  const lines = Array.from(generateResponses(1, 7000), ({ body }) => `${JSON.stringify(body)}\n`);
  const [long] = runsOf(1, 1, { shape: "long", events: 5000 });
  lines.splice(3000, 0, '{"run_id": oops}\n', lineOf(long), '{"run_id": "cut\n');
  const cwd = folderWith({ "mixed.jsonl": lines.join("") });
  const result = await onBoth("mixed.jsonl", { cwd });
  const offsetOf = (line) => Buffer.byteLength(lines.slice(0, line).join(""));
  expect(offsetOf(lines.length)).toBeGreaterThan(13 * MIB);
  expect(complaintsOf(result).filter((line) => line.includes("JsonInvalid"))).toEqual(
    [3000, 3002].map((line) => expect.stringContaining(`value at byte ${offsetOf(line)}:`)),
  );
  const roots = result.spans.filter((span) => !span.parentSpanId);
  expect(roots).toHaveLength(7001);
  expect(roots[3000].attributes["touba.run.id"]).toBe(long.header.run.run_id);
});
