import { expect, test } from "vitest";
import { writeJournal } from "../support/journal.js";
import { generateRuns } from "../support/standin/index.js";
import { begin, order, Rig, upTo } from "../watch/rig.js";

const LISTEN = ["--listen", "127.0.0.1:0", "--retention", "none"];
const outcomeOf = ({ events }) => events.at(-1).payload;
const isPause = (segment) => outcomeOf(segment).reason?.endsWith("_pending");
const runs = (count: number, agoMs: number) =>
  Array.from({ length: count }, (_, seed) => [
    ...generateRuns(seed, 1, { startMs: Date.now() - agoMs, hardCases: true }),
  ]);

async function total(url: string, series: RegExp): Promise<number> {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n");
  return lines.filter((line) => series.test(line)).reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

test("each run and each decision counts once, however often the run paused", async () => {
  const endOf = (run) => Date.parse(run.at(-1).events.at(-1).observed_at);
  const live = runs(150, 60_000).filter((run) => endOf(run) < Date.now() + 120_000);
  const rig = await Rig.withRuns(live.flat());
  const { url } = await rig.watch(LISTEN);
  await rig.settled();
  const ends = live.flat().filter((segment) => !isPause(segment));
  expect(ends.length).toBeLessThan(live.flat().length);
  for (const status of ["success", "failure", "stopped", "cancelled"])
    expect(await total(url, new RegExp(`^touba_runs_total.*status="${status}"`))).toBe(
      ends.filter((segment) => outcomeOf(segment).status === status).length,
    );
  const decisions = live.flat().flatMap(({ events }) => events.filter(({ kind }) => kind === "human_approval_decided"));
  expect(await total(url, /^touba_approvals_total.*"(approved|rejected)"/)).toBe(decisions.length);
});

test("a run waits until its resume is read, in any order and across a restart", async () => {
  const paused = runs(150, 10 * 86_400_000).filter((run) => run.length > 1 && !isPause(run.at(-1)));
  const [inOrder, backwards] = [paused.slice(0, 5), paused.slice(5)];
  expect(backwards.length).toBeGreaterThan(5);
  const rig = await Rig.withRuns([...inOrder.map(([first]) => first), ...backwards.flat().reverse()]);
  await rig.once();
  const { url } = await rig.watch(LISTEN);
  expect(await total(url, /^touba_waiting_runs/)).toBe(5);
  writeJournal(
    rig.path,
    inOrder.flatMap((run) => run.slice(1)),
  );
  await rig.settled();
  expect(await total(url, /^touba_waiting_runs/)).toBe(0);
});

test("a run that was given up on counts once, when it ends", async () => {
  const [rig, run] = [await Rig.create(), order()];
  const [journal, count] = [rig.journal(), upTo(run, "Ship")];
  begin(journal, run, count);
  await rig.once(["--abandon-on-exit"]);
  const { url } = await rig.watch(LISTEN);
  journal.append(run.id, run.events.slice(count));
  await rig.settled();
  expect(await total(url, /^touba_runs_total/)).toBe(1);
});
