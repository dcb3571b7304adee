import { expect, test } from "vitest";
import { runCli, until } from "../support/cli.js";
import { spansFromJsonLines } from "../support/spans.js";
import { agent, execute, round, strategy } from "../support/standin/index.js";
import { begin, expectRuns, Rig } from "./rig.js";

const HOUR = 3_600_000;

/** Two runs that asked a model two hours ago, and have been silent since. Only the first may still be answered. */
async function withSlowCalls() {
  const rig = await Rig.create();
  const journal = rig.journal();
  const [within, past] = [3 * HOUR, HOUR].map((timeoutMs, seed) => {
    const program = strategy("Main", agent("Ask", [{ round: round(2 * HOUR) }], { timeoutMs }));
    const [run] = execute(program, { seed, startMs: Date.now() - 2 * HOUR });
    const asked = 1 + run.events.findIndex(({ kind }) => kind === "agent_decision_provider_call_attempted");
    begin(journal, run, asked);
    return { run, runId: run.header.run.run_id, answer: () => journal.append(run.id, run.events.slice(asked)) };
  });
  return { rig, within, past };
}

const errorsOf = (spans) => spans.map(({ attributes }) => [attributes["touba.run.id"], attributes["error.type"]]);
const givenUp = ({ runId }) => Array.from({ length: 3 }, () => [runId, "Incomplete"]);

test("watch gives up on no run while a call is within its timeout, also after a restart", async () => {
  const { rig, within, past } = await withSlowCalls();
  const first = await rig.watch();
  await until(() => rig.backend.spans.length >= 3);
  await first.stop();
  const second = await rig.watch();
  expect(await rig.settled()).toMatchObject({ open_runs: 1 });
  expect(errorsOf(rig.backend.spans)).toEqual(givenUp(past));
  within.answer();
  await second.stop();
  expectRuns(rig.backend.spans.slice(3), [within.run]);
});

test("convert skips a run while a call is within its timeout", async () => {
  const { rig, past } = await withSlowCalls();
  const { code, stdout, stderr } = await runCli(["convert", rig.path]);
  expect([code, errorsOf(spansFromJsonLines(stdout))]).toEqual([0, givenUp(past)]);
  expect(stderr).toContain("still open");
});
