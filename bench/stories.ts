// `inspect` and `diff`, beside `validate` of the same input, which is the cost of reading it.
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { counted } from "../src/text.js";
import { writeJournal } from "../test/support/journal.js";
import { execute, generateRuns, parallel, skill, strategy, tool } from "../test/support/standin/index.js";
import type { Segment, Target } from "../test/support/standin/index.js";
import { cli, COMMAND, compare, SCRATCH, SEED } from "./measure.js";

const journalOf = (segments: Iterable<Segment>) =>
  writeJournal(join(mkdtempSync(join(SCRATCH, "stories-")), "traces.sqlite"), segments);

/** `diff` reads two journals, so it is level with `validate` at twice the time. */
function oneRun(title: string, journal: string, other: string) {
  return compare(title, {
    "`validate`": cli(["validate", journal]),
    "`inspect`": cli(["inspect", journal, "--run", "run"]),
    "`diff`, alike": cli(["diff", journal, journal]),
    "`diff`, different": cli(["diff", journal, other], { exitCode: 1 }),
  });
}

const runOf = (...steps: Parameters<typeof skill>[1][]) => journalOf(execute(strategy("Main", ...steps)));
const FAILING = tool("Fails", 5, { error: "ToolHandlerFailed" });

export const stories = {
  async "story-small"() {
    await compare("One run of 8 spans, in a file", {
      "`validate`": cli(["validate", "fixtures/ticket.trace.json"]),
      "`inspect`": cli(["inspect", "fixtures/ticket.trace.json"]),
      "`diff`": cli(["diff", "fixtures/ticket.trace.json", "fixtures/fallback.trace.json"], { exitCode: 1 }),
    });
  },

  async "story-many"() {
    const journal = journalOf(generateRuns(SEED, 3000, { runId: (index) => `order-${index}` }));
    const told = execFileSync(process.execPath, [COMMAND, "inspect", journal, "--run", "order-2999", "--json"]);
    const [last] = JSON.parse(String(told)).runs;
    await compare("A journal of 3,000 mixed runs", {
      "`validate`": cli(["validate", journal]),
      "`inspect`": cli(["inspect", journal]),
      "`inspect --json`": cli(["inspect", journal, "--json"]),
      "`inspect --run`": cli(["inspect", journal, "--run", "order-1500"]),
      "`inspect --run`, by a trace id": cli(["inspect", journal, "--run", last.trace_id.slice(0, 8)]),
      "`inspect --since`, the last run": cli(["inspect", journal, "--since", last.started_at]),
      "`diff --run --run`": cli(["diff", journal, "--run", "order-7", "--run", "order-2900"], { exitCode: 1 }),
    });
  },

  async "story-long"() {
    const events = 350_000;
    const long = (seed: number) => journalOf(generateRuns(seed, 1, { shape: "long", events }));
    await oneRun(`One run of ${counted(events, "event")}`, long(SEED), long(SEED + 1));
  },

  async "story-shapes"() {
    const branches = (every: number) =>
      parallel(...Array.from({ length: 5000 }, (_, nth) => skill(`S${nth % 50}`, tool(`T${nth % every}`, nth % 97))));
    await oneRun("5,000 parallel branches", runOf(branches(700)), runOf(branches(701)));
    const nested = (inner: Target) => Array.from({ length: 1000 }).reduce((step: Target) => skill("S", step), inner);
    await oneRun("Calls nested 1,000 deep", runOf(nested(FAILING)), runOf(nested(tool("Works"))));
  },
};
