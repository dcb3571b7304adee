import { describe, expect, test } from "vitest";
import webcodexMapping from "../../mappings/webcodex.json";
import { mappingSchema } from "../../src/mapping/schema.js";
import { response, step } from "../support/pilotage.js";
import { mappingsWith, readOnce, TextReader } from "../support/read-text.js";
import { PRIVATE, Random } from "../support/standin/index.js";
import { generateRequests, RequestLog, WINDOW_KEY } from "../support/webcodex.js";
import { outline } from "./outline.js";

const ID = "0f8e2c1a-7b3d-4e5f-9a6b-1c2d3e4f5a6b";
const request = (options?) => new RequestLog(ID, options);
const linesOf = (log, options?) => outline(readOnce(log.text ?? log, options).spans, options);
const rootOf = (text, options?) => readOnce(text, options).spans.find((span) => !span.parentSpanId);
const withJob = () =>
  request().dispatched().enqueued("r1", "j1").runner("request_dequeued", "r1").returned().finished();
const jobEnds = (log) => log.runner("job_terminal_accepted", "r1", { runner_job_id: "j1" });
const gap = (log, count) =>
  log.event("tool_trace_capture_gap", { known_dropped_events: count, coverage: "incomplete" });
const refusal = { protocol_success: false, http_status: 403 };

test("the mapping fits its schema", () => {
  expect(mappingSchema.safeParse(webcodexMapping).error).toBeUndefined();
});

describe("the root", () => {
  test("runs from arrival to the response, with Runner work beneath it", () => {
    const log = request().dispatched().enqueued("r1").runner("result_accepted", "r1").returned().finished();
    expect(linesOf(log, { times: true })).toEqual(["execute_tool run_shell @0..80", "  runner shell @40..50"]);
    expect(rootOf(log.text).attributes).toMatchObject({
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "run_shell",
      "touba.run.id": ID,
      "touba.run.status": "success",
      "webcodex.span.type": "request",
      "webcodex.transport": "mcp",
      "http.response.status_code": 200,
    });
  });

  test.each([
    ["tool_error", request().dispatched().returned(false)],
    ["tool_error", request({ transport: "api" }).dispatched().returned(false)],
    ["tool_error", request().parsed().lifecycle("handler_returned", "ok", { tool_success: false })],
    ["tool_error", request().lifecycle("request_parsed", "new_word").dispatched().returned(false)],
    ["dispatch_hard_timeout", request().dispatched().lifecycle("handler_returned", "dispatch_hard_timeout", refusal)],
    ["bad_request", request().parsed().lifecycle("handler_returned", "bad_request", { http_status: 400 })],
    [
      "insufficient_scope",
      request()
        .parsed()
        .lifecycle("dispatch_failed", "insufficient_scope")
        .lifecycle("handler_returned", "forbidden", refusal),
    ],
    [
      "handler_dropped_before_response",
      request().dispatched().lifecycle("handler_incomplete_drop", "handler_dropped_before_response"),
    ],
    ["_OTHER", request().parsed().lifecycle("handler_returned", `see ${PRIVATE}`, refusal)],
    ["Incomplete", request().dispatched()],
  ])("is in error with %s (%#)", (error, log) => {
    expect(linesOf(log)).toEqual([`execute_tool run_shell !${error}`]);
  });

  test("is not in error when only its ending is missing", () => {
    const { lines } = request().dispatched().returned();
    const root = rootOf(lines.slice(0, -1).join(""));
    expect(root.status.code).toBe("UNSET");
    expect(root.attributes).toMatchObject({ "touba.run.status": "success", "touba.span.incomplete": true });
    const unknown = rootOf(request().dispatched().finished().text);
    expect([unknown.status.code, unknown.attributes["touba.run.status"]]).toEqual(["UNSET", "unknown"]);
  });

  test("finds its start when the first events are missing", () => {
    const log = request().dispatched().returned();
    const root = rootOf(log.lines.slice(3).join(""));
    expect([root.start, root.attributes["webcodex.coverage"]]).toEqual([log.start, "incomplete"]);
  });

  test("sums the gaps, and a later one gets a span of its own", () => {
    const log = gap(gap(gap(request().dispatched(), 2), 3).returned(), 7);
    const [root, late] = readOnce(log.text).spans;
    expect(root.attributes).toMatchObject({ "webcodex.dropped_events": 5, "webcodex.coverage": "incomplete" });
    expect(late.name).toBe("late tool_trace_capture_gap");
    expect(late.events[0].attributes["webcodex.event.known_dropped_events"]).toBe(7);
  });

  test("keeps fractions of a millisecond", () => {
    const log = request().dispatched().returned();
    expect(rootOf(log.text.replace(".000000000+00:00", ".00025+00:00")).start).toBe(log.start + 0.25);
    expect(rootOf(log.text.replace(".000000000+00:00", "+00:00")).start).toBe(log.start);
    expect(rootOf(log.text.replace("T00:00:00.000000000+00:00", " 02:00:00+0200")).start).toBe(log.start);
  });

  test.each(["initialize", "tools/list", "notifications/initialized"])("is not made for %s", (method) => {
    const log = request({ method }).parsed().lifecycle("handler_returned", "ok", { protocol_success: true });
    expect(readOnce(log.text)).toMatchObject({ spans: [], skipped: ["WebCodex request that is not a tool call"] });
  });
});

