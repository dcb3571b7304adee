import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder, until } from "../support/cli.js";
import { Journal, writeJournal } from "../support/journal.js";
import { documentOf, generateRuns, PRIVATE, strategy, tool } from "../support/standin/index.js";
import { brokenTrace, newTrace, recent, startDaemon, TICKET_SPANS } from "./daemon.js";

const idsOf = (spans) => spans.map((span) => span.span_id ?? span.spanId).sort();

test("both doors give the same record, and the backend gets its spans", async () => {
  const { posted, ask, settled, receiver } = await startDaemon();
  const document = newTrace();
  const run = await posted(document);
  expect(run).toMatchObject({ run_id: document.run.run_id, outcome: { ok: true, status: "success", error: null } });
  expect(run.trace.spans).toHaveLength(TICKET_SPANS);
  expect((await ask(`runs/${run.trace_id}`)).body).toEqual(run);
  expect(JSON.stringify(run)).not.toContain(PRIVATE);
  await settled();
  expect(idsOf(receiver.spans)).toEqual(idsOf(run.trace.spans));

  const failed = await posted(newTrace(strategy("Pay", tool("Charge", 5, { error: "ToolHandlerFailed" }))));
  expect(failed.outcome).toEqual({ ok: false, status: "failure", error: "ToolHandlerFailed" });
});

test("an answered run survives a kill during an outage", async () => {
  const first = await startDaemon();
  first.receiver.answer = () => ({ status: 503 });
  const run = await first.posted(newTrace(), "store=false");
  await first.cli.stop("SIGKILL");
  const second = await startDaemon([], { folder: first.folder });
  await second.settled();
  expect(idsOf(second.receiver.spans)).toEqual(idsOf(run.trace.spans));
});

test("a level is the lower of the asked and the recorded one, and changes neither retention nor delivery", async () => {
  const [full, summary] = await Promise.all([startDaemon(["--level", "full"]), startDaemon()]);
  const quiet = await full.posted(newTrace(), "trace_level=none");
  expect(quiet).not.toHaveProperty("trace");
  const { trace } = (await full.ask(`runs/${quiet.trace_id}`)).body;
  expect([trace.level, trace.spans.length]).toEqual(["full", TICKET_SPANS + 1]);
  expect((await full.ask(`runs/${quiet.trace_id}?trace_level=none`)).kind).toBe("invalid_request");
  await full.settled();
  expect(idsOf(full.receiver.spans)).toEqual(idsOf(trace.spans));

  const capped = await summary.posted(newTrace(), "trace_level=full");
  expect(capped.trace.level).toBe("summary");
  expect((await summary.ask(`runs/${capped.trace_id}?trace_level=full`)).body).toEqual(capped);
});

test("a full record read at summary is what a daemon at summary records", async () => {
  const [full, summary] = await Promise.all([startDaemon(["--level", "full"]), startDaemon()]);
  for (const segment of generateRuns(11, 25)) {
    const { trace_id: traceId, trace } = await full.posted(documentOf(segment));
    const expected = await summary.posted(documentOf(segment));
    // Events that did not fit a span cannot be counted afterwards.
    if (trace.spans.some((span) => span.dropped_events)) continue;
    expect((await full.ask(`runs/${traceId}?trace_level=summary`)).body).toEqual(expected);
  }
});

test("a run is sent once, however it arrives", async () => {
  const { post, posted, settled, receiver, journal: path, ask } = await startDaemon(["--abandon-after", "24h"]);
  const [postedFirst, journalledFirst, counted, live] = [
    recent(),
    recent(),
    recent(undefined, { runId: "run-1" }),
    recent(),
  ].flat();
  const twice = (await post([documentOf(postedFirst), documentOf(postedFirst)])).body.runs;
  expect(twice[1]).toEqual(twice[0]);
  const journal = new Journal(path);
  journal.write([postedFirst, journalledFirst, counted]);
  journal.open(live);
  journal.append(live.id, live.events.slice(0, -3));
  await settled();
  for (const segment of [journalledFirst, counted, live]) {
    const run = await posted(documentOf(segment));
    expect(run.trace.spans).toHaveLength(TICKET_SPANS);
    expect((await ask(`runs/${run.trace_id}`)).body).toEqual(run);
  }
  journal.append(live.id, live.events.slice(-3));
  journal.close();
  await settled();
  expect(receiver.spans).toHaveLength(4 * TICKET_SPANS);
  expect(new Set(idsOf(receiver.spans)).size).toBe(4 * TICKET_SPANS);
});

