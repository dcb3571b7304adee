// Parallel groups. A nested group's own events carry the ids of the branch around it; only `index` is the inner one's.
import { type JsonObject, stringOrNone } from "../../../json.js";
import type { Frame, Lane, Moment } from "./frame.js";
import type { FrameSpans } from "./frame-spans.js";
import type { FrameTree } from "./frame-tree.js";
import { activeFrame, findInLane } from "./owners.js";

/** A nested branch's id is that of the branch around it, then its group and its index. */
const NESTED_PART = /\/group-\d+\/\d+$/;
/** How many enclosing branches, which no event has shown, may be inferred from one id. */
const MAX_UNSEEN_NESTING = 32;

const enclosingIdOf = (id: string): string | undefined =>
  NESTED_PART.test(id) ? id.replace(NESTED_PART, "") : undefined;

export class Branches {
  readonly #tree: FrameTree;
  readonly #spans: FrameSpans;
  readonly #now: Moment;

  constructor(tree: FrameTree, spans: FrameSpans, now: Moment) {
    this.#now = now;
    this.#tree = tree;
    this.#spans = spans;
  }

  laneOf(payload: JsonObject): Lane {
    const id = payload.branch_id;
    if (typeof id !== "string") return this.#tree.main;
    const lane = this.#tree.lanes.get(id) ?? this.#identifyBranch(id, payload.parent_branch_id, payload.index);
    for (let silent = lane; silent.base.parent?.isSilent; silent = silent.base.parent.lane)
      silent.last = { ...this.#now };
    return lane;
  }

  /** Returns the branch that starts. */
  start(payload: JsonObject): Frame {
    const id = stringOrNone(payload.branch_id);
    const isNamed = id !== undefined && !this.#tree.lanes.has(id);
    const { base } = isNamed
      ? this.#identifyBranch(id, payload.parent_branch_id, payload.index)
      : this.#tree.openBranch(this.#groupIn(this.laneOf(payload)), payload.index);
    if (!isNamed) this.#spans.setParallel(base, undefined, payload.index);
    base.parent!.isSilent = false;
    return base;
  }

  /** The branch that a completion or a suspension is about, if there is one. */
  ending(payload: JsonObject): Lane | undefined {
    const lane = this.laneOf(payload);
    const inner = lane.top.branches?.get(payload.index);
    if (inner && !inner.base.stoppedAt && !lane.top.isSilent) return inner;
    return lane === this.#tree.main ? undefined : lane;
  }

  groupOf(lane: Lane): Frame | undefined {
    return findInLane(lane.top, (frame) => frame.type === "parallel");
  }

  /**
   * A failed join names the innermost branch at fault, not the lane that it is written in. Every branch around that one
   * is at fault too. Returns the outermost group, whose join it is.
   */
  blame(payload: JsonObject): Frame | undefined {
    const { lanes, main } = this.#tree;
    // The innermost branches may have ended already, or have written nothing.
    let id = stringOrNone(payload.branch_id);
    for (let left = MAX_UNSEEN_NESTING; id !== undefined && !lanes.has(id) && left > 0; left--) id = enclosingIdOf(id);
    let group: Frame | undefined;
    for (let lane = lanes.get(id as string); lane && lane !== main; lane = group.lane) {
      group = lane.base.parent!;
      group.culprit = lane;
    }
    return group ?? this.groupOf(main);
  }

  /** Takes a branch id that is new: gives it to the nested branch that started without one, or else opens a branch. */
  #identifyBranch(id: string, parentId: unknown, declaredIndex: unknown, depth: number = 0): Lane {
    let parent = this.#tree.lanes.get(parentId as string);
    if (!parent && depth < MAX_UNSEEN_NESTING && parentId !== undefined && parentId === enclosingIdOf(id))
      parent = this.#identifyBranch(parentId as string, enclosingIdOf(parentId as string), undefined, depth + 1);
    const group = this.#groupIn(parent ?? this.#tree.main);
    const index = Number(id.slice(id.lastIndexOf("/") + 1));
    let lane = group.branches?.get(index);
    if (!lane || lane.id !== undefined) {
      lane = this.#tree.openBranch(group, index);
      this.#spans.setParallel(lane.base, undefined, Number.isSafeInteger(index) ? index : declaredIndex);
    }
    this.#spans.setParallel(lane.base, id);
    lane.id = id;
    this.#tree.lanes.set(id, lane);
    return lane;
  }

  /** The lane's open group. After a resume its admission may not be logged, and a silent group is opened. */
  #groupIn(lane: Lane): Frame {
    const active = activeFrame(lane);
    if (active.type === "parallel") return active;
    this.#tree.unwindTo(active);
    const group = this.#tree.open(lane, "parallel", undefined, true);
    group.isSilent = true;
    return group;
  }
}