describe("Runner work", () => {
  test("a Job ends after the root, and its spans follow then", () => {
    const [reader, log] = [new TextReader(), withJob()];
    expect(reader.read(log.text).spans.map(({ name }) => name)).toEqual(["execute_tool run_shell"]);
    reader.read(jobEnds(log).text);
    expect(outline(reader.spans, { times: true })).toEqual([
      "execute_tool run_shell @0..80",
      "  runner start_job @40..110",
      "    job @50..110",
    ]);
  });

  test("without an ending it is incomplete but not in error, and a Job's end still follows", () => {
    const [reader, log] = [new TextReader(), withJob()];
    expect(reader.read(log.text, { giveUp: true }).spans[1].attributes["touba.span.incomplete"]).toBe(true);
    reader.read(jobEnds(jobEnds(log)).text);
    expect(outline(reader.spans)).toEqual([
      "execute_tool run_shell",
      "  runner start_job",
      "    runner start_job (late end)",
      "    job",
    ]);
  });

  test("results in full mode end requests in order, and leave a Job open", () => {
    const log = request({ mode: "full" }).dispatched().enqueued("r1", "j1").enqueued("r2").enqueued("r3");
    jobEnds(log.payload("runner_result").payload("runner_result").returned().payload("runner_job_update"));
    expect(linesOf(log, { times: true }).slice(1)).toEqual([
      "  runner start_job @40..130",
      "    job @40..130",
      "  runner shell @50..70",
      "  runner shell @60..80",
    ]);
  });

  test("a cancelled request is in error, and one whose beginning was dropped still shows", () => {
    const log = request().dispatched().enqueued("r1");
    log.runner("request_cancelled", "r1", { dispatched: true, reason: "waiter_closed" });
    log.runner("result_accepted", "r1").runner("result_accepted", "r2").returned();
    expect(linesOf(log)).toEqual(["execute_tool run_shell", "  runner shell !cancelled", "  runner"]);
  });

  test("hidden by the mappings, it cannot write into a root that is closed", () => {
    const mappings = mappingsWith("webcodex", "refs", { runner: { level: "full" } });
    const log = request().dispatched().enqueued("r1", "j1").enqueued("r2");
    log.event("tool_store_connection_slow", { wait_ms: 200 }).returned();
    log.runner("request_cancelled", "r2", { reason: "explicit_cancel" });
    expect(linesOf(jobEnds(log), { mappings })).toEqual(["execute_tool run_shell", "  job"]);
    expect(rootOf(log.text, { mappings }).events.map(({ name }) => name)).toEqual(["tool_store_connection_slow"]);
  });
});

describe("a log that grows", () => {
  test.each(["summary", "full"])("gives the same spans however it is cut, with events lost or torn, at %s", (level) => {
    const random = new Random(11);
    const damage = (line) => random.pick([line, line, line, line, line, "", line.slice(0, random.int(1, 90))]);
    for (const { log, spans } of generateRequests(3, 80)) {
      const isDamaged = random.chance(0.6);
      const text = isDamaged ? log.lines.map(damage).join("") : log.text;
      const reader = new TextReader({ level });
      for (let end = 0; end < text.length; end += random.int(1, 500)) reader.read(text.slice(0, end), { named: false });
      reader.read(text, { giveUp: true });
      const whole = readOnce(text, { level, strict: !isDamaged });
      expect(reader.spans).toEqual(whole.spans);
      outline(whole.spans);
      if (!isDamaged) expect(whole.spans).toHaveLength(spans);
      expect(JSON.stringify(whole)).not.toMatch(new RegExp(`${PRIVATE}|${WINDOW_KEY}`));
    }
  });

  test("is running until there is an outcome, which follows a root that was given up on", () => {
    const [reader, log] = [new TextReader(), request().dispatched()];
    expect(reader.read(log.text, { giveUp: true }).runs[0].summary.status).toBe("running");
    expect(reader.read(log.returned(false).text).runs[0].summary).toMatchObject({
      status: "failed",
      error: "tool_error",
    });
    expect(outline(reader.spans)).toEqual([
      "execute_tool run_shell !Incomplete",
      "  execute_tool run_shell (late end) !tool_error",
      "  run outcome !tool_error",
    ]);
  });

  test("evicted at any line and made again, gives one root and no span twice", () => {
    const { lines } = jobEnds(withJob());
    for (let cut = 1; cut < lines.length; cut++) {
      const reader = new TextReader();
      reader.read(lines.slice(0, cut).join(""));
      for (let end = cut + 1; end <= lines.length; end++) reader.read(lines.slice(cut, end).join(""));
      expect(outline(reader.spans)[0]).toBe("execute_tool run_shell");
    }
    expect(readOnce(lines.at(-1)).skipped).toEqual(["late events of a WebCodex trace that was evicted"]);
  });

  test("evicted while Runners work, keeps the request that never answers, and doubles none", () => {
    const log = request().dispatched().enqueued("r1").enqueued("r10");
    const before = log.text;
    const after = log.runner("result_accepted", "r1").returned().lines.slice(-4);
    const reader = new TextReader();
    for (const text of [before, after[0], after.join("")]) reader.read(text);
    reader.read(after.join(""), { giveUp: true });
    const [root, ...others] = reader.spans.toSorted((a, b) => Number(!!a.parentSpanId) - Number(!!b.parentSpanId));
    expect(
      others.map(({ parentSpanId, attributes }) => [
        parentSpanId,
        attributes["webcodex.runner.request_id"],
        attributes["touba.span.incomplete"],
      ]),
    ).toEqual([
      [root.spanId, "r1", undefined],
      [root.spanId, "r10", true],
    ]);
  });
});

