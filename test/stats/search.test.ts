import { expect, test } from "vitest";
import { recent, startDaemon } from "../api/daemon.js";
import { writeJournal } from "../support/journal.js";
import { agent, documentOf, round, strategy, tool } from "../support/standin/index.js";

const asking = (name: string, costMicros: number) =>
  agent(name, [{ round: round(100, { costMicros }) }], { model: { provider: "openai", id: "gpt-5" } });

const refund = strategy(
  "Refund",
  asking("Triage", 8288),
  { do: "approve", pauseMs: 30_000 },
  asking("Reviewer", 11_938),
  tool("Pay", 50, { error: "ToolHandlerFailed" }),
);

test("a search finds, counts and costs whole runs, while /v1/runs goes on listing segments", async () => {
  const { journal, settled, ask, post } = await startDaemon();
  const [ended, paused] = [recent(refund), recent(refund)];
  writeJournal(journal, [...ended, paused[0]!]);
  await settled();
  const search = async (query: string) => (await ask(`search?${query}`)).body;
  const idsOf = async (query: string) => (await search(query)).runs.map((run) => run.run_id);
  const [endedId, pausedId] = [ended, paused].map(([first]) => first!.header.run.run_id);

  expect((await search("")).total).toBe(2);
  expect(await idsOf("status=human_approval_pending")).toEqual([pausedId]);
  expect(await idsOf("status=waiting")).toEqual([pausedId]);
  expect(await idsOf("min_cost=0.02")).toEqual([endedId]);
  expect(await idsOf("min_duration=20s")).toEqual([]);
  expect((await search("agent=triage&status=error")).runs).toMatchObject([
    { run_id: endedId, cost_micros: { USD: 20_226 }, agents: ["Triage", "Reviewer"], segments: { length: 2 } },
  ]);
  expect((await ask("runs")).body.runs).toHaveLength(3);
  expect((await ask("runs?status=human_approval_pending")).body.runs).toHaveLength(2);

  await post(documentOf(paused[1]!));
  expect(await idsOf("status=human_approval_pending")).toEqual([]);
  expect((await ask("overview")).body).toMatchObject({
    total: { count: 2, errors: 2, cost_micros: { USD: 40_452 } },
    waiting: { total: 0 },
  });
});

test("the pages of a search hold each run once, in its order", async () => {
  const { journal, settled, pages } = await startDaemon();
  const costs = Array.from({ length: 30 }, (_, nth) => 100 * (1 + ((7 * nth) % 10)));
  writeJournal(
    journal,
    costs.flatMap((cost) => recent(strategy("Ask", asking("Triage", cost)))),
  );
  await settled();
  for (const [order, sign] of Object.entries({ asc: 1, desc: -1 })) {
    const runs = (await pages(`search?sort=cost&order=${order}&limit=7`)).flatMap((page) => page.runs);
    expect(runs.map((run) => run.cost_micros.USD)).toEqual(costs.toSorted((a, b) => sign * (a - b)));
    expect(new Set(runs.map((run) => run.run_id)).size).toBe(costs.length);
  }
});

test("newest_run_at is when a run began, not when it was resumed, so a search from then finds it", async () => {
  const { post, ask } = await startDaemon();
  await post(recent(refund).map(documentOf));
  for (const route of ["search", "overview"]) {
    const { newest_run_at: newest } = (await ask(`${route}?entry=Other`)).body;
    expect((await ask(`search?since=${newest}`)).body.runs).toMatchObject([{ started_at: newest }]);
  }
});

test("a run id may need escapes in a path, and a long name may stand in a cursor", async () => {
  const { post, ask } = await startDaemon();
  const [runId, names] = ["shop/order:7#2", ["注文".repeat(100), "返金".repeat(100)]];
  await post(recent(strategy(names[0]!, tool("Ship")), { runId }).map(documentOf));
  await post(recent(strategy(names[1]!, tool("Ship"))).map(documentOf));
  for (const part of ["", "/story"])
    expect((await ask(`runs/${encodeURIComponent(runId)}${part}`)).body).toMatchObject({ run_id: runId });
  const first = (await ask("search?sort=entry&limit=1")).body;
  expect(first.runs).toMatchObject([{ entry: names[0] }]);
  expect((await ask(`search?sort=entry&cursor=${first.next_cursor}`)).body).toMatchObject({
    runs: [{ entry: names[1] }],
  });
});
