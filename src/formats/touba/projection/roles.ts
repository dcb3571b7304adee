/** What an event does to the tree of frames. A kind that is not listed belongs to whichever frame is at work. */
type Role =
  | "callStarted"
  | "callCompleted"
  | "failure"
  | "scopeEntered"
  | "scopeExited"
  | "graph"
  | "agent"
  | "capabilitySelected"
  | "capabilityReturned"
  | "provider"
  | "tool"
  | "approval"
  | "decision"
  | "groupStarted"
  | "branchStarted"
  | "branchEnded"
  | "joinCompleted"
  | "joinFailed"
  | "triggerAccepted"
  | "innerRunStarted"
  | "innerRunEnded"
  | "run";

const KINDS: Record<Role, string> = {
  callStarted: "call_started",
  callCompleted: "call_completed",
  failure: "failure_detected",
  scopeEntered: "scope_entered",
  scopeExited: "scope_exited",
  graph: "binding_created branch_evaluated loop_evaluated fallback_selected",
  agent: `agent_interface_entered agent_interface_result_returned agent_interface_refused agent_capabilities_listed
    agent_capability_descriptions_diagnosed agent_decision_recorded agent_capability_refused agent_direct_answer_returned
    agent_human_review_requested agent_step_limit_exceeded agent_decision_catalog_requested`,
  capabilitySelected: "agent_capability_selected",
  capabilityReturned: "agent_capability_result_returned",
  provider: `agent_decision_requested agent_decision_provider_call_attempted agent_decision_provider_model_resolved
    provider_cost_recorded agent_decision_provider_returned agent_decision_provider_retry_scheduled`,
  tool: `tool_binding_authorized tool_approval_authorized tool_execution_status package_tool_admitted
    secret_handle_authorized secret_handle_refused memory_access_authorized memory_access_refused
    memory_provenance_observed memory_integrity_observed memory_metadata_refused memory_integrity_refused`,
  approval: `human_approval_requested human_approval_paused human_approval_resumed human_approval_rejected
    human_approval_expired human_approval_cancelled`,
  decision: "human_approval_decided",
  groupStarted: "parallel_group_admitted parallel_group_resumed",
  branchStarted: "parallel_branch_started",
  branchEnded: "parallel_branch_completed parallel_branch_suspended",
  joinCompleted: "parallel_join_completed",
  joinFailed: "parallel_join_failed",
  triggerAccepted: "trigger_event_accepted",
  innerRunStarted: "trigger_execution_started trigger_runner_run_started",
  innerRunEnded: "trigger_execution_completed trigger_execution_failed trigger_runner_run_completed",
  run: "run_cancelled human_approval_checkpoint_loaded",
};

const BY_KIND = Object.entries(KINDS).flatMap(([role, kinds]) =>
  kinds.split(/\s+/).map((kind) => [kind, role as Role]),
);

/** Made through an object, since V8 interns an object's keys and then compares them by pointer. */
export const ROLES: ReadonlyMap<string, Role> = new Map(Object.entries(Object.fromEntries(BY_KIND)));
