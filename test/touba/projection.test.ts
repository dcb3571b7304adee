import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runCli, tempFolder } from "../support/cli.js";
import { writeJournal } from "../support/journal.js";
import { project } from "../support/project.js";
import { spansFromJsonLines } from "../support/spans.js";
import { agent, call, documentOf, execute, loop, parallel, pure } from "../support/standin/index.js";
import { round, skill, strategy, tool } from "../support/standin/index.js";
import type { Fields, Graph, Program, Step, Target, TraceDocument } from "../support/standin/index.js";
import { assertTrees, notation } from "../support/trees.js";
import { at, dedent, eventOf, MAIN, MODES, named, outline, renumber, spansOf, traceOf } from "./documents.js";
import { written, type Line } from "./documents.js";

const main = (...items: (Step | Target)[]) => strategy("Main", ...items);
const broken = (name: string, ms: number, error = "ToolHandlerFailed") => tool(name, ms, { error });
const gpt = { model: { provider: "openai.responses", id: "gpt-4.1" } };
const using = (name: string, use: Target) => agent(name, [{ round: round(100), use }, { round: round(50) }], gpt);
const pause: Step = { do: "approve", pauseMs: 60_000 };

/** What is run, and the tree of each of its segments. */
const RUNS: Record<string, [Program | Graph, ...string[]]> = {
  "calls nest, and a scope is no further level": [
    main(tool("A", 10), skill("S", strategy("T", tool("B", 5))), tool("A", 1)),
    `invoke_workflow Main @0..16
       execute_tool A @0..10
       skill S @10..15
         invoke_workflow T @10..15
           execute_tool B @10..15
       execute_tool A @15..16`,
  ],
  "an entry skill is the root": [skill("Main", { do: "bind" }), "invoke_workflow Main @0..0"],
  "a tool may own no event": [
    main(loop(2, tool("A", 10, { unbound: true }))),
    `invoke_workflow Main @0..20
       execute_tool A @0..10
       execute_tool A @10..20`,
  ],
  "a skill may call itself": [
    main(skill("S", skill("S", skill("S", tool("A", 1)), tool("B", 2)), tool("C", 4))),
    `invoke_workflow Main @0..7
       skill S @0..7
         skill S @0..3
           skill S @0..1
             execute_tool A @0..1
           execute_tool B @1..3
         execute_tool C @3..7`,
  ],
  "a failure gives its code to every span it unwinds": [
    main(tool("A", 10), skill("S", broken("B", 5), tool("Never"))),
    `invoke_workflow Main !ToolHandlerFailed @0..15
       execute_tool A @0..10
       skill S !ToolHandlerFailed @10..15
         execute_tool B !ToolHandlerFailed @10..15`,
  ],
  "a fallback is the failed call's sibling, and their caller is not in error": [
    main(skill("S", call(broken("A", 10), tool("B", 5)))),
    `invoke_workflow Main @0..15
       skill S @0..15
         execute_tool A !ToolHandlerFailed @0..10
         execute_tool B @10..15`,
  ],
  "a fallback that fails is closed by the report further out": [
    main(call(skill("S", call(broken("A", 10), broken("B", 5, "ToolHandlerTimeout"))), tool("C", 1))),
    `invoke_workflow Main @0..16
       skill S !ToolHandlerTimeout @0..15
         execute_tool A !ToolHandlerFailed @0..10
         execute_tool B !ToolHandlerTimeout @10..15
       execute_tool C @15..16`,
  ],
  "a fallback that fails with a code already reported has only the outcome to close it": [
    main(call(broken("A", 10), broken("B", 5))),
    `invoke_workflow Main !ToolHandlerFailed @0..15
       execute_tool A !ToolHandlerFailed @0..10
       execute_tool B !ToolHandlerFailed @10..15`,
  ],
  "an exceeded budget fails the graph and not the call before": [
    { entry: main(skill("S", tool("A", 10), { do: "exceedBudget" })), budgeted: true },
    `invoke_workflow Main !StepBudgetExceeded @0..10
       skill S !StepBudgetExceeded @0..10
         execute_tool A @0..10`,
  ],
  "a stop closes everything without an error": [
    main(skill("S", skill("T", tool("A", 10), { do: "stop" })), tool("Never")),
    `invoke_workflow Main @0..10
       skill S @0..10
         skill T @0..10
           execute_tool A @0..10`,
  ],
  "only the root of a cancelled run is in error": [
    main(skill("S", tool("A", 10, { cancel: true }))),
    `invoke_workflow Main !cancelled @0..10
       skill S @0..10
         execute_tool A @0..10`,
  ],
  "an agent's requests and capabilities are its children": [
    main(using("Helper", tool("A", 10))),
    `invoke_workflow Main @0..160
       invoke_agent Helper @0..160
         chat gpt-4.1 @0..100
         execute_tool A @100..110
         chat gpt-4.1 @110..160`,
  ],
  "a sub-agent has its own name": [
    main(using("Lead", using("Helper", skill("S", tool("A", 10))))),
    `invoke_workflow Main @0..310
       invoke_agent Lead @0..310
         chat gpt-4.1 @0..100
         invoke_agent Helper @100..260
           chat gpt-4.1 @100..200
           skill S @200..210
             execute_tool A @200..210
           chat gpt-4.1 @210..260
         chat gpt-4.1 @260..310`,
  ],
  "a preset decision involves no model, and needs no signature": [
    main(agent("Helper", [{ use: tool("A", 10, { unbound: true }) }], { unsigned: true }), tool("B", 5)),
    `invoke_workflow Main @0..15
       invoke_agent Helper @0..10
         execute_tool A @0..10
       execute_tool B @10..15`,
  ],
  "a capability that fails takes its agent with it": [
    main(using("Helper", broken("A", 10))),
    `invoke_workflow Main !ToolHandlerFailed @0..110
       invoke_agent Helper !ToolHandlerFailed @0..110
         chat gpt-4.1 @0..100
         execute_tool A !ToolHandlerFailed @100..110`,
  ],
  "one chat covers its retries, and has no model when none is named": [
    main(agent("Helper", [{ round: { attemptsMs: [30, 30, 40] } }])),
    `invoke_workflow Main @0..100
       invoke_agent Helper @0..100
         chat @0..100`,
  ],
  "a provider's final failure is only reported further out": [
    main(call(agent("Helper", [{ round: round(30, { error: "AgentDecisionProviderTimeout" }) }], gpt), tool("B", 5))),
    `invoke_workflow Main @0..35
       invoke_agent Helper !AgentDecisionProviderTimeout @0..30
         chat gpt-4.1 !AgentDecisionProviderTimeout @0..30
       execute_tool B @30..35`,
  ],
  "a cancelled request is not an error": [
    main(agent("Helper", [{ round: round(30, { cancel: true }) }], gpt)),
    `invoke_workflow Main !cancelled @0..30
       invoke_agent Helper @0..30
         chat gpt-4.1 @0..30`,
  ],
  "branches interleave, even when they run the same things": [
    main(parallel(using("Helper", tool("A", 30)), using("Helper", tool("A", 10)), tool("B", 5)), tool("C", 1)),
    `invoke_workflow Main @0..181
       parallel @0..180
         parallel branch @0..180
           invoke_agent Helper @0..180
             chat gpt-4.1 @0..100
             execute_tool A @100..130
             chat gpt-4.1 @130..180
         parallel branch @0..160
           invoke_agent Helper @0..160
             chat gpt-4.1 @0..100
             execute_tool A @100..110
             chat gpt-4.1 @110..160
         parallel branch @0..5
           execute_tool B @0..5
       execute_tool C @180..181`,
  ],
  "only the branch at fault takes the code, and one that never started has no span": [
    main({
      do: "parallel",
      branches: [skill("S", tool("A", 30), tool("Never")), broken("B", 10), tool("Never")],
      maxConcurrency: 2,
    }),
    `invoke_workflow Main !ToolHandlerFailed @0..30
       parallel !ToolHandlerFailed @0..30
         parallel branch @0..30
           skill S @0..30
             execute_tool A @0..30
         parallel branch !ToolHandlerFailed @0..10
           execute_tool B !ToolHandlerFailed @0..10`,
  ],
  "a stop in a branch fails the join without an error": [
    main(parallel(tool("A", 30), skill("S", tool("B", 10), { do: "stop" }))),
    `invoke_workflow Main @0..30
       parallel @0..30
         parallel branch @0..30
           execute_tool A @0..30
         parallel branch @0..10
           skill S @0..10
             execute_tool B @0..10`,
  ],
  "so does a cancellation": [
    main(parallel(tool("A", 30), tool("B", 10, { cancel: true }))),
    `invoke_workflow Main !cancelled @0..30
       parallel @0..30
         parallel branch @0..30
           execute_tool A @0..30
         parallel branch @0..10
           execute_tool B @0..10`,
  ],
  "nested groups are told apart although they bear the enclosing branch's ids": [
    main(parallel(skill("S", parallel(tool("A", 30), tool("B", 10)), parallel(tool("C", 5))), tool("D", 20))),
    `invoke_workflow Main @0..35
       parallel @0..35
         parallel branch @0..35
           skill S @0..35
             parallel @0..30
               parallel branch @0..30
                 execute_tool A @0..30
               parallel branch @0..10
                 execute_tool B @0..10
             parallel @30..35
               parallel branch @30..35
                 execute_tool C @30..35
         parallel branch @0..20
           execute_tool D @0..20`,
  ],
  "a nested group fails without a join event": [
    main(parallel(skill("S", parallel(skill("T", broken("A", 10)), tool("B", 30))))),
    `invoke_workflow Main !ToolHandlerFailed @0..30
       parallel !ToolHandlerFailed @0..30
         parallel branch !ToolHandlerFailed @0..30
           skill S !ToolHandlerFailed @0..30
             parallel !ToolHandlerFailed @0..30
               parallel branch !ToolHandlerFailed @0..10
                 skill T !ToolHandlerFailed @0..10
                   execute_tool A !ToolHandlerFailed @0..10
               parallel branch @0..30
                 execute_tool B @0..30`,
  ],
  "an answer that is already at hand is no pause": [
    main({ do: "approve" }, { do: "ask" }, tool("A", 10, { approval: {} })),
    `invoke_workflow Main @0..10
       execute_tool A @0..10`,
  ],
  "restored frames nest as they did before the pause": [
    main(strategy("T", skill("S", tool("A", 10), pause, tool("B", 5)), tool("C", 2)), tool("D", 1)),
    `invoke_workflow Main @0..10
       invoke_workflow T @0..10
         skill S @0..10
           execute_tool A @0..10`,
    `invoke_workflow Main @0..8
       invoke_workflow T @0..7
         skill S @0..5
           execute_tool B @0..5
         execute_tool C @5..7
       execute_tool D @7..8`,
  ],
  "a caller that a second pause keeps waiting is not seen": [
    main(strategy("T", skill("S", pause, tool("A", 10), pause))),
    `invoke_workflow Main @0..0
       invoke_workflow T @0..0
         skill S @0..0`,
    `invoke_workflow Main @0..10
       skill S @0..10
         execute_tool A @0..10`,
    `invoke_workflow Main @0..0
       invoke_workflow T @0..0
         skill S @0..0`,
  ],
  "a failure unwinds restored frames": [
    main(strategy("T", skill("S", pause, broken("A", 10)))),
    `invoke_workflow Main @0..0
       invoke_workflow T @0..0
         skill S @0..0`,
    `invoke_workflow Main !ToolHandlerFailed @0..10
       invoke_workflow T !ToolHandlerFailed @0..10
         skill S !ToolHandlerFailed @0..10
           execute_tool A !ToolHandlerFailed @0..10`,
  ],
  "a waiting agent carries on after its tool is approved": [
    main(using("Helper", tool("A", 10, { approval: { pauseMs: 5000 } }))),
    `invoke_workflow Main @0..100
       invoke_agent Helper @0..100
         chat gpt-4.1 @0..100
         approval for A @100..100`,
    `invoke_workflow Main @0..60
       invoke_agent Helper @0..60
         execute_tool A @0..10
         chat gpt-4.1 @10..60`,
  ],
  "an agent goes on after its review": [
    main(agent("Helper", [{ round: round(100), review: { pauseMs: 5000 } }, { round: round(50) }], gpt)),
    `invoke_workflow Main @0..100
       invoke_agent Helper @0..100
         chat gpt-4.1 @0..100`,
    `invoke_workflow Main @0..50
       invoke_agent Helper @0..50
         chat gpt-4.1 @0..50`,
  ],
  "a rejected review shows the agent that asked for it": [
    main(agent("Helper", [{ round: round(100), review: { pauseMs: 5000, rejected: true } }], gpt)),
    `invoke_workflow Main @0..100
       invoke_agent Helper @0..100
         chat gpt-4.1 @0..100`,
    `invoke_workflow Main @0..0
       invoke_agent Helper @0..0`,
  ],
  "a rejection is a stop": [
    main({ do: "approve", pauseMs: 5000, rejected: true }),
    "invoke_workflow Main @0..0",
    "invoke_workflow Main @0..0",
  ],
  "a trigger's target is its child, also after a resume": [
    { entry: main(tool("A", 10), pause, tool("B", 5)), trigger: "Nightly" },
    `invoke_workflow Nightly @0..10
       invoke_workflow Main @0..10
         execute_tool A @0..10`,
    `invoke_workflow Nightly @0..5
       invoke_workflow Main @0..5
         execute_tool B @0..5`,
  ],
  "a trigger's target can fail": [
    { entry: main({ do: "exceedBudget" }), trigger: "Nightly" },
    `invoke_workflow Nightly !StepBudgetExceeded @0..0
       invoke_workflow Main !StepBudgetExceeded @0..0`,
  ],
  "a resumed trigger's target may be named only by its failure": [
    { entry: main(skill("S", pause, tool("A", 10), { do: "exceedBudget" })), trigger: "Nightly" },
    `invoke_workflow Nightly @0..0
       invoke_workflow Main @0..0
         skill S @0..0`,
    `invoke_workflow Nightly !StepBudgetExceeded @0..10
       invoke_workflow Main !StepBudgetExceeded @0..10
         skill S !StepBudgetExceeded @0..10
           execute_tool A @0..10`,
  ],
  "a resumed agent that fails as a fallback stays under its silent callers": [
    main(
      skill(
        "S",
        skill(
          "T",
          call(
            broken("A", 10),
            agent("Helper", [
              { round: round(5), use: skill("U", pause) },
              { round: round(20, { error: "AgentDecisionProviderUnavailable" }) },
            ]),
          ),
        ),
      ),
    ),
    `invoke_workflow Main @0..15
       skill S @0..15
         skill T @0..15
           execute_tool A !ToolHandlerFailed @0..10
           invoke_agent Helper @10..15
             chat @10..15
             skill U @15..15`,
    `invoke_workflow Main !AgentDecisionProviderUnavailable @0..20
       skill S !AgentDecisionProviderUnavailable @0..20
         skill T !AgentDecisionProviderUnavailable @0..20
           invoke_agent Helper !AgentDecisionProviderUnavailable @0..20
             skill U @0..0
             chat !AgentDecisionProviderUnavailable @0..20`,
  ],
  "a cancelled trigger has no closing event": [
    { entry: main(tool("A", 10, { cancel: true })), trigger: "Nightly" },
    `invoke_workflow Nightly !cancelled @0..10
       invoke_workflow Main @0..10
         execute_tool A @0..10`,
  ],
  "a compensation's entry graph has no context, and is the root all the same": [
    { entry: main(tool("Undo", 10)), compensation: true },
    `invoke_workflow Main @0..10
       execute_tool Undo @0..10`,
  ],
};

