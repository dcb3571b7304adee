// How runs end, and the runs inside a segment: a trigger's target, and each run that an aggregate segment repeats.
import { stringOrNone } from "../../../json.js";
import type { CheckedEvent } from "../rules/event-rules.js";
import { type Frame, typeOfRef } from "./frame.js";
import type { Ending } from "./frame-spans.js";
import type { FrameTree } from "./frame-tree.js";
import { findInLane } from "./owners.js";
import { startTimer } from "./timeouts.js";

/** How a run's outcome ends the run's own span, and those still open inside it. */
export function endingsOf(status: unknown, reason: unknown): [own: Ending, inner: Ending] {
  const failed = status === "failure";
  const endedBy = failed || status === "success" ? undefined : status === "cancelled" ? "cancellation" : "stop";
  return [
    { error: failed || status === "cancelled" ? (reason ?? null) : undefined, endedBy: undefined },
    { error: failed ? (reason ?? null) : undefined, endedBy },
  ];
}

export function startInnerRun(tree: FrameTree, { kind, payload }: CheckedEvent, timeout: unknown, now: number): void {
  if (kind === "trigger_execution_started") {
    const ref = stringOrNone(payload.target_ref);
    startTimer(tree.open(tree.main, typeOfRef(ref ?? "") ?? "call", ref), timeout, now);
  } else tree.open(tree.main, "strategy", stringOrNone(payload.entry_ref)).repeatsRun = true;
}

/** The repeated run that is open, or else the root. */
export const innerRunOf = ({ main, root }: FrameTree): Frame =>
  findInLane(main.top, (frame) => frame.repeatsRun) ?? root;

/** Ends `run` if it is a repeated one that has completed, and otherwise the trigger's target beneath it. */
export function endInnerRun(tree: FrameTree, run: Frame, { kind, payload }: CheckedEvent, resumed: boolean): void {
  const [own, inner] =
    kind === "trigger_execution_failed"
      ? endingsOf("failure", payload.runtime_error_code)
      : endingsOf(payload.status, payload.reason);
  if (kind === "trigger_runner_run_completed") return run === tree.root ? undefined : tree.close(run, own, inner);
  const target = findInLane(tree.main.top, (frame) => frame.parent === run);
  const ref = stringOrNone(payload.target_ref);
  const type = typeOfRef(ref ?? "");
  // After a resume, a target that a failure only passes through writes no event of its own.
  if (target?.implied && target.ref !== ref && type && resumed) tree.close(tree.wrap(target, type, ref!), inner);
  else if (target && !target.implied) tree.close(target, inner);
  else tree.unwindTo(run, inner);
}
