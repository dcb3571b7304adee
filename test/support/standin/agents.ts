import { review } from "./approvals.js";
import { cancel, explanation } from "./outcomes.js";
import type { Agent, Round } from "./program.js";
import { checkSiblings, halted, Unwind, type Frame, type Invoke, type Recorder, type Work } from "./recorder.js";
import { PRIVATE, type Fields } from "./segment.js";

export function* runAgent(run: Recorder, frame: Frame, agent: Agent, invoke: Invoke): Work {
  const emit = (kind: string, fields: Fields) => run.emit(frame, kind, { agent_ref: frame.ref, ...fields });
  const signature = { caller_ref: frame.caller!.ref, output_type: "type:Text" };
  const refs = [...new Set(agent.turns.flatMap((turn) => (turn.use ? [run.ref(turn.use)] : [])))];
  const description = PRIVATE.padEnd(run.program.paddingBytes ?? 0, " and so on");
  if (!agent.unsigned) emit("agent_interface_entered", { ...signature, input_count: 1 });
  emit("agent_capabilities_listed", {
    capability_refs: refs,
    capabilities: refs.map((ref, i) => ({ target_ref: ref, description: i === 0 ? description : PRIVATE })),
  });

  for (const [index, turn] of agent.turns.entries()) {
    checkSiblings(frame);
    const step = turn.round && { step_index: index };
    const selected = turn.use && { selected_ref: run.ref(turn.use) };
    const why = { decision_source: turn.round ? "decision_provider" : "host_decision", ...explanation(run) };
    const decision = { ...(selected ?? { action: turn.review ? "request_human_review" : "answer_directly" }), ...why };
    if (turn.round) yield* request(run, frame, agent, turn.round, index, decision);
    emit("agent_decision_recorded", { ...decision, ...step });
    if (turn.review) {
      review(run, frame, turn.review, index);
    } else if (turn.use) {
      emit("agent_capability_selected", { ...selected, ...step, ...why });
      if (turn.use.type === "agent") {
        emit("agent_invocation_authorized", { agent_ref: selected!.selected_ref, caller_ref: frame.ref });
      }
      const callee = run.openFrame(turn.use, { caller: frame });
      yield* invoke(run, callee, turn.use);
      if (!turn.round) break;
      callee.span.hidden = false;
      emit("agent_capability_result_returned", { ...selected, ...step, result_available: true });
    } else {
      emit("agent_direct_answer_returned", { ...step, ...why });
      break;
    }
  }
  if (!agent.unsigned && !frame.asleep) emit("agent_interface_result_returned", signature);
}

function* request(run: Recorder, frame: Frame, agent: Agent, round: Round, step: number, decision: Fields): Work {
  const emit = (kind: string, fields: Fields) => run.emit(frame, kind, { agent_ref: frame.ref, ...fields });
  const { model } = agent;
  const metadata = model && {
    provider_metadata: { provider_name: model.provider, model_id: model.id, prompt_template_id: PRIVATE },
  };
  // Older hosts declare the model. The adapters of generation D name it for each attempt.
  const common = { mode: "summary", ...(!run.since("D") && metadata) };
  const within = { invocation_id: frame.agent!.invocationId, step_index: step };
  const currency = model?.currency ?? "USD";
  const cost = (attemptId: string, micros?: number) =>
    emit("provider_cost_recorded", {
      ...within,
      attempt_id: attemptId,
      status: micros === undefined ? "pending" : "reported",
      reserved_micros: "250000",
      cost_micros: micros?.toString() ?? null,
      currency,
    });

  emit("agent_capability_descriptions_diagnosed", { capability_count: agent.turns.length, provider_mode: "summary" });
  const span = run.openSpan(frame.span, "chat", model ? `chat ${model.id}` : "chat");
  const attributes: Fields = { "touba.provider.attempts": round.attemptsMs.length, "gen_ai.request.model": model?.id };
  span.attributes = attributes;
  emit("agent_decision_requested", { ...common, step_index: step, request_digest: run.random.hex(64) });
  if (round.overBudget && !halted(frame.branch?.group)) {
    emit("budget_limit_exceeded", { budget_kind: "max_provider_calls", limit_value: 0, consumed_value: 0 });
    const unwind = new Unwind("failure", "AgentDecisionProviderBudgetExceeded");
    Object.assign(span, { type: "unsent", name: "unsent request", error: unwind.reason, end: run.now });
    throw Object.assign(unwind, { cause: { type: "unsent", ref: frame.ref } });
  }
  let attemptId = "";
  for (const [attempt, ms] of round.attemptsMs.entries()) {
    if (attempt > 0) {
      const retry = { provider_attempt: attempt - 1, next_provider_attempt: attempt };
      emit("agent_decision_provider_retry_scheduled", { ...common, ...retry, reason: "AgentDecisionProviderTimeout" });
    }
    emit("agent_decision_provider_call_attempted", {
      ...common,
      provider_attempt: attempt,
      ...(agent.timeoutMs && { timeout_ms: agent.timeoutMs }),
    });
    if (metadata && run.since("D")) emit("agent_decision_provider_model_resolved", { ...within, ...metadata });
    if (round.costMicros !== undefined) cost((attemptId = run.random.uuid()));
    yield run.now + ms;
  }
  span.end = run.now;

  // A request that fails writes nothing, so in a silent group nothing would show when it ended.
  if (!halted(frame.branch?.group) && !frame.branch?.group.silent) {
    if (round.cancel) throw cancel(run, frame);
    if (round.error) {
      span.error = round.error;
      const answer = round.httpStatus && { provider_http_status: round.httpStatus, provider_finish_reason: "error" };
      const unwind = new Unwind("failure", round.error, { provider_attempt: round.attemptsMs.length - 1, ...answer });
      unwind.onReport = () => (attributes["http.response.status_code"] = round.httpStatus);
      throw Object.assign(unwind, { cause: { type: "chat", ref: frame.ref } });
    }
  }
  if (round.costMicros !== undefined) {
    cost(attemptId, round.costMicros);
    const total = `touba.total_cost.micros.${currency}`;
    run.totals[total] = (run.totals[total] ?? 0) + round.costMicros;
    Object.assign(attributes, { "touba.cost.micros": round.costMicros, "touba.cost.currency": currency });
  }
  emit("agent_decision_provider_returned", { ...common, provider_attempt: round.attemptsMs.length - 1, ...decision });
}
