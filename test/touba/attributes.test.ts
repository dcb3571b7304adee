import { describe, expect, test } from "vitest";
import { agent, call, documentOf, execute, loop, parallel, pure, round } from "../support/standin/index.js";
import { skill, strategy, tool, type Fields, type TraceDocument } from "../support/standin/index.js";
import { eventOf, insertAfter, named, spansOf, traceOf, type Options } from "./documents.js";

const model = { provider: "openai.responses", id: "gpt-4.1" };
const helper = agent("Helper", [{ round: round(100, { costMicros: 1500 }), use: tool("A") }, { round: round(5) }], {
  model,
});
const everything = strategy("Main", helper, strategy("T"), pure("F"), parallel(skill("S")));

describe("every span", () => {
  const document = traceOf(everything);
  const operation = (name: string, more: Fields) => ({ "gen_ai.operation.name": name, ...more });
  const workflow = (name: string) =>
    operation("invoke_workflow", {
      "gen_ai.workflow.name": name,
      "gen_ai.agent.name": name,
      "openinference.span.kind": "CHAIN",
    });

  test.for<[string, string, string | undefined, Fields]>([
    ["invoke_workflow Main", "run", "strategy:shop/Main", workflow("Main")],
    ["invoke_workflow T", "strategy", "strategy:shop/T", workflow("T")],
    ["invoke_agent Helper", "agent", "agent:shop/Helper", operation("invoke_agent", { "gen_ai.agent.name": "Helper" })],
    ["execute_tool A", "tool", "tool:shop/A", operation("execute_tool", { "gen_ai.tool.name": "A" })],
    ["chat gpt-4.1", "chat", undefined, operation("chat", { "gen_ai.provider.name": "openai" })],
    ["skill S", "skill", "skill:shop/S", { "openinference.span.kind": "CHAIN" }],
    ["function F", "function", "function:shop/F", {}],
    ["parallel", "parallel", undefined, {}],
    ["parallel branch", "branch", undefined, {}],
  ])("says what it is: %s", ([name, type, ref, expected]) => {
    const { attributes, kind, status } = named(spansOf(document, { level: "full" }), name);
    expect(attributes).toMatchObject({ ...expected, "touba.span.type": type, "touba.run.id": document.run.run_id });
    if (ref) expect(attributes["touba.target.ref"]).toBe(ref);
    expect(attributes["gen_ai.operation.name"]).toBe(expected["gen_ai.operation.name"]);
    expect([kind, status.code]).toEqual([type === "chat" ? "CLIENT" : "INTERNAL", "UNSET"]);
  });

  test("has the range of its events", () => {
    const spans = spansOf(document);
    const range = (name: string) =>
      ["first", "last"].map((end) => named(spans, name).attributes[`touba.sequence.${end}`]);
    const indexes = (...kinds: string[]) => kinds.map((kind) => eventOf(document, kind).sequence_index);
    expect(range("invoke_workflow Main")).toEqual(indexes("run_started", "run_completed"));
    expect(range("invoke_agent Helper")).toEqual(indexes("call_started", "call_completed"));
    expect(range("chat gpt-4.1")).toEqual(indexes("agent_decision_requested", "agent_decision_provider_returned"));
  });

  test("has no token count, and no cost unless it is a chat", () => {
    const keys = (type: (name: string) => boolean) =>
      spansOf(document).flatMap((span) => (type(span.name) ? Object.keys(span.attributes) : []));
    expect(keys(() => true).filter((key) => key.includes("token"))).toEqual([]);
    expect(keys((name) => !name.startsWith("chat")).filter((key) => /\.cost\b/.test(key))).toEqual([]);
  });

  test("is marked when its time is not Touba's", () => {
    const sources = spansOf(traceOf(everything, { generation: "A" })).map((span) => span.attributes);
    expect(sources.filter((attributes) => !attributes["touba.event.time_source"])).toEqual([]);
  });
});