/** In the tables a tree starts right after its backtick, which sets the margin of its other lines. */
const tree = (text: string) => dedent(`     ${text}`);

describe.each(["D", "C", "B", "A"] as const)("generation %s", (generation) => {
  test.for(Object.entries(RUNS))("%s", ([, [program, ...trees]]) => {
    const times = generation !== "A";
    const expected = trees.map((text) => (times ? tree(text) : tree(text).replaceAll(/ @\S+/g, "")));
    const segments = execute(program, { generation });
    expect(segments.map((segment) => notation(segment.tree, { times }))).toEqual(expected);
    for (const mode of MODES) {
      expect(segments.map((segment) => outline(spansOf(documentOf(segment), { mode }), times))).toEqual(expected);
    }
  });

  test.for([false, true])("functions are spans only at level full (detail `calls`: %s)", (quietFunctions) => {
    const entry = main(pure("F", { do: "bind" }, pure("G", { do: "test" })), tool("A"));
    const [segment] = execute({ entry, quietFunctions }, { generation });
    const full = spansOf(documentOf(segment!), { level: "full" });
    expect(outline(full, false)).toBe("invoke_workflow Main\n  function F\n    function G\n  execute_tool A");
    assertTrees(spansOf(documentOf(segment!)), [segment!.tree]);
  });
});

