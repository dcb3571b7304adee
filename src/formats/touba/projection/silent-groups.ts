// After a resume, a nested parallel group logs no event of its own, so no branch is seen to start, end or fail. The ends
// of such a silent group are inferred from the events inside its branches.
import type { Frame, Lane, Moment } from "./frame.js";

/** A tool or a request that has not come back. Its last event does not show when it stopped. */
const isInFlight = ({ top }: Lane): boolean =>
  top.request !== undefined ||
  (top.type === "tool" && !top.succeeded && top.error === undefined && !top.awaitsApproval);

/** Ends each branch at its last event, and blames the one that failed. Returns when the last ended, if all have. */
export function settleSilentGroup(group: Frame): Moment | undefined {
  let last: Moment | undefined;
  let isOver = true;
  for (const branch of group.branches?.values() ?? []) {
    const { base, top } = branch;
    if (branch.hasFailed) group.culprit ??= branch;
    if (top.isSilent) settleSilentGroup(top);
    if (isInFlight(branch) || !branch.last) {
      isOver = false;
      continue;
    }
    base.succeeded = top.succeeded && top.parent === base;
    for (let frame = top; frame.lane === branch; frame = frame.parent!) frame.stoppedAt ??= branch.last;
    if (!last || branch.last.position > last.position) last = branch.last;
  }
  return isOver ? last : undefined;
}

/** The group and every frame inside it, each after its parent. */
export function framesIn(group: Frame): Frame[] {
  const frames = [group];
  for (const { branches } of frames) {
    for (const branch of branches?.values() ?? []) {
      const stack: Frame[] = [];
      for (let frame = branch.top; frame.lane === branch; frame = frame.parent!) stack.push(frame);
      frames.push(...stack.toReversed(), ...(branch.finishedGroups ?? []));
    }
  }
  return frames;
}
