// Pairs the events that end a call with the frame that they end. After a resume, its opening may never have been seen.
import { stringOrNone } from "../../../json.js";
import type { CheckedEvent } from "../rules/event-rules.js";
import { type Frame, type Lane, typeOfRef } from "./frame.js";
import type { Ending } from "./frame-spans.js";
import type { FrameTree } from "./frame-tree.js";
import { activeFrame, findBySpanId, findInLane, findOwner, implyOwner, revealCaller } from "./owners.js";

/** The nearest match above the frame that wrote the event. In a recursion, that frame would pass for its own callee. */
function findCallee(lane: Lane, { context }: CheckedEvent, matches: (frame: Frame) => boolean): Frame | undefined {
  const caller = findBySpanId(lane.top, context?.span_id);
  for (let frame = lane.top; frame !== lane.base && frame !== caller; frame = frame.parent!)
    if (matches(frame)) return frame;
  return undefined;
}

const callerRefOf = ({ airRef, payload }: CheckedEvent): unknown => airRef.owner_ref ?? payload.caller_ref;

function openedCallee(tree: FrameTree, lane: Lane, event: CheckedEvent): Frame | undefined {
  const node = stringOrNone(event.airRef.node_id);
  const target = stringOrNone(event.payload.target_ref);
  const isByRef = (frame: Frame): boolean => frame.ref === target && (frame.implied || node === undefined);
  const callee =
    (node === undefined ? undefined : findCallee(lane, event, (frame) => frame.nodeId === node)) ??
    (target === undefined ? undefined : findCallee(lane, event, isByRef));
  if (callee?.implied) revealCaller(tree, callee, event.context, callerRefOf(event));
  return callee;
}

/** A callee that wrote no event since the resume, around the restored frames that it was waiting for. */
function waitingCallee(
  tree: FrameTree,
  lane: Lane,
  event: CheckedEvent,
  target: unknown,
  callerRef: unknown,
): Frame | undefined {
  const type = typeof target === "string" ? typeOfRef(target) : undefined;
  const caller = findOwner(lane.top, event.context, callerRef) ?? lane.base;
  const inner = findInLane(lane.top, (frame) => frame.parent === caller);
  if (!type || !inner?.implied) return undefined;
  const callee = tree.wrap(inner, type, target as string);
  revealCaller(tree, callee, event.context, callerRef);
  return callee;
}

/** The frame that a `call_completed` ends. If there is none, the event is its only evidence and it takes no time. */
export function endCall(tree: FrameTree, lane: Lane, event: CheckedEvent): Frame | undefined {
  const { context, payload } = event;
  const callerRef = callerRefOf(event);
  const callee = openedCallee(tree, lane, event) ?? waitingCallee(tree, lane, event, payload.target_ref, callerRef);
  if (callee) return callee;
  tree.unwindTo(
    findOwner(lane.top, context, callerRef) ?? implyOwner(tree, lane, context, callerRef) ?? activeFrame(lane),
  );
  return implyOwner(tree, lane, undefined, payload.target_ref);
}

/** The frame that a call-site failure ends. Without one, as at a parallel node, what the caller had open fails. */
export function failCall(
  tree: FrameTree,
  lane: Lane,
  event: CheckedEvent,
  ending: Ending,
  resumed: boolean,
): Frame | undefined {
  const target = stringOrNone(event.payload.target_ref);
  const callerRef = callerRefOf(event);
  const group = findInLane(lane.top, (frame) => frame.type === "parallel");
  // An agent can wait on a restored frame without ever writing an event of its own. So can a graph whose fallback fails.
  const mayWait =
    resumed && !group && (target?.startsWith("agent:") || (!target?.startsWith("tool:") && !lane.top.succeeded));
  const callee =
    openedCallee(tree, lane, event) ?? (mayWait ? waitingCallee(tree, lane, event, target, callerRef) : undefined);
  if (callee) return callee;
  if (group?.isSilent && !findOwner(lane.top, event.context, callerRef))
    revealCaller(tree, group, event.context, callerRef);
  const caller = findOwner(lane.top, event.context, callerRef) ?? group?.parent;
  if (caller) tree.unwindTo(caller, ending);
  return undefined;
}

export function endCapability(tree: FrameTree, lane: Lane, event: CheckedEvent): void {
  const { selected_ref: selected, agent_ref: agent } = event.payload;
  const capability =
    (typeof selected === "string" ? findCallee(lane, event, (frame) => frame.ref === selected) : undefined) ??
    waitingCallee(tree, lane, event, selected, agent);
  if (!capability) return;
  revealCaller(tree, capability, event.context, agent);
  tree.close(capability);
}