const [S, T, A, B, HELPER] = ["skill:shop/S", "skill:shop/T", "tool:shop/A", "tool:shop/B", "agent:shop/Helper"];
const enter = (ms: number, owner: string, more?: Fields): Line => [ms, "scope_entered", more, at(owner)];
const exit = (ms: number, owner: string, status = "success", more?: Fields): Line => [
  ms,
  "scope_exited",
  { status, ...more },
  at(owner, 9),
];
const site =
  (kind: string, fixed?: Fields) =>
  (ms: number, owner: string, node: number, target?: string, more?: Fields): Line => [
    ms,
    kind,
    { caller_ref: owner, target_ref: target, ...fixed, ...more },
    at(owner, node),
  ];
const started = site("call_started");
const completed = site("call_completed");
const failed = site("failure_detected", {
  runtime_error_code: "Broken",
  failure_family: "business",
  failure_mode: "unhandled_family",
});
const end = (ms: number, status = "success", reason = "completed"): Line => [ms, "run_completed", { status, reason }];
const helper = (ms: number, kind: string, more?: Fields): Line => [ms, kind, { agent_ref: HELPER, ...more }];
const branch = (index: number) => ({ group_id: "r/parallel-1", branch_id: `r/parallel-1/${index}` });
const inBranch = (index: number, more?: Fields) => ({ ...branch(index), parent_branch_id: null, ...more });
const group = (ms: number, kind: string, fields: Fields): Line => [
  ms,
  `parallel_${kind}`,
  { group_id: "r/parallel-1", ...fields },
  at(MAIN, 1),
];
const RESUMED = { segment_id: "0b7e6c1a-3f52-4c1d-8a90-5d2e7f4b6c83" };
const replayed = { trace_context: { span_id: "span:r:3", target_ref: S, parent_span_id: "span:r:2" } };
const replayedCaller = { trace_context: { span_id: "span:r:2", target_ref: T, parent_span_id: "span:r:1" } };

