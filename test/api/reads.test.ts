import { writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { documentOf, loop, skill, strategy, tool } from "../support/standin/index.js";
import { brokenTrace, newTrace, recent, startDaemon, TICKET_SPANS } from "./daemon.js";

const DAY = 86_400_000;
const spansOf = (pages) => pages.flatMap((page) => page.trace.spans);

test("a search filters by exact values, and by time", async () => {
  const { ask, journal, settled } = await startDaemon();
  const [ticket] = recent();
  const longAgo = Date.now() - 40 * DAY;
  const paused = recent(strategy("Refund", { do: "approve", pauseMs: 1000 }, tool("Pay"))).slice(0, 1);
  const failed = recent(strategy("Order", tool("Charge", 5, { error: "ToolHandlerFailed" })));
  writeJournal(journal, [ticket, ...paused, ...failed, ...recent(strategy("Old", tool("Pay")), { startMs: longAgo })]);
  await settled();
  const { reason } = paused[0].events.at(-1).payload;
  const cases = {
    "": ["AnswerTicket", "Order", "Refund"],
    [`run_id=${ticket.header.run.run_id}`]: ["AnswerTicket"],
    "entry=Order": ["Order"],
    "agent=Support": ["AnswerTicket"],
    "agent=Supp": [],
    "tool=%25": [],
    "tool=Charge": ["Order"],
    "tool=Charge&agent=Support": [],
    "status=success": ["AnswerTicket"],
    "status=error": ["Order"],
    [`status=${reason}`]: ["Refund"],
    "entry=' OR 1=1 --": [],
    [`until=${new Date(longAgo + 1000).toISOString()}`]: ["Old"],
    [`since_ms=${longAgo}&until_ms=${longAgo}`]: ["Old"],
  };
  for (const [query, entries] of Object.entries(cases))
    expect([query, (await ask(`runs?${query}`)).body.runs.map((run) => run.entry).sort()]).toEqual([query, entries]);
});

test("a search echoes its range, and refuses what is out of bounds", async () => {
  const { ask } = await startDaemon();
  const { range, limit } = (await ask("runs")).body;
  expect([range.until_ms - range.since_ms, Date.parse(range.until), limit]).toEqual([DAY, range.until_ms, 20]);
  expect((await ask("runs?since=2025-01-01&until=2025-02-01&limit=0")).body).toMatchObject({
    limit: 1,
    range: { since: "2025-01-01T00:00:00.000Z" },
  });
  const bad = [
    "since=2025-01-01&until=2025-02-02",
    "since=2&until=1",
    "since=yesterday",
    "until=2025-01-01T10:00:00",
    "limit=many",
    "cursor=_",
    "cursor=1",
    "agnet=x",
    `tool=${"x".repeat(513)}`,
  ];
  for (const query of bad) expect([query, (await ask(`runs?${query}`)).kind]).toEqual([query, "invalid_request"]);
});

test("pages of a search hold each run once, newest first, among equal times and new arrivals", async () => {
  const { ask, post, pages } = await startDaemon();
  const startMs = Date.now() - DAY / 2;
  const documents = Array.from({ length: 150 }, (_, nth) =>
    newTrace(strategy("Tick", tool(`T${nth % 2}`)), { startMs: startMs + (nth % 7) }),
  );
  await post(documents, "trace_level=none");
  const first = (await ask("runs?limit=1000")).body;
  expect(first.runs).toHaveLength(64);
  const odd = (await pages("runs?tool=T1&limit=25")).map((page) => page.runs.length);
  expect(odd).toEqual([25, 25, 25]);
  await post(newTrace());
  const second = (await ask(`runs?limit=64&cursor=${first.next_cursor}`)).body;
  const third = (await ask(`runs?limit=64&cursor=${second.next_cursor}`)).body;
  const runs = [first, second, third].flatMap((page) => page.runs);
  expect(runs.map((run) => run.run_id).sort()).toEqual(documents.map(({ run }) => run.run_id).sort());
  const times = runs.map((run) => run.started_at);
  expect([times, third.next_cursor]).toEqual([times.toSorted().reverse(), null]);
});

test("a long run is cut short inline, and comes whole in pages of bounded size", async () => {
  const { posted, pages } = await startDaemon();
  const document = newTrace(strategy("Long", loop(5000, tool("Step"))));
  const { trace_id: traceId, trace } = await posted(document);
  const all = await pages(`runs/${traceId}?limit=99999`);
  const spans = spansOf(all);
  expect([spans.length, new Set(spans.map((span) => span.span_id)).size]).toEqual([5001, 5001]);
  for (const page of all)
    expect([page.trace.spans.length <= 1000, JSON.stringify(page).length < 2 ** 20]).toEqual([true, true]);
  expect(trace.truncated).toBe(true);
  expect(trace.spans).toEqual(spans.slice(0, trace.spans.length));
  expect((await posted(document)).trace).toEqual(trace);
});

test("pages of a full record read at summary lose no parent and no governance event", async () => {
  const mappings = join(tempFolder(), "mappings.json");
  writeFileSync(mappings, JSON.stringify({ format: "touba", refs: { skill: { level: "full" } } }));
  const { posted, pages } = await startDaemon(["--level", "full", "--mappings", mappings]);
  const program = strategy("Main", loop(4, skill("Outer", skill("Inner", { do: "approve" }, tool("A"), tool("B")))));
  const whole = await posted(newTrace(program), "trace_level=summary");
  const events = (spans) => spans.flatMap((span) => span.events.map((event) => JSON.stringify(event))).sort();
  expect([whole.trace.spans.length, events(whole.trace.spans).length > 0]).toEqual([9, true]);
  for (const limit of [1, 2, 3, 5, 7]) {
    const spans = spansOf(await pages(`runs/${whole.trace_id}?trace_level=summary&limit=${limit}`));
    const ids = [null, ...spans.map((span) => span.span_id)];
    expect(spans.filter((span) => !ids.includes(span.parent_span_id))).toEqual([]);
    expect(events(spans)).toEqual(events(whole.trace.spans));
  }
});

test("a live run can be read as it grows, with a cursor that stays good", async () => {
  const { ask, journal: path, settled } = await startDaemon(["--abandon-after", "24h"]);
  const [segment] = recent();
  const journal = new Journal(path);
  onTestFinished(() => journal.close());
  journal.open(segment);
  journal.append(segment.id, segment.events.slice(0, -3));
  await settled();
  const [{ trace_id: traceId }] = (await ask("runs?status=running")).body.runs;
  const head = (await ask(`runs/${traceId}?limit=2`)).body;
  journal.append(segment.id, segment.events.slice(-3));
  await settled();
  const rest = (await ask(`runs/${traceId}?cursor=${head.trace.next_cursor}`)).body;
  expect([head.outcome.status, rest.outcome.status, rest.trace.spans.length]).toEqual([
    "running",
    "success",
    TICKET_SPANS - 2,
  ]);
});

test("the quarantine comes in pages, with the shape of each fault", async () => {
  const { pages, journal, settled } = await startDaemon();
  const broken = [1, 2, 3, 4, 5].map((nth) => {
    const { events, ...header } = brokenTrace();
    return { id: `segment-${nth}`, header, events };
  });
  writeJournal(journal, broken);
  await settled();
  const all = await pages("quarantine?limit=2");
  expect(all.map(({ entries, total }) => `${entries.length} of ${total}`)).toEqual(["2 of 5", "2 of 5", "1 of 5"]);
  expect(all[0].entries[0]).toMatchObject({ source: journal, diagnostic: { version: 1, max_bytes: 8192 } });
  expect(JSON.stringify(all)).not.toContain("hunter2");
});

test("too large and corrupt are errors of their own", async () => {
  const { ask, post, posted, stateDir, settled } = await startDaemon();
  const padding = " ".repeat(32 * 2 ** 20 + 1);
  expect((await post(padding)).kind).toBe("too_large");
  expect((await ask("runs", { method: "POST", body: new Blob([padding]).stream(), duplex: "half" })).kind).toBe(
    "too_large",
  );
  expect((await post(Array(1001).fill(documentOf(recent(strategy("Tiny"))[0])))).kind).toBe("too_large");

  const run = await posted(newTrace());
  await settled();
  const db = new Database(join(stateDir, "state.sqlite"));
  onTestFinished(() => void db.close());
  db.exec("DELETE FROM chunk_spans");
  expect((await ask(`runs/${run.trace_id}`)).kind).toBe("store_corrupt");
});
