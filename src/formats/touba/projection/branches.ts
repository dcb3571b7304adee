// Parallel groups. A nested group's own events carry the ids of the branch around it; only `index` is the inner one's.
import { type JsonObject, stringOrNone } from "../../../json.js";
import type { Frame, Lane } from "./frame.js";
import type { FrameSpans } from "./frame-spans.js";
import type { FrameTree } from "./frame-tree.js";
import { activeFrame, findInLane } from "./owners.js";

export class Branches {
  readonly #tree: FrameTree;
  readonly #spans: FrameSpans;

  constructor(tree: FrameTree, spans: FrameSpans) {
    this.#tree = tree;
    this.#spans = spans;
  }

  laneOf(payload: JsonObject): Lane {
    const id = payload.branch_id;
    return typeof id !== "string" ? this.#tree.main : (this.#tree.lanes.get(id) ?? this.#meet(id, payload));
  }

  /** Returns the branch that starts. */
  start(payload: JsonObject): Frame {
    const id = stringOrNone(payload.branch_id);
    if (id !== undefined && !this.#tree.lanes.has(id)) return this.#meet(id, payload).base;
    const { base } = this.#tree.openBranch(this.#groupIn(this.laneOf(payload)), payload.index);
    this.#spans.setParallel(base, undefined, payload.index);
    return base;
  }

  /** The branch that a completion or a suspension is about, if there is one. */
  ending(payload: JsonObject): Lane | undefined {
    const lane = this.laneOf(payload);
    const inner = lane.top.branches?.get(payload.index);
    if (inner && !inner.base.left) return inner;
    return lane === this.#tree.main ? undefined : lane;
  }

  groupOf(lane: Lane): Frame | undefined {
    return findInLane(lane.top, (frame) => frame.type === "parallel");
  }

  /** A failed join names the branch at fault, not the lane that it is written in. */
  blame(payload: JsonObject): Frame | undefined {
    const culprit = this.#tree.lanes.get(payload.branch_id as string);
    const group = culprit?.base.parent ?? this.groupOf(this.#tree.main);
    if (group) group.culprit = culprit;
    return group;
  }

  /** The first event with a branch's own id: it names a nested branch that has started, or starts one. */
  #meet(id: string, payload: JsonObject): Lane {
    const group = this.#groupIn(this.#tree.lanes.get(payload.parent_branch_id as string) ?? this.#tree.main);
    const index = Number(id.slice(id.lastIndexOf("/") + 1));
    let lane = group.branches?.get(index);
    if (!lane || lane.id !== undefined) {
      lane = this.#tree.openBranch(group, index);
      this.#spans.setParallel(lane.base, undefined, Number.isSafeInteger(index) ? index : payload.index);
    }
    this.#spans.setParallel(lane.base, id);
    lane.id = id;
    this.#tree.lanes.set(id, lane);
    return lane;
  }

  /** A resume can replay a group's admission silently. */
  #groupIn(lane: Lane): Frame {
    const active = activeFrame(lane);
    if (active.type === "parallel") return active;
    this.#tree.unwindTo(active);
    return this.#tree.open(lane, "parallel", undefined, true);
  }
}
