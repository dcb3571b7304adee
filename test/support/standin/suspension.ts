// A pause inside a parallel group: each waiting branch is suspended, and replays its past silently on the resume.
import type { Frame, Recorder, Work } from "./recorder.js";

/** Stops a branch at this frame until the resume. `then` restores what the frame had open, a nested group. */
export function* suspend(run: Recorder, frame: Frame, then?: () => void): Work {
  for (let at = frame; at.branch === frame.branch; at = at.caller!) at.span.end = run.now;
  frame.branch!.replay = () => {
    run.replay(frame);
    then?.();
  };
  yield Infinity;
}

/** Ends the segment, and opens the next with every waiting approval decided. No checkpoint is logged at the pause. */
export function pauseRun(run: Recorder, frame: Frame): void {
  const pending = run.pending.splice(0);
  if (run.program.trigger && !run.resumed) {
    const refs = { trigger_ref: run.entryRef, target_ref: run.ref(run.program.entry) };
    run.emit(undefined, "trigger_execution_completed", { ...refs, status: "stopped" });
  }
  run.closeSegment("stopped", "human_approval_pending");
  run.now += pending[0]!.ms;
  run.openSegment();
  run.restore(frame);
  run.emit(undefined, "human_approval_checkpoint_loaded", {
    kind: "parallel_group",
    approval_ref: pending[0]!.ref,
    checkpoint_run_id: run.runId,
    trace_prefix_digest: `sha256:${run.random.hex(64)}`,
  });
  for (const { ref } of pending) {
    run.emit(undefined, "human_approval_decided", { approval_ref: ref, decision: "approved" });
    run.emit(undefined, "human_approval_resumed", { approval_ref: ref });
  }
}
