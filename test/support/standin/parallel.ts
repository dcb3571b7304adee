import { isFailure, reportFailure } from "./outcomes.js";
import type { Step, Target } from "./program.js";
import {
  halted,
  Unwind,
  type Branch,
  type Frame,
  type Group,
  type Invoke,
  type Recorder,
  type Work,
} from "./recorder.js";
import type { Fields } from "./segment.js";
import { pauseRun, suspend } from "./suspension.js";

interface Running {
  work: Work;
  wakeAt: number;
  branch: Branch;
  index: number;
}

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
  let span = run.openSpan(frame.span, "parallel", "parallel");
  const count = step.branches.length;
  const limit = step.maxConcurrency ?? count;
  // In a nested group, `run.emit` replaces these ids with those of the enclosing branch, as Touba does.
  const emit = (kind: string, fields: Fields) =>
    group.silent || run.emit(frame, kind, { group_id: groupId, ...fields }, node);

  function* runBranch(target: Target, branch: Branch, index: number): Work {
    const { ids } = branch;
    emit("parallel_branch_started", { ...ids, index });
    try {
      yield* invoke(run, run.openFrame(target, { caller: frame, under: branch.span, branch }), target);
      emit("parallel_branch_completed", { ...ids, index });
    } catch (thrown) {
      if (!(thrown instanceof Unwind)) throw thrown;
      for (let at: Group | undefined = group; at; at = at.outer)
        at.fault ??= { unwind: thrown, branchId: ids.branch_id };
      if (isFailure(thrown)) branch.span.error = thrown.reason;
      emit("parallel_branch_suspended", { ...ids, index });
    }
    branch.span.end = run.now;
  }

  function start(index: number): Running {
    const ids = { group_id: groupId, branch_id: `${groupId}/${index}`, parent_branch_id: outer?.ids.branch_id ?? null };
    const branch = { ids, group, nestedGroups: 0, span: run.openSpan(span, "branch", "parallel branch") };
    return { work: runBranch(step.branches[index]!, branch, index), wakeAt: run.now, branch, index };
  }

  function resume(): void {
    span = run.openSpan(frame.span, "parallel", "parallel");
    group.silent = outer !== undefined;
    emit("parallel_group_resumed", { count, max_concurrency: limit });
    for (const { work, branch, index } of waiting.splice(0)) {
      branch.span = run.openSpan(span, "branch", "parallel branch");
      emit("parallel_branch_started", { ...branch.ids, index });
      branch.replay!();
      running.push({ work, branch, index, wakeAt: run.now });
    }
  }

  emit("parallel_group_admitted", { count, max_concurrency: limit });
  const [running, waiting]: [Running[], Running[]] = [[], []];
  let started = 0;
  for (;;) {
    let next: Running | undefined;
    if (started < count && running.length < limit && !halted(group)) next = start(started++);
    else if ((next = running.sort((a, b) => a.wakeAt - b.wakeAt).shift())) yield next.wakeAt;
    else if (!waiting.length || halted(group)) break;
    else {
      span.end = run.now;
      if (outer) yield* suspend(run, frame, resume);
      else {
        pauseRun(run, frame);
        resume();
      }
      continue;
    }
    const { done, value } = next.work.next();
    if (done) continue;
    (value === Infinity ? waiting : running).push({ ...next, wakeAt: value });
    if (value !== Infinity) continue;
    emit("parallel_branch_suspended", { ...next.branch.ids, index: next.index });
    next.branch.span.end = run.now;
  }
  span.end = run.now;
  if (!outer) run.pending.length = 0;

  if (!group.fault) {
    if (started < count || waiting.length) throw new Unwind("stopped", "sibling_failed");
    emit("parallel_join_completed", { count });
    return;
  }
  const { unwind, branchId } = group.fault;
  const code = { failure: unwind.reason, stopped: "RuntimeStopped", cancelled: "RuntimeCancelled" }[unwind.status];
  unwind.leftNestedGroup = outer !== undefined;
  if (!outer) emit("parallel_join_failed", { branch_id: branchId, runtime_error_code: code });
  if (isFailure(unwind)) {
    span.error = code;
    if (!outer) reportFailure(run, frame, unwind, { failure_mode: "unhandled_family" }, node);
  }
  throw unwind;
}