test("a run that was given up on, and is then posted whole, is answered as it was sent", async () => {
  const { posted, ask, settled, receiver, journal } = await startDaemon();
  const [segment] = recent();
  writeJournal(journal, [{ ...segment, events: segment.events.slice(0, -3) }]);
  await until(() => receiver.spans.length === TICKET_SPANS);
  const run = await posted(documentOf(segment));
  expect((await ask(`runs/${run.trace_id}`)).body).toEqual(run);
  await settled();
  expect([run.outcome.status, idsOf(run.trace.spans)]).toEqual([
    "success",
    idsOf(receiver.spans.filter(({ attributes }) => !attributes["touba.span.late_end"])),
  ]);
});

test("a traceparent becomes a link on the root, and a bad one is ignored", async () => {
  const { post, ask, settled, receiver, journal } = await startDaemon();
  const [traceId, spanId] = ["ab".repeat(16), "cd".repeat(8)];
  const traceparent = `00-${traceId}-${spanId}-01`;
  const [run] = (await post(newTrace(), "", { traceparent })).body.runs;
  expect(run.trace.spans.at(-1)).toMatchObject({
    parent_span_id: null,
    links: [{ trace_id: traceId, span_id: spanId }],
  });
  expect((await post(newTrace(), "", { traceparent: "nonsense" })).body.runs[0].trace.spans.at(-1).links).toEqual([]);
  const [sentAlready] = recent();
  writeJournal(journal, [sentAlready]);
  await settled();
  expect(receiver.spans.flatMap((span) => span.links)).toMatchObject([{ traceId, spanId }]);
  const { runs, traceparent: effect } = (await post(documentOf(sentAlready), "", { traceparent })).body;
  const [late] = runs;
  expect(effect).toEqual({
    linked: [],
    not_linked: [late.trace_id],
    message: expect.stringContaining("had been sent"),
  });
  expect(late).toEqual((await ask(`runs/${late.trace_id}`)).body);
});

test("an admission refusal is a lone root in error, sent once", async () => {
  const { posted, ask, settled, receiver } = await startDaemon();
  const runId = "admission:0d6c1f0e-7b55-4f0b-8d59-1f3a1c2d4e70";
  const unknown = { air_schema_version: null, air_digest: null, module_ref: null, entry_ref: null };
  const event = { event_id: "event:admission:1", run_id: runId, sequence_index: 0, kind: "admission_refused" };
  const events = [{ ...event, payload: { code: "ManifestInvalid", stage: "manifest" } }];
  const refusal = { ...newTrace(), run: { run_id: runId, ...unknown, admission: "refused" }, events };
  const run = await posted(refusal);
  expect(run.outcome).toMatchObject({ ok: false, error: "ManifestInvalid" });
  expect(await posted(refusal)).toEqual(run);
  expect((await ask("runs?status=error")).body.runs).toMatchObject([{ trace_id: run.trace_id }]);
  await settled();
  expect(receiver.spans).toMatchObject([{ parentSpanId: undefined, status: { code: "ERROR" } }]);
});

test("a body with one broken run is refused whole, with diagnostics that hold no value", async () => {
  const { post, ask, settled, receiver, cli } = await startDaemon();
  const broken = brokenTrace();
  const refused = await post([newTrace(), broken]);
  const fault = {
    run_id: broken.run.run_id,
    code: "TraceSensitiveFieldForbidden",
    path: "$[1].events[2].payload.secret_value",
  };
  expect(refused.body.error).toMatchObject({ kind: "validation_error", diagnostics: [fault] });
  const quarantine = await ask("quarantine");
  expect(quarantine.body.entries).toMatchObject([fault]);
  expect(refused.text + quarantine.text + cli.stderr).not.toMatch(/hunter2|zebracorn/);
  await settled();
  expect([(await ask("runs")).body.runs, receiver.spans]).toEqual([[], []]);
});

