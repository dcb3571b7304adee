// Turns one segment's events into a tree of spans. Touba logs events, not spans, and many calls have no event at one of
// their ends, so the tree is inferred:
//
// - A frame is an open span: a call, a model request, a parallel group or a branch.
// - A lane is a stack of frames: the segment's own, or one parallel branch's. Events are in order only within a lane.
// - An event's owner is the frame that wrote it (owners.ts). When an owner is at work again, the frames above it have ended.
// - A frame is implied if no event opened it, as after a resume, whose segment begins in the middle of its calls.
//
// roles.ts says what each kind of event does, `FrameTree` opens and ends frames, and `FrameSpans` encodes them.
import { objectOrEmpty, stringOrNone } from "../../../json.js";
import type { Rules } from "../../../mapping/rules.js";
import type { ReadOptions, SegmentSummary } from "../../../model/items.js";
import { Branches } from "./branches.js";
import { endCall, endCapability, failCall } from "./calls.js";
import type { CheckedEvent } from "../rules/event-rules.js";
import { type Frame, type Lane, type Moment, typeOfRef } from "./frame.js";
import { type Ending, FrameSpans } from "./frame-spans.js";
import { FrameTree } from "./frame-tree.js";
import type { RunHeader } from "../rules/header-rules.js";
import { activeFrame, findOwner, implyOwner } from "./owners.js";
import { ProviderRequest } from "./provider-request.js";
import { ROLES } from "./roles.js";
import { endingsOf, endInnerRun, innerRunOf, startInnerRun } from "./runs.js";
import { lastTimeout, startTimer } from "./timeouts.js";
import { noteApproval, noteToolEvent } from "./tool-state.js";

/** An entry of one of these types is the root frame itself. Any other, such as a trigger or an agent, runs beneath it. */
const ROOT_TYPES = new Set(["strategy", "skill", "function"]);

/** Events in any order give a well-formed tree, so a trace is never refused for how its calls nest. */
export class Projector {
  readonly spans: FrameSpans;
  readonly #tree: FrameTree;
  readonly #branches: Branches;
  readonly #now: Moment;
  readonly #hasTimes: boolean;
  /** The time limit of the trigger's target, which is known before the target starts. */
  #triggerTimeout: unknown;