describe("lines", () => {
  const { lines } = request().dispatched().returned();
  const withLine = (text) => [...lines.slice(0, -1), text, lines.at(-1)].join("");
  const foreign = new RequestLog("other").parsed().lines[1];

  test.each([
    ["EventLineBroken", `{"diagnostic":"${PRIVATE}\n`],
    ["EventLineBroken", `{"diagnostic":{"value":"${PRIVATE}`],
    ["EventLineBroken", `"${PRIVATE}"\n`],
    ["EventLineBroken", lines[3].replace("2026-09", PRIVATE)],
    ["EventOfAnotherTrace", foreign],
    ["EventUnknown", request().event(PRIVATE, { note: PRIVATE }).text],
    ["EventFieldUnknown", request().event("tool_phase_latency", { [PRIVATE]: PRIVATE }).text],
  ])("%s is a notice, and refused when strict (%#)", (code, line) => {
    const [lenient, strict] = [false, true].map((isStrict) =>
      readOnce(withLine(line), { strict: isStrict, level: "full" }),
    );
    expect(lenient.notices).toEqual({ [code]: 1 });
    expect(lenient.spans).toHaveLength(1);
    expect(lenient.spans[0].attributes["touba.span.incomplete"]).toBeUndefined();
    expect(strict).toMatchObject({ spans: [], refusals: [{ code }] });
    expect(JSON.stringify([lenient, strict])).not.toContain(PRIVATE);
  });

  test("a half-written last line is left for later, even when it ends in what looks like an event", () => {
    const line = request().diagnostic(JSON.parse(lines.at(-1))).text;
    const half = line.slice(0, line.indexOf(',"version"'));
    const result = readOnce(lines.slice(0, 4).join("") + half, { strict: true });
    expect(result.notices).toEqual({ EventLineIncomplete: 1 });
    expect(result.runs[0].summary.status).toBe("running");
  });

  test("a log that begins with a long diagnostic is recognised", () => {
    const log = request().diagnostic("x".repeat(7000)).returned();
    expect(linesOf(log)).toEqual(["execute_tool run_shell"]);
  });

  test("joined logs are read one by one", () => {
    const other = new RequestLog("other", { tool: "read_files" }).dispatched().returned();
    expect(linesOf(lines.join("") + other.text)).toEqual(["execute_tool run_shell", "execute_tool read_files"]);
  });

  test("events quoted by another format are not a log, wherever the head ends", () => {
    for (let padding = 3200; padding < 3600; padding++) {
      const body = response([step("a", { input: "x".repeat(padding), output: JSON.parse(lines[0]) })]);
      expect(readOnce(JSON.stringify(body)).runs[0].format).toBe("pilotage");
    }
  });

  test("a log that was laid out anew is refused with the cause", () => {
    expect(readOnce(lines.join("").replaceAll("\n", "\r")).refusals[0].code).toBe("EventLogInvalid");
    expect(readOnce(JSON.stringify(JSON.parse(lines[0]), null, 2)).refusals).toMatchObject([
      { code: "EventLogInvalid" },
    ]);
  });
});

describe("privacy", () => {
  test.each([`/home/${PRIVATE}/x`, `run ${PRIVATE}`, `sk-live-${PRIVATE}`, { [PRIVATE]: PRIVATE }])(
    "%j is left out of every field of every event",
    (value) => {
      for (const [kind, { fields }] of Object.entries(webcodexMapping.events)) {
        const names = Object.keys({ ...webcodexMapping.common_fields, ...fields });
        const planted = names.filter((name) => !/^(event|timestamp|server_trace_id)$/.test(name));
        const values = Object.fromEntries(planted.map((name) => [name, value]));
        for (const log of [request().dispatched(), withJob()]) {
          const result = readOnce(log.event(`mcp_${kind}`, values).event(kind, values).text, { level: "full" });
          expect(result.runs).toHaveLength(1);
          expect(JSON.stringify(result)).not.toContain(PRIVATE);
        }
      }
    },
  );

  test("the conversation's key leaves only when the mappings say so", () => {
    const mappings = mappingsWith("webcodex", "attributes", { "session.id": "digest" });
    expect(rootOf(withJob().text).attributes["session.id"]).toBeUndefined();
    expect(rootOf(withJob().text, { mappings }).attributes["session.id"]).toBe(WINDOW_KEY);
  });
});