const WRITTEN: Record<string, [TraceDocument, string]> = {
  "an early fallback has no call events": [
    written([
      enter(0, MAIN),
      started(0, MAIN, 1, A),
      failed(10, MAIN, 1, A, { failure_mode: "fallback" }),
      [10, "fallback_selected", {}, at(MAIN)],
      enter(10, S),
      exit(15, S),
      started(15, MAIN, 3, B),
      completed(20, MAIN, 3, B),
      end(20),
    ]),
    `invoke_workflow Main @0..20
       execute_tool A !Broken @0..10
       skill S @10..15
       execute_tool B @15..20`,
  ],
  "a declared stop closes the failed call, and the run is not in error": [
    written([
      enter(0, MAIN),
      started(0, MAIN, 1, A),
      failed(10, MAIN, 1, A, { failure_mode: "stop" }),
      exit(12, MAIN, "stopped"),
      end(12, "stopped", "explicit_stop"),
    ]),
    `invoke_workflow Main @0..12
       execute_tool A !Broken @0..10`,
  ],
  "a call can fail after its scope succeeded": [
    written([started(0, MAIN, 1, S), enter(1, S), exit(5, S), failed(6, MAIN, 1, S), end(7, "failure", "Broken")]),
    `invoke_workflow Main !Broken @0..7
       skill S !Broken @0..6`,
  ],
  "a failure at an approval closes no call by itself": [
    written([
      started(0, MAIN, 1, S),
      enter(0, S),
      failed(3, S, 1, undefined, { failure_mode: "human_approval" }),
      failed(5, MAIN, 1, S),
      end(7, "failure", "Broken"),
    ]),
    `invoke_workflow Main !Broken @0..7
       skill S !Broken @0..5`,
  ],
  "an agent that may not be called fails": [
    written([
      started(0, MAIN, 1, HELPER),
      [1, "agent_invocation_refused", { agent_ref: HELPER, caller_ref: MAIN }, at(MAIN, 1)],
      failed(2, MAIN, 1, HELPER),
      end(2, "failure", "Broken"),
    ]),
    `invoke_workflow Main !Broken @0..2
       invoke_agent Helper !Broken @0..2`,
  ],
  "a refused capability never runs": [
    written([
      started(0, MAIN, 1, HELPER),
      helper(1, "agent_decision_recorded", { selected_ref: A }),
      helper(1, "agent_capability_refused", { selected_ref: A, runtime_error_code: "Broken" }),
      failed(2, MAIN, 1, HELPER),
      end(2, "failure", "Broken"),
    ]),
    `invoke_workflow Main !Broken @0..2
       invoke_agent Helper !Broken @0..2`,
  ],
  "one step can hold two requests, and a withheld resource is no error": [
    written([
      started(0, MAIN, 1, HELPER),
      helper(0, "skill_pack_resource_refused", { reason: "script_content_not_loaded" }),
      helper(1, "agent_decision_requested", { step_index: 0, mode: "summary" }),
      helper(2, "agent_decision_provider_call_attempted", { provider_attempt: 0 }),
      helper(10, "agent_decision_provider_returned", { action: "request_capabilities" }),
      helper(11, "agent_decision_catalog_requested"),
      helper(12, "agent_decision_requested", { step_index: 0, mode: "capabilities" }),
      helper(13, "agent_decision_provider_call_attempted", { provider_attempt: 0 }),
      helper(20, "agent_decision_provider_returned", { action: "answer_directly" }),
      completed(21, MAIN, 1, HELPER),
      end(22),
    ]),
    `invoke_workflow Main @0..22
       invoke_agent Helper @0..21
         chat @1..10
         chat @12..20`,
  ],
  "a paused group has no join": [
    written([
      enter(0, MAIN),
      group(0, "group_admitted", { count: 1 }),
      group(0, "branch_started", { ...branch(0), index: 0 }),
      enter(0, S, inBranch(0)),
      [5, "human_approval_paused", inBranch(0), at(S, 1)],
      group(5, "branch_suspended", { ...branch(0), index: 0 }),
      end(5, "stopped", "human_approval_pending"),
    ]),
    `invoke_workflow Main @0..5
       parallel @0..5
         parallel branch @0..5
           skill S @0..5`,
  ],
  "a resumed branch begins mid-life, under a parent that owns no event": [
    written(
      [
        group(0, "group_resumed", { count: 2 }),
        group(0, "branch_started", { ...branch(1), index: 1 }),
        [0, "human_approval_decided", inBranch(1, { ...replayed, decision: "approved" }), at(S, 1)],
        started(0, S, 2, A, inBranch(1, replayed)),
        completed(10, S, 2, A, inBranch(1, replayed)),
        exit(10, S, "success", inBranch(1, replayed)),
        group(10, "branch_completed", { ...branch(1), index: 1 }),
        group(10, "join_completed", { count: 2 }),
        exit(10, MAIN),
        end(10),
      ],
      RESUMED,
      30,
    ),
    `invoke_workflow Main @0..10
       parallel @0..10
         parallel branch @0..10
           skill S @0..10
             execute_tool A @0..10`,
  ],
  "a resumed branch closes a call that it never opened": [
    written(
      [
        group(0, "group_resumed", { count: 1 }),
        group(0, "branch_started", { ...branch(0), index: 0 }),
        [0, "human_approval_decided", inBranch(0, { ...replayed, decision: "approved" }), at(S, 1)],
        exit(4, S, "success", inBranch(0, replayed)),
        completed(4, T, 1, S, inBranch(0, replayedCaller)),
        exit(6, T, "success", inBranch(0, replayedCaller)),
        group(6, "branch_completed", { ...branch(0), index: 0 }),
        group(6, "join_completed", { count: 1 }),
        end(6),
      ],
      RESUMED,
      30,
    ),
    `invoke_workflow Main @0..6
       parallel @0..6
         parallel branch @0..6
           skill T @0..6
             skill S @0..4`,
  ],
  "crash recovery goes on in the middle of the entry graph": [
    written([started(1, MAIN, 4, B), completed(9, MAIN, 4, B), exit(9, MAIN), end(10)], RESUMED, 12),
    `invoke_workflow Main @0..10
       execute_tool B @1..9`,
  ],
  "a refused trigger is a failed run whose target never starts": [
    written(
      [
        [0, "trigger_event_received", { trigger_ref: "trigger:shop/Nightly", event_id: "sender-1" }],
        [1, "trigger_rate_limited", { trigger_ref: "trigger:shop/Nightly", limit_value: 1 }],
        [1, "trigger_event_refused", { target_ref: MAIN, runtime_error_code: "TriggerRateLimited" }],
        end(2, "failure", "TriggerRateLimited"),
      ],
      { entry_ref: "trigger:shop/Nightly" },
    ),
    "invoke_workflow Nightly !TriggerRateLimited @0..2",
  ],
  "a timeout is a cancellation": [
    written([
      started(0, MAIN, 1, S),
      enter(0, S),
      [30, "run_timeout_exceeded", { timeout_ms: 30 }],
      [30, "dispatch_refused_cancelled", { target_ref: A }, at(S, 1)],
      [31, "run_cancelled", { reason: "global_timeout_exceeded" }],
      end(31, "cancelled", "timeout"),
    ]),
    `invoke_workflow Main !timeout @0..31
       skill S @0..31`,
  ],
  "a compensation may have nothing to execute": [
    written([[0, "run_completed", { status: "success", reason: "completed", result: "unavailable" }]]),
    "invoke_workflow Main @0..0",
  ],
};

