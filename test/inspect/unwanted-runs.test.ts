import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { unwantedRunIds } from "../../src/cli/unwanted-runs.js";
import { runCli, tempFolder } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { documentOf, execute, generateRuns, strategy, tool } from "../support/standin/index.js";

const SEED = Number(process.env.SEED ?? 1);
const storiesOf = async (...args: string[]) => JSON.parse((await runCli(["inspect", ...args, "--json"])).stdout).runs;

test.each([
  ["random ids", undefined],
  ["counters", (index: number) => `run-${index % 7}`],
])("every segment's trace id leads to its run and no other, among runs with %s", async (_, runId) => {
  const journal = writeJournal(join(tempFolder(), "j.sqlite"), generateRuns(SEED, 40, { runId, hardCases: true }));
  const stories = await storiesOf(journal);
  const runIds = new Set(stories.map((story) => story.run_id));
  for (const story of stories)
    for (const { trace_id: traceId } of story.segments) {
      const unwanted = await unwantedRunIds([journal], { ids: [traceId.slice(3, 15).toUpperCase()] }, async () => []);
      expect([unwanted.has(story.run_id), unwanted.size]).toEqual([false, runIds.size - 1]);
    }
  const resumed = stories.find(({ segments }) => segments.length > 1);
  expect(await storiesOf(journal, "--run", resumed.segments[1].trace_id.slice(0, 8))).toEqual([resumed]);
  const since = resumed.last_event_at;
  expect(await storiesOf(journal, "--since", since)).toEqual(stories.filter((each) => each.last_event_at >= since));
});

test("a run is whole across a journal and a file, and the damage of another is not met", async () => {
  const folder = tempFolder();
  const [paused, resumed] = execute(strategy("Main", { do: "approve", pauseMs: 9000 }, tool("Pay")), { seed: 99 });
  const others = [...generateRuns(SEED, 30, { pauses: false })];
  const journal = new Journal(writeJournal(join(folder, "traces.sqlite"), [paused, ...others]));
  journal.db.prepare("UPDATE touba_trace_events SET digest = 'x' WHERE segment_id = ?").run(others[0].id);
  journal.close();
  writeFileSync(join(folder, "resume.json"), JSON.stringify(documentOf(resumed)));
  const [{ trace_id: traceId }] = await storiesOf(join(folder, "resume.json"));
  const { code, stdout, stderr } = await runCli(["inspect", folder, "--run", traceId, "--json"]);
  expect([code, stderr, JSON.parse(stdout).runs[0].segments.length]).toEqual([0, "", 2]);
  const damaged = await runCli(["inspect", folder, "--run", others[0].header.run.run_id]);
  expect(damaged).toMatchObject({ code: 1, stderr: expect.stringContaining("TraceStorageCorrupt") });
  const path = join(folder, "traces.sqlite");
  expect(await runCli(["inspect", path, "--run", "none"])).toMatchObject({ code: 1, stderr: "no run matches\n" });
});

test("watch --once counts a resumed run once", async () => {
  const cwd = tempFolder();
  writeJournal(join(cwd, "j.sqlite"), execute(strategy("Main", { do: "approve", pauseMs: 9000 }, tool("Pay"))));
  const flags = ["--once", "--out", "spans.jsonl", "--state-dir", "state"];
  expect((await runCli(["watch", "j.sqlite", ...flags], { cwd })).stderr).toContain("read 1 new run and 1 resume,");
});
