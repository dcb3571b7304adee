import { explanation } from "./outcomes.js";
import type { Approval } from "./program.js";
import { suspend } from "./suspension.js";
import { halted, scopeOf, Unwind, type Frame, type Recorder, type Work } from "./recorder.js";
import { PRIVATE, type Fields } from "./segment.js";

/** An approval statement, or the generated graph of a tool that needs one. */
export function* approve(run: Recorder, frame: Frame, approval: Approval, approvalRef: string, node: Fields): Work {
  if (pausesGroup(frame, approval)) return yield* waitInBranch(run, frame, approval, approvalRef, node);
  const request = () => {
    const fields = { approval_ref: approvalRef, caller_ref: frame.ref, context_refs: [`literal:string:${PRIVATE}`] };
    run.emit(frame, "human_approval_requested", { ...fields }, node);
    run.emit(frame, "human_approval_paused", fields, node);
  };
  request();
  if (pause(run, frame, approval, approvalRef, node)) {
    run.emit(frame, "scope_entered", undefined, scopeOf(frame));
    frame.asleep = false;
    request();
  }
  decide(run, frame, approval, { approval_ref: approvalRef }, node);
}

const pausesGroup = ({ branch }: Frame, { groupPauseMs }: Approval) =>
  branch !== undefined && groupPauseMs !== undefined && !halted(branch.group);

function* waitInBranch(run: Recorder, frame: Frame, approval: Approval, approvalRef: string, node: Fields): Work {
  const ref = `${approvalRef}:parallel:${frame.branch!.ids.branch_id}:${run.segments.length + 1}`;
  run.emit(frame, "human_approval_requested", { approval_ref: ref }, node);
  run.emit(frame, "human_approval_paused", { approval_ref: ref }, node);
  run.pending.push({ ref, ms: approval.groupPauseMs! });
  yield* suspend(run, frame);
}

export function review(run: Recorder, frame: Frame, approval: Approval, step: number): void {
  const subject = { agent_ref: frame.ref, approval_ref: `approval:${frame.ref}:step-${step}:human-review` };
  for (const kind of ["agent_human_review_requested", "human_approval_requested", "human_approval_paused"]) {
    run.emit(frame, kind, { ...subject, step_index: step, ...explanation(run) });
  }
  pause(run, frame, approval, subject.approval_ref);
  decide(run, frame, approval, { ...subject, step_index: step });
}

/** An agent's review has no `node`, and no scope to leave. */
function pause(run: Recorder, frame: Frame, approval: Approval, approvalRef: string, node?: Fields): boolean {
  if (approval.pauseMs === undefined || frame.branch) return false;
  let depth = 0;
  for (let caller = frame.caller; caller; caller = caller.caller) depth++;
  const checkpoint = {
    approval_ref: approvalRef,
    ...(node ? { graph_ref: frame.graphRef, node_id: node.node_id } : { agent_ref: frame.ref }),
    call_stack_depth: depth,
    trace_prefix_digest: `sha256:${run.random.hex(64)}`,
  };
  run.emit(frame, "human_approval_checkpoint_created", { ...checkpoint }, node);
  if (node) run.emit(frame, "scope_exited", { status: "stopped" }, node);
  if (run.program.trigger && !run.resumed) {
    const refs = { trigger_ref: run.entryRef, target_ref: run.ref(run.program.entry) };
    run.emit(undefined, "trigger_execution_completed", { ...refs, status: "stopped" });
  }
  run.closeSegment("stopped", "human_approval_pending");
  run.now += approval.pauseMs;
  run.openSegment();
  run.restore(frame);
  run.emit(undefined, "human_approval_checkpoint_loaded", { ...checkpoint, checkpoint_run_id: run.runId });
  return true;
}

function decide(run: Recorder, frame: Frame, approval: Approval, subject: Fields, node?: Fields): void {
  const decided = { ...subject, decision: approval.rejected ? "rejected" : "approved" };
  const signer = run.since("D") && { signer_ref: PRIVATE, attested_roles: [PRIVATE] };
  run.emit(frame, "human_approval_decided", { ...decided, ...signer }, node);
  run.emit(frame, approval.rejected ? "human_approval_rejected" : "human_approval_resumed", decided, node);
  if (!approval.rejected) return;
  if (node) run.emit(frame, "scope_exited", { status: "stopped" }, node);
  throw new Unwind("stopped", "human_approval_rejected");
}