describe.each(MODES)("in %s mode", (mode) => {
  test.for(Object.entries(WRITTEN))("%s", ([, [document, expected]]) => {
    expect(outline(spansOf(document, { mode }))).toBe(tree(expected));
  });

  test("the failure of a call that never started does not close its caller", () => {
    const lines = [started(0, MAIN, 1, S), enter(0, S), failed(2, S, 1, A, { failure_mode: "fallback" })];
    lines.push(started(2, S, 2, B), completed(8, S, 2, B), exit(9, S), completed(9, MAIN, 1, S), end(9));
    const spans = spansOf(written(lines), { mode });
    expect(outline(spans.filter((span) => span.name !== "execute_tool A"))).toBe(
      "invoke_workflow Main @0..9\n  skill S @0..9\n    execute_tool B @2..8",
    );
  });
});

test("an open segment gives the spans that have ended, as they will be in the end", () => {
  const document = traceOf(main(tool("A"), skill("S", tool("B"), tool("C"))));
  const whole = spansOf(document, { mode: "stream" });
  document.events.length = document.events.indexOf(eventOf(document, "call_started", -1)) + 1;
  const early = spansFromJsonLines(project(document, { mode: "stream" }).jsonLines);
  expect(early).toEqual([named(whole, "execute_tool A"), named(whole, "execute_tool B")]);
});

