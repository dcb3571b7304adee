import { isFailure, reportFailure } from "./outcomes.js";
import type { Step, Target } from "./program.js";
import { halted, Unwind, type Frame, type Group, type Invoke, type Recorder, type Work } from "./recorder.js";
import type { Fields } from "./segment.js";

export function* runParallel(
  run: Recorder,
  frame: Frame,
  step: Step & { do: "parallel" },
  node: Fields,
  invoke: Invoke,
): Work {
  const outer = frame.branch;
  const groupId = outer
    ? `${outer.ids.branch_id}/group-${++outer.nestedGroups}`
    : `${run.runId}/parallel-${++run.groups}`;
  const group: Group = { outer: outer?.group };
  const span = run.openSpan(frame.span, "parallel", "parallel");
  const count = step.branches.length;
  const limit = step.maxConcurrency ?? count;
  // In a nested group, `run.emit` replaces these ids with those of the enclosing branch, as Touba does.
  const emit = (kind: string, fields: Fields) => run.emit(frame, kind, { group_id: groupId, ...fields }, node);

  function* runBranch(target: Target, index: number): Work {
    const ids = { group_id: groupId, branch_id: `${groupId}/${index}`, parent_branch_id: outer?.ids.branch_id ?? null };
    const under = run.openSpan(span, "branch", "parallel branch");
    emit("parallel_branch_started", { ...ids, index });
    try {
      const callee = run.openFrame(target, { caller: frame, under, branch: { ids, group, nestedGroups: 0 } });
      yield* invoke(run, callee, target);
      emit("parallel_branch_completed", { ...ids, index });
    } catch (thrown) {
      if (!(thrown instanceof Unwind)) throw thrown;
      group.fault ??= { unwind: thrown, branchId: ids.branch_id };
      if (isFailure(thrown)) under.error = thrown.reason;
      emit("parallel_branch_suspended", { ...ids, index });
    }
    under.end = run.now;
  }

  emit("parallel_group_admitted", { count, max_concurrency: limit });
  const running: { work: Work; wakeAt: number }[] = [];
  let started = 0;
  for (;;) {
    let next: (typeof running)[number] | undefined;
    if (started < count && running.length < limit && !halted(group)) {
      next = { work: runBranch(step.branches[started]!, started++), wakeAt: run.now };
    } else {
      next = running.sort((a, b) => a.wakeAt - b.wakeAt).shift();
      if (!next) break;
      yield next.wakeAt;
    }
    const { done, value } = next.work.next();
    if (!done) running.push({ work: next.work, wakeAt: value });
  }
  span.end = run.now;

  if (!group.fault) {
    if (started < count) throw new Unwind("stopped", "sibling_failed");
    emit("parallel_join_completed", { count });
    return;
  }
  const { unwind, branchId } = group.fault;
  const code = { failure: unwind.reason, stopped: "RuntimeStopped", cancelled: "RuntimeCancelled" }[unwind.status];
  if (!outer) emit("parallel_join_failed", { branch_id: branchId, runtime_error_code: code });
  if (isFailure(unwind)) {
    span.error = code;
    reportFailure(run, frame, unwind, { failure_mode: "unhandled_family" }, node);
  }
  throw unwind;
}
