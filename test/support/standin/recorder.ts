import type { Tree } from "../trees.js";
import type { Program, Target } from "./program.js";
import type { Random } from "./random.js";
import { PRIVATE, type Fields, type Generation, type Header, type Segment, type TraceEvent } from "./segment.js";

/** Yields the instant at which it wants to go on, or Infinity to wait for a resume. The clock moves in no other way. */
export type Work = Generator<number, void, void>;

export type Invoke = (run: Recorder, frame: Frame, target: Target) => Work;

/** Thrown to end a run, or a branch, with this outcome. */
export class Unwind {
  readonly status: "failure" | "stopped" | "cancelled";
  readonly reason: string;
  readonly details: Fields;
  /** The innermost call that it came from. */
  cause?: { type: string; ref: string };
  /** It has left a nested group, so nothing inside the outermost one reports it or recovers from it. */
  leftNestedGroup = false;
  /** What a span gains once a report has given the details. */
  onReport?: () => void;

  constructor(status: Unwind["status"], reason: string, details: Fields = {}) {
    this.status = status;
    this.reason = reason;
    this.details = details;
  }
}

export interface Span extends Tree {
  children: Span[];
  /** A restored frame that no event of this segment has named yet. */
  hidden?: boolean;
}

export interface Group {
  outer?: Group;
  /** What ended the first branch that did not succeed. */
  fault?: { unwind: Unwind; branchId: string };
  /** It is nested and was resumed, so it writes no event of its own. */
  silent?: boolean;
}

export interface Branch {
  ids: { group_id: string; branch_id: string; parent_branch_id: string | null };
  group: Group;
  nestedGroups: number;
  span: Span;
  /** While it waits for a resume: gives its frames their place in the new segment. */
  replay?: () => void;
}

/** One invocation. */
export interface Frame {
  ref: string;
  graphRef: string;
  span: Span;
  caller?: Frame;
  branch?: Branch;
  context?: Fields;
  /** The nearest agent, which may be this one. */
  agent?: { ref: string; invocationId: string };
  nodes: number;
  /** Restored, and has not entered its scope again. */
  asleep?: boolean;
}

interface RunSettings {
  runId: string;
  startMs: number;
  generation: Generation;
  random: Random;
  airDigest?: string;
}

const OPERATIONS = {
  strategy: "invoke_workflow",
  skill: "skill",
  function: "function",
  agent: "invoke_agent",
  tool: "execute_tool",
};

/** Writes a run's events and, beside them, the spans that truly happened. */
export class Recorder {
  readonly program: Program;
  readonly segments: Segment[] = [];
  readonly random: Random;
  readonly runId: string;
  readonly module: string;
  now: number;
  events: TraceEvent[] = [];
  root!: Span;
  /** Error codes that this segment has reported. */
  reported = new Set<string>();
  /** Added to call events and the outcome. */
  compensation?: Fields;
  toolCalls = 0;
  groups = 0;
  /** The approvals that branches wait for. */
  pending: { ref: string; ms: number }[] = [];
  /** What the root must say of this segment's costs. */
  totals: Fields = {};
  readonly #generation: Generation;
  readonly #airDigest: string;
  #id = "";
  #header!: Header;
  #idPrefix = "";
  #firstIndex = 0;
  #spans = 0;
  #stamp = { ms: NaN, text: "" };

  constructor(program: Program, settings: RunSettings) {
    this.program = program;
    this.random = settings.random;
    this.runId = settings.runId;
    this.now = settings.startMs;
    this.module = program.module ?? "shop";
    this.#generation = settings.generation;
    const ownDigest = `sha256:${this.random.hex(64)}`;
    this.#airDigest = settings.airDigest ?? ownDigest;
  }

  since(generation: Generation): boolean {
    return this.#generation >= generation;
  }

  ref({ type, name }: { type: string; name: string }): string {
    return `${type}:${this.module}/${name}`;
  }

  get entryRef(): string {
    const { trigger, entry } = this.program;
    return this.ref(trigger ? { type: "trigger", name: trigger } : entry);
  }

  get resumed(): boolean {
    return this.segments.length > 0;
  }

