import { LIMITS } from "../../../limits.js";
import { ROOT_KEY } from "../../../otlp/block.js";
import { Violation } from "../../violation.js";
import { Frame, Lane, type Moment } from "./frame.js";
import type { Ending, FrameSpans } from "./frame-spans.js";

/** One event opens at most this many frames, so a frame's key follows from the event's position. */
const KEYS_PER_EVENT = 8;

const PLAIN: Ending = { error: undefined, endedBy: undefined };

/** The open frames of one segment. Whatever is asked of it, children end before their parents and lie inside them. */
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

  /** Ends every frame of the lane above `frame`. Those that had not succeeded take the ending's error. */
  unwindTo(frame: Frame, ending: Ending = PLAIN): void {
    const { lane } = frame;
    while (lane.top !== frame) {
      const { top } = lane;
      this.#end(top, top.succeeded ? PLAIN : ending, top.left ?? this.#now);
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
    for (let frame = lane.top; frame.lane === lane; frame = frame.parent!) frame.left ??= moment;
  }

  openFrames(): Frame[] {
    const frames: Frame[] = [];
    const lanes = [this.main];
    for (const lane of lanes) {
      for (let frame: Frame | undefined = lane.top; frame?.lane === lane; frame = frame.parent) {
        frames.push(frame);
        for (const branch of frame.branches?.values() ?? []) lanes.push(branch);
      }
    }
    return frames;
  }

  /** Encodes every open span as if it ended now, and changes nothing. */
  encodeOpen(ending: Ending): void {
    const frames = this.openFrames();
    const end = frames.reduce((latest, frame) => Math.max(latest, frame.latest), this.#now.time);
    for (const frame of frames) this.#spans.encode(frame, ending, end, this.#now.index, this.#now.position + 1);
  }

  #create(frame: Frame, implied: boolean): Frame {
    const path = (): string => `$.events[${this.#now.position}]`;
    if (frame.depth > LIMITS.spanDepth)
      throw new Violation("SpanDepthLimitExceeded", path(), `nests calls more than ${LIMITS.spanDepth} deep`);
    if (++this.#openCount > LIMITS.openSpans)
      throw new Violation("OpenSpanLimitExceeded", path(), `leaves more than ${LIMITS.openSpans} spans open`);
    frame.implied = implied;
    this.#lastKey = Math.max(this.#lastKey + 1, this.#now.position * KEYS_PER_EVENT);
    this.#spans.begin(frame, this.#lastKey, this.#now.position);
    return frame;
  }

  #end(frame: Frame, ending: Ending, at: Moment): void {
    for (const branch of frame.branches?.values() ?? []) {
      const isSibling = ending.error !== undefined && branch !== frame.culprit;
      const own = isSibling ? { error: undefined, endedBy: "sibling_failure" } : ending;
      this.unwindTo(branch.base, own);
      this.#end(branch.base, own, branch.base.left ?? at);
    }
    const end = Math.max(at.time, frame.latest);
    this.#spans.encode(frame, ending, end, at.index, this.#now.position);
    frame.draft?.release();
    this.#openCount--;
    const { lane, parent } = frame;
    if (!parent) return;
    parent.latest = Math.max(parent.latest, end);
    if (frame !== lane.base) lane.top = parent;
    else {
      parent.branches!.delete(frame.branchKey);
      if (lane.id !== undefined) this.lanes.delete(lane.id);
    }
  }
}