describe("a chat", () => {
  const cost = (attempt_id: string, status: string, cost_micros: string | null, currency = "USD"): [string, Fields] => [
    "provider_cost_recorded",
    { attempt_id, status, cost_micros, currency, reserved_micros: "9000" },
  ];
  const chatOf = (document: TraceDocument) => spansOf(document).find((span) => span.kind === "CLIENT")!.attributes;
  const asking = (more?: Fields) => strategy("Main", agent("Helper", [{ round: round(10, more) }], { model }));

  test.for<[string, [string, Fields][], { micros?: string; dollars?: number; unsettled?: true }]>([
    ["has no cost without a budget", [], {}],
    [
      "keeps the last word on a request",
      [cost("a", "pending", null), cost("a", "reported", "1500")],
      { micros: "1500", dollars: 0.0015 },
    ],
    [
      "does not add a correction to an estimate",
      [cost("a", "estimated", "900"), cost("a", "reported", "700")],
      { micros: "700", dollars: 0.0007 },
    ],
    [
      "adds up the adapter's own retries",
      [cost("a", "estimated", "500"), cost("b", "reported", "2000")],
      { micros: "2500", dollars: 0.0025 },
    ],
    ["can be free", [cost("a", "reported", "0")], { micros: "0", dollars: 0 }],
    ["does not take a reservation for a cost", [cost("a", "pending", null)], { unsettled: true }],
    [
      "does not take an unknown cost for zero",
      [cost("a", "pending", null), cost("a", "unknown", null)],
      { unsettled: true },
    ],
    [
      "says when only part is settled",
      [cost("a", "pending", null), cost("b", "reported", "2000")],
      { micros: "2000", dollars: 0.002, unsettled: true },
    ],
    ["gives other currencies in micros only", [cost("a", "reported", "1500", "EUR")], { micros: "1500" }],
  ])("%s", ([, events, expected]) => {
    const document = traceOf(asking());
    insertAfter(document, "agent_decision_provider_model_resolved", ...events);
    const chat = chatOf(document);
    expect({
      micros: chat["touba.cost.micros"]?.toString(),
      dollars: chat["gen_ai.usage.cost"],
      unsettled: chat["touba.cost.unsettled"] ? true : undefined,
    }).toEqual(expected);
    if (expected.micros) expect(chat["touba.cost.currency"]).toBe(events[0]![1].currency);
  });

  test("never rounds an amount too large for an integer attribute", () => {
    const [document, amount] = [traceOf(asking()), "1234567890".repeat(4)];
    insertAfter(document, "agent_decision_provider_model_resolved", cost("a", "reported", amount));
    expect([amount, undefined]).toContain(chatOf(document)["touba.cost.micros"]);
  });

  test("counts its attempts", () => {
    expect(chatOf(traceOf(asking({ attemptsMs: [1, 2, 3] })))["touba.provider.attempts"]).toBe(3);
  });

  test("prefers the adapter's model to the one that the host declared", () => {
    const document = traceOf(asking(), { generation: "C" });
    const provider_metadata = { provider_name: "anthropic.messages", model_id: "claude-haiku-4-5" };
    insertAfter(document, "agent_decision_provider_call_attempted", [
      "agent_decision_provider_model_resolved",
      { provider_metadata },
    ]);
    const expected = { "gen_ai.provider.name": "anthropic", "gen_ai.request.model": "claude-haiku-4-5" };
    expect(chatOf(document)).toMatchObject(expected);
  });

  test("takes its finish reason from the failure further out", () => {
    const document = traceOf(asking({ error: "AgentDecisionProviderSchemaViolation" }));
    eventOf(document, "failure_detected").payload.provider_finish_reason = "length";
    expect(chatOf(document)["gen_ai.response.finish_reasons"]).toEqual(["length"]);
  });
});