  openSegment(): void {
    const { trigger, entry, compensation, quietFunctions, budgeted } = this.program;
    this.#id = this.random.uuid();
    const named = this.since("D") && (this.resumed || compensation);
    this.#firstIndex = this.since("D") ? this.#firstIndex + this.events.length : 0;
    this.#idPrefix = named ? `${this.runId}:${this.#id}` : this.runId;
    this.#spans = 0;
    this.events = [];
    this.reported = new Set();
    this.totals = {};
    this.root = { type: "run", name: `invoke_workflow ${trigger ?? entry.name}`, start: this.now, children: [] };
    this.#header = {
      trace_protocol_version: "touba-trace-v1",
      trace_capability_profile: "touba-trace-capabilities-v1",
      run: {
        run_id: this.runId,
        ...(named && { segment_id: this.#id }),
        air_schema_version: "touba-air-v1",
        air_digest: this.#airDigest,
        module_ref: `module:${this.module}`,
        entry_ref: this.entryRef,
        ...(quietFunctions && { pure_function_detail: "calls" }),
      },
    };
    this.emit(undefined, "run_started", { entry_ref: this.entryRef, max_loop_iterations: 1_000_000 });
    if (budgeted) this.emit(undefined, "budget_limit_checked", TOOL_BUDGET);
  }

  closeSegment(status: string, reason: string, cause?: Unwind["cause"]): void {
    const result = this.compensation && { ...this.compensation, result: status === "success" ? "completed" : "failed" };
    this.emit(undefined, "run_completed", { status, reason, ...result });
    if (status === "failure" || status === "cancelled") this.root.error = reason;
    this.root.attributes = {
      "touba.run.id": this.runId,
      "touba.run.status": status,
      "touba.run.reason": reason,
      "touba.failure.span_type": cause?.type,
      "touba.failure.target_ref": cause?.ref,
      ...this.totals,
    };
    const [root, now, timed] = [this.root, this.now, this.since("B")];
    this.segments.push({
      id: this.#id,
      header: this.#header,
      events: this.events,
      get tree() {
        return visible(root, now, timed, "function")[0]!;
      },
      get fullTree() {
        return visible(root, now, timed)[0]!;
      },
    });
  }

  /** Writes an event in the frame's context, and returns its id. */
  emit(frame: Frame | undefined, kind: string, payload?: Fields, airRef?: Fields, message?: string): string {
    const index = this.#firstIndex + this.events.length;
    const event = { event_id: `event:${this.#idPrefix}:${index + 1}`, run_id: this.runId } as TraceEvent;
    event.sequence_index = index;
    if (this.since("B")) {
      if (this.#stamp.ms !== this.now) this.#stamp = { ms: this.now, text: new Date(this.now).toISOString() };
      event.observed_at = this.#stamp.text;
    }
    event.kind = kind;
    if (airRef) event.air_ref = airRef;
    if (frame) frame.span.hidden = false;
    if (frame?.context) (payload ??= {}).trace_context = frame.context;
    if (frame?.branch) payload = Object.assign(payload ?? {}, frame.branch.ids);
    if (payload) event.payload = payload;
    if (message) event.message = message;
    this.events.push(event);
    return event.event_id;
  }

  openSpan(parent: Span, type: string, name: string): Span {
    const span: Span = { type, name, start: this.now, children: [] };
    parent.children.push(span);
    return span;
  }

  /** `span` is given for the entry graph, which is the root itself. */
  openFrame(target: Target, place: Place, span?: Span): Frame {
    const { caller, branch = caller?.branch, under = caller?.span ?? this.root, callEventId } = place;
    const ref = this.ref(target);
    const agent = target.type === "agent" ? { ref, invocationId: `invocation:${this.random.uuid()}` } : caller?.agent;
    const context = this.since("C")
      ? {
          span_id: `span:${this.#idPrefix}:${this.#firstIndex}:${++this.#spans}`,
          target_ref: ref,
          ...(caller?.context && { parent_span_id: caller.context.span_id }),
          ...(callEventId && { call_event_id: callEventId }),
          ...(agent && { agent_invocation_id: agent.invocationId }),
          ...(caller?.agent && { agent_ref: caller.agent.ref }),
        }
      : undefined;
    span ??= this.openSpan(under, target.type, `${OPERATIONS[target.type]} ${target.name}`);
    const graphRef = target.type === "tool" ? `graph:tool-approval:${ref}` : `graph:${ref}`;
    return { ref, graphRef, span, caller, branch, context, agent, nodes: 0 };
  }

  /** The same for the frames of a branch, which keep a context under new ids. */
  replay(frame: Frame): void {
    const { caller, branch, context, span } = frame;
    const isTarget = caller!.branch !== branch;
    if (!isTarget) this.replay(caller!);
    frame.span = this.openSpan(isTarget ? branch!.span : caller!.span, span.type, span.name);
    frame.span.hidden = true;
    if (!context) return;
    const { call_event_id: _, parent_span_id: _parent, ...kept } = context;
    const parent = caller!.context && { parent_span_id: caller!.context.span_id };
    frame.context = { ...kept, ...parent, span_id: `span:${this.#idPrefix}:${this.#firstIndex}:${++this.#spans}` };
  }

  /** Gives a paused frame and its callers their place in the new segment. They have no context from here on. */
  restore(frame: Frame): void {
    if (frame.caller) this.restore(frame.caller);
    const { type, name } = frame.span;
    frame.span = type === "run" ? this.root : this.openSpan(frame.caller?.span ?? this.root, type, name);
    frame.span.hidden = type !== "run";
    frame.context = undefined;
    frame.asleep = true;
  }
}

export interface Place {
  caller?: Frame;
  under?: Span;
  branch?: Branch;
  callEventId?: string;
}

export const TOOL_BUDGET = { budget_kind: "max_tool_calls", limit_value: 10_000_000, authority_source: "manifest" };

export function scopeOf(frame: Frame): Fields {
  return { flow_graph_ref: frame.graphRef, owner_ref: frame.ref };
}

export function nextNode(frame: Frame): Fields {
  const line = ++frame.nodes;
  return {
    flow_graph_ref: frame.graphRef,
    owner_ref: frame.ref,
    node_id: `node:${frame.graphRef}:${line}`,
    source_ref: {
      source_id: `src/${PRIVATE}.touba`,
      start_line: line,
      start_column: 3,
      end_line: line,
      end_column: 40,
    },
  };
}

/** Whether a branch of this group, or of one around it, has already ended badly. */
export function halted(group: Group | undefined): boolean {
  return group !== undefined && (group.fault !== undefined || halted(group.outer));
}

/** A branch whose sibling failed finishes the work in hand and is suspended before the next. */
export function checkSiblings(frame: Frame): void {
  if (halted(frame.branch?.group)) throw new Unwind("stopped", "sibling_failed");
}

function visible(span: Span, now: number, timed: boolean, omittedType?: string): Tree[] {
  const { hidden, start, end = now, ...rest } = span;
  const children = span.children.flatMap((child) => visible(child, now, timed, omittedType));
  return hidden || span.type === omittedType ? children : [{ ...rest, ...(timed && { start, end }), children }];
}