  /** Without times, events are set a millisecond apart from `anchor` on. */
  constructor(run: RunHeader, first: CheckedEvent, anchor: number, rules: Rules, options: ReadOptions) {
    this.#hasTimes = !Number.isNaN(first.observedAt);
    this.#now = { time: this.#hasTimes ? first.observedAt : Math.floor(anchor), index: first.index, position: 0 };
    this.spans = new FrameSpans(run, this.#hasTimes, first.index, rules, options);
    this.spans.resumed = first.index > 0 || run.segment_id !== undefined;
    const entry = stringOrNone(run.entry_ref);
    this.#tree = new FrameTree(this.spans, this.#now, ROOT_TYPES.has(typeOfRef(entry ?? "") ?? "") ? entry : undefined);
    this.#branches = new Branches(this.#tree, this.spans, this.#now);
    this.#record(this.#tree.root, first);
  }

  summary(): SegmentSummary {
    const { root } = this.#tree;
    const end = Math.max(root.latest, this.#now.time);
    return this.spans.summary(root.start, end, this.#now.index, this.spans.outcome ? [] : this.#tree.openFrames());
  }

  /** When the last open call with a `timeout_ms` of its own would time out. */
  waitsUntil(): number | undefined {
    return this.#hasTimes ? lastTimeout(this.#tree.openFrames()) : undefined;
  }

  /** Takes every event between the first and `run_completed`. */
  push(event: CheckedEvent): void {
    this.#advance(event);
    const { payload, airRef } = event;
    const role = ROLES.get(event.kind);
    if (role === "branchStarted") return this.#record(this.#branches.start(payload), event);
    if (role === "branchEnded") return this.#endBranch(event);
    if (role === "joinFailed") return this.#failJoin(event);
    const lane = this.#branches.laneOf(payload);
    const tree = this.#tree;
    switch (role) {
      case undefined:
        return this.#record(this.#frameFor(lane, event, undefined), event);
      case "approval":
        return this.#approvalEvent(this.#frameFor(lane, event, undefined), event);
      case "decision":
        return this.#approvalEvent(this.#frameFor(lane, event, airRef.owner_ref ?? payload.agent_ref), event);
      case "tool":
        return this.#toolEvent(lane, event);
      case "provider":
        return this.#providerEvent(lane, event);
      case "graph":
        return this.#record(this.#returnToOwner(lane, event, airRef.owner_ref), event);
      case "agent":
        return this.#record(this.#returnToOwner(lane, event, payload.agent_ref), event);
      case "callStarted":
        this.#returnToOwner(lane, event, airRef.owner_ref);
        return this.#startCall(lane, event);
      case "callCompleted":
        return this.#recordAndClose(endCall(tree, lane, event), event);
      case "failure":
        return this.#failure(lane, event);
      case "scopeEntered":
        return this.#enterScope(lane, event);
      case "scopeExited":
        return this.#exitScope(lane, event);
      case "capabilitySelected":
        this.#record(this.#returnToOwner(lane, event, payload.agent_ref), event);
        return void this.#open(lane, payload.selected_ref);
      case "capabilityReturned":
        endCapability(tree, lane, event);
        return this.#record(this.#returnToOwner(lane, event, payload.agent_ref), event);
      case "groupStarted":
        return this.#startGroup(lane, event);
      case "joinCompleted":
        return this.#recordAndClose(this.#branches.groupOf(lane), event);
      case "triggerAccepted":
        this.#triggerTimeout = objectOrEmpty(payload.limits).timeout_ms;
        return this.#record(this.#frameFor(lane, event, undefined), event);
      case "innerRunStarted":
        this.#record(activeFrame(tree.main), event);
        return startInnerRun(tree, event, this.#triggerTimeout, this.#now.time);
      case "innerRunEnded":
        return this.#endInnerRun(event);
      case "run":
        if (event.kind === "human_approval_checkpoint_loaded") this.spans.resumed = true;
        return this.#record(tree.root, event);
    }
  }

  /** Ends the run with its `run_completed` event, or an admission refusal with its only one. */
  complete(event: CheckedEvent): void {
    const refused = event.kind === "admission_refused";
    const { status, reason } = refused ? { status: "failure", reason: event.payload.code } : event.payload;
    if (!refused) {
      this.#advance(event);
      this.#record(this.#tree.root, event);
    }
    this.spans.outcome = { status, reason };
    this.#tree.close(this.#tree.root, ...endingsOf(status, reason));
  }

  /** Encodes the open spans in error, and leaves them open. */
  encodeOpen(error: string, withRoutineEvents: boolean): void {
    this.#tree.encodeOpen({ error, endedBy: undefined, incomplete: true, withoutRoutineEvents: !withRoutineEvents });
  }

  #advance({ index, observedAt }: CheckedEvent): void {
    const now = this.#now;
    now.index = index;
    now.position++;
    if (!this.#hasTimes) now.time++;
    else if (!Number.isNaN(observedAt)) now.time = observedAt;
  }

  #record(frame: Frame, event: CheckedEvent): void {
    if (frame.type === "agent" && event.context && frame.spanId === event.context.span_id) {
      frame.invocationId = event.context.agent_invocation_id;
    }
    this.spans.record(frame, event, this.#now);
  }

  #recordAndClose(frame: Frame | undefined, event: CheckedEvent, ending?: Ending): void {
    this.#record(frame ?? activeFrame(this.#branches.laneOf(event.payload)), event);
    if (frame) this.#tree.close(frame, ending);
  }

  #open(lane: Lane, target: unknown): Frame {
    const ref = stringOrNone(target);
    return this.#tree.open(lane, typeOfRef(ref ?? "") ?? "call", ref);
  }

  /** For an event that shows its owner at work again: ends all that the owner had started, and returns the owner. */
  #returnToOwner(lane: Lane, { context }: CheckedEvent, ref: unknown): Frame {
    const owner = findOwner(lane.top, context, ref) ?? implyOwner(this.#tree, lane, context, ref) ?? activeFrame(lane);
    this.#tree.unwindTo(owner);
    owner.succeeded = false;
    owner.cause = undefined;
    if (owner !== lane.base) owner.stoppedAt = undefined;
    return owner;
  }

  /** The frame for an event that ends nothing. A caller's checks on its callee go to the callee. */
  #frameFor(lane: Lane, { context }: CheckedEvent, ref: unknown): Frame {
    const owner = findOwner(lane.top, context, ref);
    if (owner && owner === lane.top) return owner;
    // Without a span id, a ref opens a frame only where Touba logs no start: at the base of a branch, or after a resume.
    const mayBegin = context || (activeFrame(lane) === lane.base && (lane !== this.#tree.main || this.spans.resumed));
    return (!owner && mayBegin && implyOwner(this.#tree, lane, context, ref)) || activeFrame(lane);
  }

  #approvalEvent(frame: Frame, event: CheckedEvent): void {
    this.#record(frame, event);
    if (frame.type === "tool") noteApproval(frame, event);
  }

  #toolEvent(lane: Lane, event: CheckedEvent): void {
    const frame = this.#frameFor(lane, event, event.payload.tool_ref);
    this.#record(frame, event);
    if (frame.type === "tool") noteToolEvent(frame, event, this.#now.time);
  }

  #providerEvent(lane: Lane, event: CheckedEvent): void {
    const { kind, payload } = event;
    let chat = lane.top;
    if (kind === "agent_decision_requested" || (!chat.request && kind === "agent_decision_provider_call_attempted")) {
      const agent = this.#returnToOwner(lane, event, payload.agent_ref);
      if (agent.request) this.#tree.close(agent);
      chat = this.#tree.open(lane, "chat", undefined);
      chat.request = new ProviderRequest();
    }
    if (!chat.request) return this.#record(this.#frameFor(lane, event, payload.agent_ref), event);
    chat.request.add(kind, payload);
    if (kind === "agent_decision_provider_call_attempted") startTimer(chat, payload.timeout_ms, this.#now.time);
    this.#record(chat, event);
    if (kind === "agent_decision_provider_returned") this.#tree.close(chat);
  }

  #startCall(lane: Lane, event: CheckedEvent): void {
    const callee = this.#open(lane, event.payload.target_ref);
    callee.nodeId = stringOrNone(event.airRef.node_id);
    this.spans.setSite(callee, event.airRef);
    this.#record(callee, event);
  }

  #failure(lane: Lane, event: CheckedEvent): void {
    const { failure_mode: mode, runtime_error_code: error } = event.payload;
    // The failure of a branch's target is written outside the branch.
    let failing = lane.top;
    while (failing.culprit) failing = failing.culprit.top;
    if (failing.request) failing.request.failure = event.payload;
    lane.hasFailed = mode !== "fallback";
    if (mode === "run") return this.#record(this.#tree.root, event);
    if (mode === "human_approval" || mode === "human_approval_pause" || mode === "user_interaction") {
      return this.#record(this.#frameFor(lane, event, undefined), event);
    }
    const ending = { error, endedBy: undefined };
    const callee = failCall(this.#tree, lane, event, ending, this.spans.resumed);
    if (callee) return this.#recordAndClose(callee, event, ending);
    const { cause } = lane.top;
    const owner = this.#returnToOwner(lane, event, event.airRef.owner_ref);
    owner.cause = cause;
    this.#record(owner, event);
  }

  /** A scope belongs to the invocation that is open, or else begins one. */
  #enterScope(lane: Lane, event: CheckedEvent): void {
    const ref = event.airRef.owner_ref;
    const isNew = !event.context && lane.top.ref !== ref && activeFrame(lane).ref !== ref;
    const owner = (isNew && implyOwner(this.#tree, lane, undefined, ref)) || this.#returnToOwner(lane, event, ref);
    this.#record(owner, event);
  }

  #exitScope(lane: Lane, event: CheckedEvent): void {
    const owner = this.#returnToOwner(lane, event, event.airRef.owner_ref);
    this.#record(owner, event);
    owner.succeeded = event.payload.status === "success";
    // Only a tool that needs approval has a scope, and it stops there unless it is approved.
    if (owner.type === "tool" && event.payload.status === "stopped") owner.awaitsApproval = true;
    if (owner.implied) owner.stoppedAt = { ...this.#now };
  }

  #startGroup(lane: Lane, event: CheckedEvent): void {
    const owner = this.#returnToOwner(lane, event, event.airRef.owner_ref);
    if (owner.type === "parallel") this.#tree.close(owner);
    if (event.kind === "parallel_group_resumed") this.spans.resumed = true;
    const group = this.#tree.open(lane, "parallel", undefined);
    this.spans.setSite(group, event.airRef);
    if (lane === this.#tree.main) this.spans.setParallel(group, event.payload.group_id);
    this.#record(group, event);
  }

  #endBranch(event: CheckedEvent): void {
    const branch = this.#branches.ending(event.payload);
    this.#record(branch?.base ?? activeFrame(this.#tree.main), event);
    if (!branch) return;
    if (event.kind === "parallel_branch_completed") return this.#tree.close(branch.base);
    this.#tree.suspend(branch);
    // A nested group never names its culprit, and the first branch to fail is the first to be suspended.
    branch.base.parent!.culprit ??= branch;
  }

  /** The group stays open: only the next event tells a failure from a stop or a cancellation. */
  #failJoin(event: CheckedEvent): void {
    const group = this.#branches.blame(event.payload);
    this.#record(group ?? activeFrame(this.#tree.main), event);
    if (group) group.stoppedAt = { ...this.#now };
  }

  #endInnerRun(event: CheckedEvent): void {
    const run = innerRunOf(this.#tree);
    this.#record(run, event);
    endInnerRun(this.#tree, run, event, this.spans.resumed);
  }
}
