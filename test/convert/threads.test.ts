// Each input is large enough for workers to start.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MIB } from "../../src/limits.js";
import { runCli } from "../support/cli.js";
import { convert, folderWith, lineOf, runsOf, treesIn } from "../support/conversions.js";
import { Journal, writeJournal } from "../support/journal.js";
import { generateResponses } from "../support/pilotage.js";
import { spansFromJsonLines } from "../support/spans.js";
import { generateRuns } from "../support/standin/index.js";
import { assertTrees } from "../support/trees.js";
import { workers } from "../support/workers.js";

const ANSWERED = "a worker answered\n";
const complaintsOf = ({ stderr }) => stderr.replaceAll(ANSWERED, "").split("\n").slice(0, -2);

/** Without workers the result would be the same, so this also expects one to have done a job, if there may be any. */
async function onThreads(threads, input, options) {
  const result = await runCli(["convert", input, "--threads", String(threads)], { ...options, env: workers("note") });
  expect(result.stderr.includes(ANSWERED), `whether a worker read ${input}`).toBe(threads > 1);
  return result;
}

/** Converts on one thread and on three, and expects the same of both. */
async function onBoth(input, options) {
  const one = await onThreads(1, input, options);
  const several = await onThreads(3, input, options);
  expect(several.stdout === one.stdout).toBe(true);
  expect([several.code, complaintsOf(several)]).toEqual([one.code, complaintsOf(one)]);
  return { ...one, spans: spansFromJsonLines(one.stdout) };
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
    const other = await onThreads(3, input, { cwd, stdin: lines });
    expect(other.stdout === stdout, input).toBe(true);
  }
});

const [[damaged], [long], [medium]] = [16_000, 16_000, 3000].map((events, seed) =>
  runsOf(seed, 1, { shape: "long", events }),
);

test.each([
  ["a row that differs from its digest", "UPDATE touba_trace_events SET body = body || ' '"],
  ["a row that differs from its columns", "UPDATE touba_trace_events SET kind = 'other'"],
  ["a missing row", "DELETE FROM touba_trace_events"],
])("a long run with %s gives no span, and those around it are whole", async (_, damage) => {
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
  const [large] = runsOf(1, 1, { shape: "long", events: 5000 });
  lines.splice(3000, 0, '{"run_id": oops}\n', lineOf(large), '{"run_id": "cut\n');
  const cwd = folderWith({ "mixed.jsonl": lines.join("") });
  const result = await onBoth("mixed.jsonl", { cwd });
  const offsetOf = (line) => Buffer.byteLength(lines.slice(0, line).join(""));
  expect(offsetOf(lines.length)).toBeGreaterThan(13 * MIB);
  expect(complaintsOf(result).filter((line) => line.includes("JsonInvalid"))).toEqual(
    [3000, 3002].map((line) => expect.stringContaining(`value at byte ${offsetOf(line)}:`)),
  );
  const roots = result.spans.filter((span) => !span.parentSpanId);
  expect(roots).toHaveLength(7001);
  expect(roots[3000].attributes["touba.run.id"]).toBe(large.header.run.run_id);
});

test.each(["throw", "exit"])(
  "a worker that dies by %s fails the command, and no part passes for the whole",
  async (how) => {
    const cwd = folderWith({ "spans.jsonl": "earlier spans\n" });
    writeJournal(join(cwd, "journal"), runsOf(4, 400));
    const result = await convert(["journal", "--threads", "2", "--out", "spans.jsonl"], {
      cwd,
      env: workers(how, { job: 3 }),
    });
    expect(result.code).toBeGreaterThan(0);
    expect(result.stderr).toMatch(/a worker thread has failed: .+\. Try --threads 1/);
    expect(result.stderr).not.toMatch(/\n\s+at /);
    expect(readdirSync(cwd).toSorted()).toEqual(["journal", "spans.jsonl"]);
    expect(readFileSync(join(cwd, "spans.jsonl"), "utf8")).toBe("earlier spans\n");
  },
);