test("the schedule runner's aggregate gives nothing in a journal, and one tree when it is the file named", async () => {
  const copies = ["trigger-runner-1", "trigger-runner-2"].flatMap((runId) =>
    traceOf({ entry: main(tool("A")), trigger: "Nightly" }, { runId }).events.map(
      ({ kind, payload, air_ref, event_id }): Line => [
        50,
        kind.replace(/^run_/, "trigger_runner_run_"),
        { ...payload, origin_run_id: runId, origin_event_id: event_id },
        air_ref,
      ],
    ),
  );
  const run = { run_id: `trigger-runner:${RESUMED.segment_id}`, entry_ref: "trigger:shop/Nightly" };
  const document = written([...copies, end(50)], run);
  document.events[0]!.payload!.execution_kind = "trigger_runner";
  const { events, ...header } = document;
  const journal = writeJournal(join(tempFolder(), "traces.sqlite"), [{ id: RESUMED.segment_id, header, events }]);
  expect(spansOf(document).filter((span) => span.name === "execute_tool A")).toHaveLength(2);
  expect(await runCli(["convert", journal])).toMatchObject({ code: 0, stdout: "" });
});

const contexts = (document: TraceDocument) => document.events.flatMap((event) => event.payload?.trace_context ?? []);

/** Valid by Touba's rules, and senseless. */
const NONSENSE: Record<string, (document: TraceDocument) => void> = {
  "a cycle of parents": (document) => {
    const ids = [...new Set(contexts(document).map((context) => context.span_id))];
    for (const context of contexts(document)) {
      context.parent_span_id = ids[(ids.indexOf(context.span_id) + 1) % ids.length];
    }
  },
  "parents and calls that do not exist": (document) => {
    for (const context of contexts(document)) Object.assign(context, { parent_span_id: "span:0", call_event_id: "0" });
    eventOf(document, "call_completed").payload.call_started_event_id = "nowhere";
  },
  "one span id for everything": (document) => {
    for (const context of contexts(document)) context.span_id = "span:same";
  },
  "a new span id on every event": (document) => {
    for (const [index, context] of contexts(document).entries()) context.span_id = `span:${index}`;
  },
  "a clock that runs backwards": ({ events }) => {
    const times = events.map((event) => event.observed_at);
    for (const event of events) event.observed_at = times.pop();
  },
  "times on some events only": ({ events }) => {
    for (const event of events) if (event.sequence_index % 3 === 0) delete event.observed_at;
  },
  "times that OTLP cannot hold": ({ events }) => {
    events[0]!.observed_at = "1969-12-31T23:59:59.000Z";
    events[9]!.observed_at = "+275760-09-13T00:00:00.000Z";
  },
  "a second run_started": (document) => void (document.events[5]!.kind = "run_started"),
  "closing events alone": (document) => {
    document.events = document.events.filter(({ kind }, i) => i === 0 || !/started|entered|selected|admit/.test(kind));
  },
  "opening events alone": (document) => {
    document.events = document.events.filter(
      ({ kind }) => kind === "run_completed" || !/complet|exit|return/.test(kind),
    );
  },
  "every event twice": (document) => {
    const inner = document.events.slice(1, -1);
    document.events.splice(1, inner.length, ...inner.flatMap((event) => [event, structuredClone(event)]));
  },
  "a branch that is its own parent": ({ events }) => {
    for (const { payload } of events) if (payload?.branch_id) payload.parent_branch_id = payload.branch_id;
  },
  ...Object.fromEntries(
    [null, 7, true, "", "__proto__", [], {}].flatMap((value) => [
      [
        `${JSON.stringify(value)} in every unchecked field`,
        ({ events }: TraceDocument) => {
          for (const fields of events.slice(0, -1).flatMap((event) => [event.payload ?? {}, event.air_ref ?? {}])) {
            for (const key in fields) if (!/^(trace_context|call_started_event_id)$/.test(key)) fields[key] = value;
          }
        },
      ],
      [
        `${JSON.stringify(value)} for every payload, air_ref and message`,
        ({ events }: TraceDocument) => {
          for (const event of events.slice(0, -1))
            Object.assign(event, { payload: value, air_ref: value, message: value });
        },
      ],
    ]),
  ),
};

