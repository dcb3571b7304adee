import { LIMITS } from "../../../limits.js";
import { ROOT_KEY } from "../../../otlp/block.js";
import { Violation } from "../../violation.js";
import { Frame, Lane, type Moment } from "./frame.js";
import type { Ending, FrameSpans } from "./frame-spans.js";
import { framesIn, settleSilentGroup } from "./silent-groups.js";

/** One event opens at most this many frames, so a frame's key follows from the event's position. */
const KEYS_PER_EVENT = 8;

const PLAIN: Ending = { error: undefined, endedBy: undefined };

/** The open frames of one segment. Every method keeps children inside their parents, and ends them first. */
export class FrameTree {
  readonly root: Frame;
  readonly main: Lane;
  /** Open branches by id. */
  readonly lanes = new Map<string, Lane>();
  readonly #spans: FrameSpans;
  /** The current event's moment; the projector moves it. */
  readonly #now: Moment;
  #lastKey = ROOT_KEY;
  #openCount = 1;

  constructor(spans: FrameSpans, now: Moment, rootRef: string | undefined) {
    this.#spans = spans;
    this.#now = now;
    this.root = new Frame("run", rootRef, undefined, now.time, now.index);
    this.main = new Lane(this.root);
    spans.beginRoot(this.root);
  }

  open(lane: Lane, type: string, ref: string | undefined, implied: boolean = false): Frame {
    const frame = this.#create(new Frame(type, ref, lane.top, this.#now.time, this.#now.index), implied);
    frame.lane = lane;
    return (lane.top = frame);
  }

