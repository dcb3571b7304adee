import type { SpanDraft } from "../../../mapping/span-draft.js";
import type { ProviderRequest } from "./provider-request.js";

/** A moment in a segment. */
export interface Moment {
  time: number;
  /** The event's `sequence_index`. */
  index: number;
  /** The event's place in the segment, from 0. */
  position: number;
}

/** Events are in order only within a lane: the segment's own, or one parallel branch. */
export class Lane {
  readonly base: Frame;
  top: Frame;
  /** The branch's id, once an event has shown it. */
  id: string | undefined;
  /** On a branch of a silent group: its latest event, which is all that shows when it ended. */
  last: Moment | undefined;
  /** A failure was reported in it, and nothing has recovered. */
  hasFailed = false;
  /** Silent groups that are over. Their spans wait for the lane's end: see `FrameTree.revealGroupOwner`. */
  finishedGroups: Frame[] | undefined;

  constructor(base: Frame) {
    this.base = this.top = base;
    base.lane = this;
  }
}

/** One invocation, or one part of the run's structure, that has begun and not ended. */
export class Frame {
  /** A ref's type, or `run`, `chat`, `parallel`, `branch` or `call`. */
  readonly type: string;
  readonly ref: string | undefined;
  parent: Frame | undefined;
  lane!: Lane;
  depth: number;
  /** Undefined when the level hides the span; its events and children then go to the nearest visible ancestor. */
  draft: SpanDraft | undefined;
  /** The last part of its ref, if that may be exported. */
  name: string | undefined;
  start: number;
  firstIndex: number;
  /** The latest time inside it. A span ends no earlier, whatever the clock did. */
  latest: number;

  /** No event opened it: it is known only because an event of its own turned up. */
  implied = false;
  /** It stands for one of the runs that an aggregate segment repeats. */
  repeatsRun = false;
  /** The call node that opened it. */
  nodeId: unknown;
  /** Touba's own id for it, once an event has shown it. */
  spanId: string | undefined;
  /** On an implied frame: the span id of its caller, which may not have shown itself yet. */
  callerSpanId: string | undefined;
  invocationId: string | undefined;
  /** When its work stopped, if it is waiting only to learn its caller or its outcome. */
  stoppedAt: Moment | undefined;
  /** It is in a silent group whose owner has gone on, and only waits to be encoded. */
  isOver = false;
  /** Its own work went well, so a failure further out is not its failure. */
  succeeded = false;
  /** A failure that it reported itself. */
  error: unknown;
  /** The innermost call of the failure that is on its way out through this frame. */
  cause: Frame | undefined;
  /** On a tool: it has asked for an approval and not been given it, so it has not run. */
  awaitsApproval = false;
  /** The call's own `timeout_ms`, and when it began to count. */
  timeout: unknown;
  timedFrom = 0;

  request: ProviderRequest | undefined;
  /** On an agent: the provider of its latest request. */
  provider: string | undefined;
  /** On a parallel group: its open branches by index, and the one at fault. */
  branches: Map<unknown, Lane> | undefined;
  culprit: Lane | undefined;
  /** On a parallel group: it logs no events of its own, as after a resume. See silent-groups.ts. */
  isSilent = false;
  /** On a branch: its key in `branches`. */
  branchKey: unknown;

  constructor(type: string, ref: string | undefined, parent: Frame | undefined, start: number, firstIndex: number) {
    this.type = type;
    this.ref = ref;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.start = this.latest = parent ? Math.max(start, parent.start) : start;
    this.firstIndex = firstIndex;
  }
}

/** A frame's `touba.span.type`. A tool that only waited and a request that was never sent are not calls. */
export function spanTypeOf({ type, request, awaitsApproval }: Frame): string {
  if (awaitsApproval) return "approval";
  return request && !request.wasSent ? "unsent" : type;
}

/** The draft that stands for a frame. The root always has one. */
export function visibleDraft(frame: Frame): SpanDraft {
  while (!frame.draft) frame = frame.parent!;
  return frame.draft;
}

const CALLABLE_TYPES = ["tool", "agent", "skill", "function", "strategy"];
const COLON = 58;

/** The `tool` of `tool:shop/Pay`. Undefined for a ref that cannot be called. */
export function typeOfRef(ref: string): string | undefined {
  for (const type of CALLABLE_TYPES) if (ref.charCodeAt(type.length) === COLON && ref.startsWith(type)) return type;
  return undefined;
}