test("what is not a trace, and a bad parameter, are invalid requests", async () => {
  const { post } = await startDaemon();
  for (const body of ["", " ", "{", "[]", "null", '{"a":1}', "plain words", "\0"])
    expect([body, (await post(body)).kind]).toEqual([body, "invalid_request"]);
  for (const query of ["trace_level=all", "store=maybe", "stor=false", "store=true&store=false"])
    expect([query, (await post(newTrace(), query)).kind]).toEqual([query, "invalid_request"]);
});

test("a key gives the first answer again, across a restart with other settings, or a conflict", async () => {
  const first = await startDaemon(["--level", "full"]);
  const [document, unkept] = [newTrace(undefined, { generation: "A" }), newTrace(undefined, { generation: "A" })];
  const [key, otherKey] = [{ "idempotency-key": "order-17" }, { "idempotency-key": "order-18" }];
  const answers = await Promise.all([1, 2, 3].map(() => first.post(document, "", key)));
  expect(new Set(answers.map(({ text }) => text)).size).toBe(1);
  const unkeptAnswer = await first.post(unkept, "store=false", otherKey);
  expect((await first.post(JSON.stringify(document, null, 2), "trace_level=none", key)).body).toEqual(answers[0].body);
  await first.cli.stop();

  const second = await startDaemon([], first);
  expect((await second.post(document, "", key)).body).toEqual(answers[0].body);
  expect((await second.post(unkept, "store=false", otherKey)).body).toEqual(unkeptAnswer.body);
  expect((await second.post(newTrace(), "", key)).kind).toBe("idempotency_conflict");
  await second.settled();
  expect(second.receiver.spans).toHaveLength(2 * (TICKET_SPANS + 1));
});

test("a refused request does not use up its key", async () => {
  const { post } = await startDaemon();
  const key = { "idempotency-key": "k" };
  expect((await post(brokenTrace(), "", key)).status).toBe(422);
  expect((await post(newTrace(), "expected_mapping_version=old", key)).status).toBe(409);
  expect((await post(newTrace(), "", key)).status).toBe(200);
});

test("SIGHUP takes up a good mappings file and not a bad one, and a stale version has no effect", async () => {
  const file = join(tempFolder(), "mappings.json");
  writeFileSync(file, '{"format":"touba"}');
  const { post, ask, reload, settled, receiver } = await startDaemon(["--mappings", file]);
  const version = async () => (await ask("mappings")).body.version;
  const [old, document, key] = [await version(), newTrace(), { "idempotency-key": "k" }];
  const first = await post(document, `expected_mapping_version=${old}`, key);
  expect(first.text).toContain("gen_ai.tool.type");

  writeFileSync(file, '{"format":');
  await reload();
  expect(await version()).toBe(old);
  expect((await ask("status")).body.problems.map(({ code }) => code)).toContain("ReloadFailed");

  writeFileSync(file, JSON.stringify({ format: "touba", attributes: { "gen_ai.tool.type": "omit" } }));
  await reload();
  const fresh = await version();
  expect(fresh).not.toBe(old);
  for (const stale of [old, ""]) {
    for (const body of [newTrace(), brokenTrace()])
      expect((await post(body, `expected_mapping_version=${stale}`)).body.error).toMatchObject({
        kind: "mapping_drift",
        mapping_version: fresh,
      });
  }
  expect((await post(document, `expected_mapping_version=${old}`, key)).body).toEqual(first.body);
  const second = await post(newTrace(), `expected_mapping_version=${fresh}`);
  expect([second.status, second.text.includes("gen_ai.tool.type")]).toEqual([200, false]);
  expect((await settled()).quarantined_runs).toBe(0);
  expect(receiver.spans).toHaveLength(2 * TICKET_SPANS);
});
