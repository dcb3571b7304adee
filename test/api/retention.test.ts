import { expect, test } from "vitest";
import { runCli, until } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { loop, strategy, tool } from "../support/standin/index.js";
import { brokenTrace, newTrace, recent, startDaemon, TICKET_SPANS } from "./daemon.js";

test.each([
  { retention: [], declared: "P7D", found: [200, 200, 404], afterRestart: [200, 200, 404] },
  { retention: ["--retention", "none"], declared: "none", found: [404, 200, 404], afterRestart: [404, 200, 404] },
  { retention: ["--retention", "session"], declared: "session", found: [200, 200, 404], afterRestart: [404, 404, 404] },
])("retention $declared, with store absent, true and false", async ({ retention, declared, found, afterRestart }) => {
  const first = await startDaemon(retention);
  expect((await first.ask("status")).body.retention).toBe(declared);
  const runs = await Promise.all(["", "store=true", "store=false"].map((query) => first.posted(newTrace(), query)));
  expect(runs.map((run) => run.trace.spans.length)).toEqual([TICKET_SPANS, TICKET_SPANS, TICKET_SPANS]);
  const statuses = ({ ask }) => Promise.all(runs.map(async (run) => (await ask(`runs/${run.trace_id}`)).status));
  expect(await statuses(first)).toEqual(found);
  writeJournal(first.journal, recent());
  await first.settled();
  expect(first.receiver.spans).toHaveLength(4 * TICKET_SPANS);
  expect((await first.ask("runs")).body.runs).toHaveLength(declared === "none" ? 1 : 3);
  await first.cli.stop("SIGKILL");
  expect(await statuses(await startDaemon(retention, first))).toEqual(afterRestart);
});

test("a run that was not kept can be posted again to be kept, and is not sent again", async () => {
  const { post, posted, ask, settled, receiver } = await startDaemon();
  const document = newTrace();
  const run = await posted(document, "store=false");
  expect((await post([document, document], "store=true")).body.runs).toEqual([run, run]);
  expect((await ask(`runs/${run.trace_id}`)).body).toEqual(run);
  await settled();
  expect(receiver.spans).toHaveLength(TICKET_SPANS);
});

test("unknown, expired, refused and unstored ids get one answer, and an expired run is still delivered", async () => {
  const { post, posted, ask, settled, receiver } = await startDaemon(["--retention", "1s"]);
  receiver.answer = () => ({ status: 503 });
  expect((await ask("status")).body.retention).toBe("PT1S");
  const [expired, unstored, broken] = [
    await posted(newTrace()),
    await posted(newTrace(), "store=false"),
    brokenTrace(),
  ];
  await post(broken);
  await until(async () => (await ask(`runs/${expired.trace_id}`)).status === 404);
  const ids = ["0".repeat(32), expired.trace_id, unstored.trace_id, broken.run.run_id];
  const answers = await Promise.all(ids.map((id) => ask(`runs/${id}`)));
  const whole = ({ status, headers, text }) =>
    JSON.stringify([status, [...headers].filter(([name]) => name !== "date"), text]);
  expect(new Set(answers.map(whole)).size).toBe(1);
  expect(answers[0].body.error).toMatchObject({ kind: "not_found", reason: "trace_not_retained" });
  expect((await ask("runs")).body.runs).toEqual([]);
  receiver.answer = undefined;
  await settled();
  expect(receiver.spans).toHaveLength(2 * TICKET_SPANS);
});

test("a full store refuses posts rather than evict undelivered spans, then evicts the oldest delivered runs", async () => {
  const { post, ask, settled, receiver } = await startDaemon(["--max-store-size", "1MiB"]);
  receiver.answer = () => ({ status: 503 });
  const postBulky = () => post(newTrace(strategy("Bulk", loop(299, tool("Step")))), "trace_level=none");
  const kept = [];
  let refusal;
  while (!refusal) {
    const answer = await postBulky();
    if (answer.status === 200) kept.push(answer.body.runs[0].trace_id);
    else refusal = answer;
  }
  expect([refusal.kind, refusal.headers.get("retry-after")]).toEqual(["store_busy", "1"]);
  for (const id of kept) expect((await ask(`runs/${id}?limit=1`)).status).toBe(200);

  receiver.answer = undefined;
  await settled();
  expect(receiver.spans).toHaveLength(300 * kept.length);
  const [newest] = (await postBulky()).body.runs;
  expect((await ask(`runs/${kept[0]}`)).status).toBe(404);
  expect((await ask(`runs/${newest.trace_id}`)).body.trace.spans).toHaveLength(300);
});

test.each([
  ["7d", "7 days"],
  ["90m", "90 minutes"],
  ["session", "session"],
])("the text of status gives the retention %s in words", async (retention, words) => {
  const { stateDir } = await startDaemon(["--retention", retention]);
  expect((await runCli(["status", "--state-dir", stateDir])).stdout).toContain(`, retention ${words}\n`);
});
