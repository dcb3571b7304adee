import { runAgent } from "./agents.js";
import { approve } from "./approvals.js";
import { isFailure, reportFailure } from "./outcomes.js";
import { runParallel } from "./parallel.js";
import type { Step, Target } from "./program.js";
import { checkSiblings, nextNode, scopeOf, TOOL_BUDGET, Unwind } from "./recorder.js";
import type { Frame, Recorder, Work } from "./recorder.js";
import { PRIVATE, type Fields } from "./segment.js";
import { runTool } from "./tools.js";

export function* invoke(run: Recorder, frame: Frame, target: Target): Work {
  try {
    if (target.type === "tool") yield* runTool(run, frame, target);
    else if (target.type === "agent") yield* runAgent(run, frame, target, invoke);
    else {
      if (!isQuiet(run, frame)) run.emit(frame, "scope_entered", undefined, scopeOf(frame));
      for (const step of target.steps) yield* runStep(run, frame, step);
      if (!isQuiet(run, frame)) run.emit(frame, "scope_exited", { status: "success" }, nextNode(frame));
    }
  } catch (thrown) {
    if (isFailure(thrown)) frame.span.error = thrown.reason;
    if (isFailure(thrown) && frame.span !== run.root) thrown.cause ??= { type: target.type, ref: frame.ref };
    throw thrown;
  } finally {
    frame.span.end = run.now;
  }
}

const isReported = (frame: Frame, thrown: unknown): thrown is Unwind =>
  isFailure(thrown) && !(thrown.leftNestedGroup && frame.branch);

function isQuiet(run: Recorder, frame: Frame): boolean {
  return run.program.quietFunctions === true && frame.span.type === "function";
}

/** A restored caller enters its scope again when it has more to do. */
function wake(run: Recorder, frame: Frame): void {
  if (frame.asleep) run.emit(frame, "scope_entered", undefined, scopeOf(frame));
  frame.asleep = false;
}

function* runStep(run: Recorder, frame: Frame, step: Step): Work {
  checkSiblings(frame);
  wake(run, frame);
  const node = nextNode(frame);
  const emit = (kind: string, fields: Fields) => isQuiet(run, frame) || run.emit(frame, kind, fields, node);
  const stop = (reason: string) => {
    emit("scope_exited", { status: "stopped" });
    return new Unwind("stopped", reason);
  };
  switch (step.do) {
    case "call":
      try {
        yield* callTarget(run, frame, step.target, node, step.fallback ? "fallback" : "unhandled_family");
      } catch (thrown) {
        if (!step.fallback || !isReported(frame, thrown)) throw thrown;
        const next = nextNode(frame);
        const path = { failure_path_ref: `failure:${frame.graphRef}:${frame.nodes}`, target_node_id: next.node_id };
        run.emit(frame, "fallback_selected", path, scopeOf(frame));
        wake(run, frame);
        yield* callTarget(run, frame, step.fallback, next);
      }
      return;
    case "parallel":
      return yield* runParallel(run, frame, step, node, invoke);
    case "loop":
      for (let iteration = 0, firstNode = frame.nodes; ; iteration++) {
        const again = iteration < (step.times ?? 0) || run.events.length < (step.untilEvents ?? 0);
        wake(run, frame);
        emit("loop_evaluated", { condition_ref: "more", condition_result: again, iteration_index: iteration });
        if (!again) return;
        frame.nodes = firstNode;
        for (const inner of step.steps) yield* runStep(run, frame, inner);
      }
    case "approve":
      return yield* approve(run, frame, step, `approval:${frame.ref}:${frame.nodes}`, node);
    case "ask": {
      const question = { caller_ref: frame.ref, interaction_ref: `interaction:${frame.ref}:${frame.nodes}` };
      emit("user_interaction_requested", { ...question, prompt_ref: PRIVATE });
      emit("user_interaction_paused", { ...question, prompt_ref: PRIVATE });
      if (step.unanswered) throw stop("user_input_pending");
      emit("user_interaction_answered", { ...question, result_binding: "reply" });
      return;
    }
    case "bind":
      emit("binding_created", { caller_ref: frame.ref, binding: "draft", value_ref: `literal:string:${PRIVATE}` });
      return;
    case "test":
      emit("branch_evaluated", { condition_ref: "ready", condition_result: true, selected_edge_role: "then" });
      return;
    case "stop":
      throw stop("explicit_stop");
    case "exceedBudget": {
      const budget = { budget_kind: "max_steps", limit_value: 40, consumed_value: 40 };
      emit("budget_limit_exceeded", { ...budget, attempted_value: 41 });
      throw new Unwind("failure", "StepBudgetExceeded", { budget_kind: "max_steps" });
    }
  }
}

/** A fallback has no `failureMode`: its failure is not reported at its own node. */
function* callTarget(run: Recorder, frame: Frame, target: Target, node: Fields, failureMode?: string): Work {
  const parties = { caller_ref: frame.ref, target_ref: run.ref(target), ...run.compensation };
  if (target.type === "tool" && run.program.budgeted) {
    run.emit(frame, "budget_consumed", { ...TOOL_BUDGET, consumed_value: ++run.toolCalls }, node);
  }
  const opening = { ...parties, agent_ref: frame.agent?.ref ?? null, argument_count: 1 };
  const callEventId = run.emit(frame, "call_started", opening, node);
  if (target.type === "agent") {
    run.emit(frame, "agent_invocation_authorized", { agent_ref: parties.target_ref, caller_ref: frame.ref }, node);
  }
  const callee = run.openFrame(target, { caller: frame, callEventId });
  const segment = run.segments.length;
  try {
    yield* invoke(run, callee, target);
  } catch (thrown) {
    if (failureMode && isReported(frame, thrown)) {
      callee.span.hidden = false;
      reportFailure(run, frame, thrown, { failure_mode: failureMode, ...parties }, node);
    }
    throw thrown;
  }
  callee.span.hidden = false;
  const closing: Fields = { ...parties, result_binding: "result" };
  if (segment !== run.segments.length) closing.resumed_from_checkpoint = true;
  else if (run.since("C")) closing.call_started_event_id = callEventId;
  run.emit(frame, "call_completed", closing, node);
}