describe("span events", () => {
  const guarded = tool("A", 10, { secret: "CRM_ACCESS", memory: "Customers", error: "ToolHandlerFailed" });
  const governed = traceOf(strategy("Main", loop(3, { do: "bind" }), { do: "approve" }, call(guarded, tool("B"))));
  const kinds = (options?: Options) =>
    spansOf(governed, options).flatMap((span) => span.events.map(({ name }) => name));

  test("at summary, governance is kept and routine is counted", () => {
    const spans = spansOf(governed);
    const secret = named(spans, "execute_tool A").events.find(({ name }) => name.endsWith("secret_handle_authorized"));
    expect(secret?.attributes["touba.payload.secret_handle"]).toBe("CRM_ACCESS");
    expect(named(spans, "invoke_workflow Main").attributes["touba.count.binding_created"]).toBe(3);
    for (const kept of [
      "human_approval_decided",
      "failure_detected",
      "fallback_selected",
      "memory_access_authorized",
    ]) {
      expect(kinds().filter((name) => name.endsWith(kept))).toHaveLength(1);
    }
    expect(kinds().filter((name) => /binding_created|loop_evaluated/.test(name))).toEqual([]);
  });

  test("at full, there is one for each event but the starts and ends of runs, calls and scopes", () => {
    const expected = governed.events.filter(({ kind }) => !/^(run|call)_(started|completed)$|^scope_/.test(kind));
    const got = kinds({ level: "full" }).map((name) => name.split(".").at(-1));
    expect(got.toSorted()).toEqual(expected.map(({ kind }) => kind).toSorted());
  });

  test("routine ones are dropped first, and counted", () => {
    const document = traceOf(strategy("Main", loop(200, { do: "bind" }), { do: "approve" }));
    const [root] = spansOf(document, { level: "full" });
    expect(root!.events.length).toBeLessThanOrEqual(128);
    expect(root!.events.length + root!.dropped.events).toBe(document.events.length - 4);
    expect(root!.events.filter(({ name }) => name.includes("human_approval"))).toHaveLength(4);
  });
});

describe("identity", () => {
  const ids = (document: TraceDocument, options?: Options) =>
    spansOf(document, options).flatMap((span) => (span.name === "function F" ? [] : span.traceId + span.spanId));

  test("is the same at both levels, and from a journal or a file", () => {
    const document = traceOf(everything);
    expect(ids(document, { level: "full" })).toEqual(ids(document));
    expect(ids(document, { mode: "stream" })).toEqual(ids(document));
  });

  test("does not depend on the order of keys", () => {
    const document = traceOf(everything, { generation: "A", runId: "run-1" });
    const reversed = JSON.parse(JSON.stringify(document), (_, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).toReversed()) : value,
    );
    expect(ids(reversed)).toEqual(ids(document));
  });

  test.for(["D", "C"] as const)("differs between the segments of a run in generation %s", (generation) => {
    const segments = execute(strategy("Main", skill("S", { do: "approve", pauseMs: 1000 })), { generation });
    const spans = segments.flatMap((segment) => spansOf(documentOf(segment)));
    expect(new Set(spans.map((span) => span.traceId)).size).toBe(2);
    expect(new Set(spans.map((span) => span.spanId)).size).toBe(4);
  });

  test.for([
    { runId: "run-1", generation: "C" },
    { runId: "trigger-runner-2", generation: "D" },
    { runId: "nightly", generation: "A" },
  ] as const)("differs between two runs named $runId that begin alike", (options) => {
    const [one, other] = ["A", "B"].map((name) => spansOf(traceOf(strategy("Main", tool(name)), options))[0]!);
    expect(one!.traceId).not.toBe(other!.traceId);
    expect(one!.spanId).not.toBe(other!.spanId);
  });

  test.for<[string, boolean]>([
    ["run-5b0c1f0e-6a55-4f0b-9d59-0f3a1c2d4e6f", true],
    ["tenant:7:job", true],
    ["run-1", false],
    ["trigger-runner-12", false],
  ])("%s is a session: %s", ([runId, isSession]) => {
    const [root] = spansOf(traceOf(strategy("Main"), { runId }));
    expect(root!.attributes["session.id"]).toBe(isSession ? runId : undefined);
  });
});
