// Finds the frame that wrote an event: by Touba's span id where the event has one, and by ref and order otherwise.
import type { TraceContext } from "../rules/event-rules.js";
import { type Frame, type Lane, typeOfRef } from "./frame.js";
import type { FrameTree } from "./frame-tree.js";

/** The innermost frame that is still at work. */
export function activeFrame(lane: Lane): Frame {
  let frame = lane.top;
  while (frame.stoppedAt && frame !== lane.base) frame = frame.parent!;
  return frame;
}

/** The nearest frame that matches, from `from` down to the base of its lane. */
export function findInLane(from: Frame, matches: (frame: Frame) => boolean): Frame | undefined {
  for (let frame: Frame | undefined = from; frame?.lane === from.lane; frame = frame.parent)
    if (matches(frame)) return frame;
  return undefined;
}

export function findBySpanId(from: Frame, spanId: string | undefined): Frame | undefined {
  if (spanId === undefined) return undefined;
  let frame: Frame | undefined = from;
  while (frame && frame.spanId !== spanId) frame = frame.parent;
  return frame;
}

/** The owner among `from` and the frames beneath it. One in an enclosing lane stands for the branch itself. */
export function findOwner(from: Frame, context: TraceContext | undefined, ref: unknown): Frame | undefined {
  const { lane } = from;
  if (context) {
    const known = findBySpanId(from, context.span_id);
    if (known) return known.lane === lane ? known : lane.base;
    ref = context.target_ref;
  }
  if (typeof ref !== "string") return undefined;
  for (let frame: Frame | undefined = from; frame?.lane === lane; frame = frame.parent) {
    if (frame.ref !== ref || (context && frame.spanId !== undefined)) continue;
    if (context) frame.spanId = context.span_id;
    return frame;
  }
  return undefined;
}

/** Opens a frame for an owner that no event announced: a branch's target, an old fallback, or a restored frame. */
export function implyOwner(
  tree: FrameTree,
  lane: Lane,
  context: TraceContext | undefined,
  ref: unknown,
): Frame | undefined {
  const name = context?.target_ref ?? ref;
  const type = typeof name === "string" ? typeOfRef(name) : undefined;
  if (!type) return undefined;
  const callee = context && findInLane(lane.top, (frame) => frame.callerSpanId === context.span_id);
  const declared = findBySpanId(lane.top, context?.parent_span_id);
  const parent = declared?.lane === lane ? declared : activeFrame(lane);
  let frame: Frame;
  if (callee) tree.unwindTo((frame = tree.wrap(callee, type, name as string)));
  else if (parent.isSilent) frame = tree.revealGroupOwner(parent, type, name as string);
  else {
    tree.unwindTo(parent.request ? parent.parent! : parent);
    frame = tree.open(lane, type, name as string, true);
  }
  return identify(frame, context);
}

function identify(frame: Frame, context: TraceContext | undefined): Frame {
  frame.spanId = context?.span_id;
  frame.callerSpanId = context?.parent_span_id;
  return frame;
}

/** The caller of a frame that is returning. A resumed segment may not have shown it yet. */
export function revealCaller(tree: FrameTree, callee: Frame, context: TraceContext | undefined, ref: unknown): void {
  if (findOwner(callee.parent!, context, ref) || !callee.implied) return;
  const name = context?.target_ref ?? ref;
  const type = typeof name === "string" ? typeOfRef(name) : undefined;
  if (type) identify(tree.wrap(callee, type, name as string), context);
}