describe.each(["D", "B"] as const)("nonsense in generation %s still gives one tree", (generation) => {
  const program = main(using("Helper", skill("S", tool("A"))), parallel(skill("T", parallel(tool("B"))), tool("C")));

  test.for(Object.entries(NONSENSE))("%s", ([, mangle]) => {
    const document = traceOf(program, { generation });
    mangle(document);
    renumber(document);
    for (const mode of MODES) {
      const root = spansOf(document, { mode, level: "full" }).find((span) => !span.parentSpanId)!;
      expect([root.name, root.status.code]).toEqual(["invoke_workflow Main", "UNSET"]);
    }
  });
});

test("a clock that steps back changes times only", () => {
  const document = traceOf(main(skill("S", tool("A", 10)), tool("B", 5)));
  const expected = outline(spansOf(document), false);
  eventOf(document, "call_completed").observed_at = "2025-06-02T08:00:00.000Z";
  expect(outline(spansOf(document), false)).toBe(expected);
});

test("deep nesting gives one tree, and past the limit a refusal instead of a crash", () => {
  const nested = (calls: number) =>
    written([...Array.from({ length: calls }, (_, depth) => started(depth, depth ? S : MAIN, 1, S)), end(calls)]);
  expect(spansOf(nested(1500))).toHaveLength(1501);
  expect(project(nested(12_000)).refusal?.code).toMatch(/Limit/);
});