  /** A branch whose `key` is taken already is filed under its own lane, so that it hides no other. */
  openBranch(group: Frame, key: unknown): Lane {
    const lane = new Lane(this.#create(new Frame("branch", undefined, group, this.#now.time, this.#now.index), false));
    const branches = (group.branches ??= new Map());
    lane.base.branchKey = branches.has(key) ? lane : key;
    branches.set(lane.base.branchKey, lane);
    return lane;
  }

  /** Puts a caller, which a resumed segment reveals only now, between a frame and its parent. */
  wrap(inner: Frame, type: string, ref: string): Frame {
    const caller = this.#create(new Frame(type, ref, inner.parent, inner.start, inner.firstIndex), true);
    caller.lane = inner.lane;
    return (inner.parent = caller);
  }

  /**
   * Puts a silent group's owner around it, at the owner's first event. The group is over by then. Its spans are still
   * encoded only when the lane ends, because stored progress knows a span by the position at which it closed.
   */
  revealGroupOwner(group: Frame, type: string, ref: string): Frame {
    this.unwindTo(group);
    const owner = this.wrap(group, type, ref);
    group.stoppedAt = settleSilentGroup(group) ?? { ...this.#now };
    const frames = framesIn(group);
    for (const frame of frames) frame.stoppedAt ??= frame.parent!.stoppedAt;
    for (const frame of frames.toReversed()) {
      const { lane, parent } = frame;
      frame.isOver = true;
      frame.latest = Math.max(frame.latest, frame.stoppedAt!.time);
      parent!.latest = Math.max(parent!.latest, frame.latest);
      if (frame !== lane.base || lane.id === undefined) continue;
      this.lanes.delete(lane.id);
      lane.id = undefined;
    }
    (group.lane.finishedGroups ??= []).push(group);
    return (group.lane.top = owner);
  }

  /** Ends every frame of the lane above `frame`. Those that had not succeeded take the ending's error. */
  unwindTo(frame: Frame, ending: Ending = PLAIN): void {
    const { lane } = frame;
    while (lane.top !== frame) {
      const { top } = lane;
      this.#end(top, top.succeeded ? PLAIN : ending, top.stoppedAt ?? this.#now);
    }
  }

  /** Ends a frame now, after all that is above it. */
  close(frame: Frame, ending: Ending = PLAIN, above: Ending = ending): void {
    this.unwindTo(frame, above);
    this.#end(frame, ending, this.#now);
  }

  /** Notes that all work in a lane has stopped. Its spans wait, because only the group's outcome tells whose fault it was. */
  suspend(lane: Lane): void {
    const moment = { ...this.#now };
    for (let frame = lane.top; frame.lane === lane; frame = frame.parent!) frame.stoppedAt ??= moment;
  }

  openFrames(): Frame[] {
    const frames: Frame[] = [];
    const lanes = [this.main];
    const add = (frame: Frame): void => {
      frames.push(frame);
      for (const branch of frame.branches?.values() ?? []) lanes.push(branch);
    };
    for (const lane of lanes) {
      for (let frame: Frame | undefined = lane.top; frame?.lane === lane; frame = frame.parent) {
        add(frame);
      }
      lane.finishedGroups?.forEach(add);
    }
    return frames;
  }

  /** Encodes every open span as if it ended now, and changes nothing. */
  encodeOpen(ending: Ending): void {
    const frames = this.openFrames();
    const end = frames.reduce((latest, frame) => Math.max(latest, frame.latest), this.#now.time);
    const cost = this.#spans.cost.including(frames.flatMap(({ request }) => request ?? []));
    const { index, position } = this.#now;
    for (const frame of frames) {
      if (!frame.isOver) this.#spans.encode(frame, ending, end, index, position + 1, cost);
      else this.#spans.encode(frame, PLAIN, frame.latest, frame.stoppedAt!.index, position + 1, cost);
    }
  }

  #create(frame: Frame, implied: boolean): Frame {
    if (frame.depth > LIMITS.spanDepth)
      throw this.#violation("SpanDepthLimitExceeded", `nests calls more than ${LIMITS.spanDepth} deep`);
    if (++this.#openCount > LIMITS.openSpans)
      throw this.#violation("OpenSpanLimitExceeded", `leaves more than ${LIMITS.openSpans} spans open`);
    frame.implied = implied;
    this.#lastKey = Math.max(this.#lastKey + 1, this.#now.position * KEYS_PER_EVENT);
    this.#spans.begin(frame, this.#lastKey, this.#now.position);
    return frame;
  }

  #violation(code: string, message: string): Violation {
    return new Violation(code, `$.events[${this.#now.position}]`, message);
  }

  #end(frame: Frame, ending: Ending, at: Moment): void {
    const { lane, parent } = frame;
    this.#encode(frame, ending, at);
    if (!parent) return;
    if (frame !== lane.base) lane.top = parent;
    else {
      parent.branches!.delete(frame.branchKey);
      if (lane.id !== undefined) this.lanes.delete(lane.id);
    }
  }

  #encode(frame: Frame, ending: Ending, at: Moment): void {
    const { lane, parent, request } = frame;
    if (frame.branches) this.#endBranches(frame, ending, at);
    if (frame === lane.base)
      for (const group of lane.finishedGroups ?? []) this.#encode(group, PLAIN, group.stoppedAt!);
    if (request) this.#spans.cost.add(request);
    const end = Math.max(at.time, frame.latest);
    this.#spans.encode(frame, ending, end, at.index, this.#now.position, this.#spans.cost);
    this.#spans.figures.add(frame, end, (ending.error ?? frame.error) !== undefined);
    frame.draft?.release();
    this.#openCount--;
    if (!parent) return;
    parent.latest = Math.max(parent.latest, end);
    if (ending.error === undefined && frame.error === undefined) return;
    parent.cause = frame.cause ?? (frame.branches || frame === lane.base ? undefined : frame);
  }

  #endBranches(group: Frame, ending: Ending, at: Moment): void {
    if (group.isSilent) settleSilentGroup(group);
    for (const branch of group.branches!.values()) {
      const isSibling = ending.error !== undefined && branch !== group.culprit;
      const own = isSibling ? { error: undefined, endedBy: "sibling_failure" } : ending;
      const stoppedAt = branch.base.stoppedAt ?? at;
      // The group may have been suspended from outside, which this branch's own frames never saw.
      for (let frame = branch.top; frame !== branch.base; frame = frame.parent!) frame.stoppedAt ??= stoppedAt;
      this.unwindTo(branch.base, own);
      this.#end(
        branch.base,
        group.isSilent && branch.base.succeeded && branch !== group.culprit ? PLAIN : own,
        stoppedAt,
      );
    }
  }
}
