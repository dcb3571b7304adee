import { approve } from "./approvals.js";
import { cancel } from "./outcomes.js";
import type { Tool } from "./program.js";
import { halted, nextNode, scopeOf, Unwind, type Frame, type Recorder, type Work } from "./recorder.js";
import { PRIVATE, type Fields } from "./segment.js";

export function* runTool(run: Recorder, frame: Frame, tool: Tool): Work {
  let approved: Fields | undefined;
  const emit = (kind: string, fields: Fields) => run.emit(frame, kind, { tool_ref: frame.ref, ...fields, ...approved });
  const status = (fields: Fields) => run.since("D") && emit("tool_execution_status", fields);
  const parties = { caller_ref: frame.caller!.ref, ...(frame.agent && { agent_ref: frame.agent.ref }) };
  const memory = tool.memory && { ...parties, memory_ref: run.ref({ type: "memory", name: tool.memory }) };

  if (tool.approval) {
    run.emit(frame, "scope_entered", undefined, scopeOf(frame));
    Object.assign(frame.span, { type: "approval", name: `approval for ${tool.name}` });
    yield* approve(run, frame, tool.approval, `approval:${frame.ref}`, nextNode(frame));
    Object.assign(frame.span, { type: "tool", name: `execute_tool ${tool.name}` });
    if (run.since("D")) {
      approved = { approval_request_id: `human:${run.random.uuid()}` };
      emit("tool_approval_authorized", { request_id: approved.approval_request_id });
    }
  }
  if (!tool.unbound) {
    emit("tool_binding_authorized", {
      ...parties,
      handler_kind: "process",
      timeout_ms: 30_000,
      granted_capabilities: ["network"],
      resource_bindings: [{ resource_ref: "resource:crm", kind: "http", provider: PRIVATE }],
    });
  }
  if (tool.secret) emit("secret_handle_authorized", { ...parties, secret_handle: tool.secret });
  if (memory) emit("memory_access_authorized", { ...memory, access: "read" });
  status({ phase: "admission", status: "accepted" });
  status({ phase: "dispatch", status: "started" });
  yield run.now + tool.ms;

  // Only one branch of a group is ever at fault, so that the expected tree has one right answer.
  if (!halted(frame.branch?.group)) {
    if (tool.cancel && !frame.branch?.group.silent) throw cancel(run, frame);
    if (tool.error) {
      status({ phase: "dispatch", status: "refused", runtime_error_code: tool.error, effect_status: "unknown" });
      const limit = tool.timeoutMs && { provider_timeout_ms: tool.timeoutMs };
      throw new Unwind("failure", tool.error, { tool_ref: frame.ref, handler_error_code: PRIVATE, ...limit });
    }
  }
  if (memory) emit("memory_provenance_observed", { ...memory, source_ref: PRIVATE, writer_ref: PRIVATE });
  status({ phase: "post_validation", status: "accepted", result_origin: "handler" });
  if (tool.approval) run.emit(frame, "scope_exited", { status: "success" }, nextNode(frame));
}
