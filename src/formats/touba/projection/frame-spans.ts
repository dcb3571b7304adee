import { type JsonObject, objectOrEmpty } from "../../../json.js";
import type { Rules } from "../../../mapping/rules.js";
import { errorTypeOf, OVERFLOW_TYPE, SpanBuilder } from "../../../mapping/span-builder.js";
import { SpanDraft } from "../../../mapping/span-draft.js";
import { ROOT_KEY } from "../../../otlp/block.js";
import { Writer } from "../../../otlp/writer.js";
import type { ReadOptions, SegmentSummary } from "../../../model/items.js";
import { attributesOf, type ToubaAttributes } from "./attributes.js";
import type { CheckedEvent } from "../rules/event-rules.js";
import { type Frame, type Moment, spanTypeOf, visibleDraft } from "./frame.js";
import type { RunHeader } from "../rules/header-rules.js";
import { isCounter } from "../identity.js";
import { FrameFigures } from "./frame-figures.js";
import { LogWriter } from "./log-writer.js";
import { nameRequest, writeRequest } from "./request-span.js";
import { TotalCost } from "./total-cost.js";
import { withoutRunId } from "./withheld-run-id.js";

/** Why a span ends. */
export interface Ending {
  /** A failure's code, or undefined. */
  error: unknown;
  /** What cut it short, when it had no closing event of its own. */
  endedBy: string | undefined;
  /** It was still open when the run was given up on. */
  incomplete?: true;
  withoutRoutineEvents?: boolean;
}

const MAX_NAMES_IN_SUMMARY = 256;

/** Gives frames their names, attributes and events, and encodes them as spans. */
export class FrameSpans {
  readonly builder: SpanBuilder;
  outcome: { status: unknown; reason: unknown } | undefined;
  unknownEvents = 0;
  /** The segment is a resume, so its implied frames were restored from a checkpoint. */
  resumed = false;
  /** The cost of the requests that have ended. */
  readonly cost: TotalCost = new TotalCost();
  readonly figures: FrameFigures;
  readonly #rules: Rules;
  readonly #attributes: ToubaAttributes;
  readonly #run: RunHeader;
  readonly #hasTimes: boolean;
  readonly #ofRun: Uint8Array;
  readonly #names = { agent: new Set<string>(), tool: new Set<string>() };
  readonly #logs: LogWriter | undefined;
  #entry: string | undefined;
  #error: string | undefined;

  constructor(run: RunHeader, hasTimes: boolean, firstIndex: number, rules: Rules, { level, logs }: ReadOptions) {
    this.builder = new SpanBuilder(level, (draft, last) =>
      this.#describeOverflow(draft, firstIndex + draft.openedAt, firstIndex + last),
    );
    this.#rules = rules;
    this.#attributes = attributesOf(rules);
    this.figures = new FrameFigures(run, firstIndex, hasTimes, rules);
    this.#run = run;
    this.#hasTimes = hasTimes;
    this.#ofRun = this.#attributes.ofRun(
      this.builder,
      run.run_id,
      !isCounter(run.run_id),
      hasTimes ? undefined : "sequence_projection",
    );
    if (!this.#attributes.span.runId.allow(run.run_id)) this.builder.redact = withoutRunId(run.run_id);
    this.#logs = logs ? new LogWriter(this.builder, rules, run) : undefined;
  }

  summary(start: number, end: number, lastIndex: number, open: Frame[]): SegmentSummary {
    const { span } = this.#attributes;
    return {
      runId: span.runId.allow(this.#run.run_id),
      entry: this.#entry,
      status: (this.outcome?.status as string | undefined) ?? "running",
      reason: span.reason.allow(this.outcome?.reason),
      error: this.#error,
      start,
      end,
      lastIndex,
      timed: this.#hasTimes,
      agents: [...this.#names.agent],
      tools: [...this.#names.tool],
      figures: this.figures.encode(open),
    };
  }

  beginRoot(root: Frame): void {
    const { span } = this.#attributes;
    const { entry_ref: entry, module_ref: module, air_digest: digest, segment_id: segmentId } = this.#run;
    this.#entry = this.#draft(root, typeof entry === "string" ? entry : undefined, ROOT_KEY, 0);
    const draft = root.draft!;
    this.builder.set(draft, span.entryRef, entry);
    this.builder.set(draft, span.moduleRef, module);
    this.builder.set(draft, span.airDigest, digest);
    this.builder.set(draft, span.segmentId, segmentId);
  }

  begin(frame: Frame, key: number, position: number): void {
    const name = (frame.name = this.#draft(frame, frame.ref, key, position));
    if (frame.draft && frame.implied && this.resumed)
      this.builder.set(frame.draft, this.#attributes.span.restored, true);
    const names = frame.type === "agent" || frame.type === "tool" ? this.#names[frame.type] : undefined;
    if (name && names && names.size < MAX_NAMES_IN_SUMMARY) names.add(name);
  }

  /** Where in the program a frame was called from. */
  setSite({ draft }: Frame, airRef: JsonObject): void {
    if (!draft) return;
    const { span } = this.#attributes;
    this.builder.set(draft, span.graphRef, airRef.flow_graph_ref);
    this.builder.set(draft, span.ownerRef, airRef.owner_ref);
    this.builder.set(draft, span.nodeId, airRef.node_id);
    this.builder.set(draft, span.sourceLine, objectOrEmpty(airRef.source_ref).start_line);
  }

  setParallel({ draft }: Frame, id: unknown, index?: unknown): void {
    if (!draft) return;
    this.builder.set(draft, this.#attributes.span.parallelId, id);
    this.builder.set(draft, this.#attributes.span.branchIndex, index);
  }

  record(frame: Frame, event: CheckedEvent, now: Moment): void {
    const { rule, payload, airRef, index } = event;
    const time = Math.max(now.time, frame.start);
    if (time > frame.latest) frame.latest = time;
    if (!rule) return void this.unknownEvents++;
    if (this.#logs && rule.isGovernance(payload)) this.#logs.add(frame, rule, event, now.position);
    if (!frame.draft && rule.level === "span") return;
    const draft = visibleDraft(frame);
    const out = this.builder.beginEvent(draft, rule, time, payload);
    if (!out) return;
    // Routine events are in order within their span's range, and an index on each would be a tenth of all that is sent.
    if (rule.isGovernance(payload)) this.builder.write(out, this.#attributes.eventIndex, index);
    this.builder.write(out, this.#attributes.eventNodeId, airRef.node_id);
    this.builder.endEvent(draft, now.position);
  }

  /** `cost` is the total that the root shows. */
  encode(frame: Frame, ending: Ending, end: number, lastIndex: number, closedAt: number, cost: TotalCost): void {
    const { draft, parent } = frame;
    if (!draft) return;
    const { name, attributes } = draft;
    const request = frame.request?.wasSent ? frame.request : undefined;
    const { builder } = this;
    const { span } = this.#attributes;
    const error = ending.incomplete ? ending.error : (ending.error ?? frame.error);
    if (parent) draft.parentKey = visibleDraft(parent).key;
    if (request) nameRequest(draft, request, this.#attributes);
    else if (frame.request || frame.awaitsApproval) this.#retype(frame, draft);
    if (error !== undefined && !ending.incomplete) this.#markException(draft, error, end, closedAt);
    const out = builder.beginSpan(draft, end, closedAt);
    builder.write(out, span.endedBy, ending.endedBy);
    builder.write(out, span.incomplete, ending.incomplete);
    if (request) {
      parent!.provider = writeRequest(builder, out, request, this.#rules) ?? parent!.provider;
      span.airDigest.write(out, this.#run.air_digest);
    } else if (frame.type === "agent") {
      builder.write(out, span.provider, frame.provider ?? "touba");
      builder.write(out, span.invocationId, frame.invocationId);
    } else if (!parent) {
      builder.write(out, span.status, this.outcome?.status ?? "incomplete");
      builder.write(out, span.reason, this.outcome?.reason);
      builder.write(out, span.unknownEvents, this.unknownEvents || undefined);
      if (this.outcome && error !== undefined) this.#error = errorTypeOf(error);
      if (this.outcome?.status === "failure" && frame.cause) this.#writeCause(out, frame.cause);
      cost.write(out, this.#attributes);
    }
    builder.write(out, span.firstIndex, frame.firstIndex);
    builder.write(out, span.lastIndex, lastIndex);
    builder.endSpan(draft, error, !ending.withoutRoutineEvents);
    draft.name = name;
    draft.attributes = attributes;
  }

  /** Makes a plain span of a call that did not take place. `encode` undoes it, since an open one may yet do so. */
  #retype(frame: Frame, draft: SpanDraft): void {
    const opened = this.#attributes.template(frame.type, frame.ref);
    const plain = this.#attributes.template(spanTypeOf(frame), frame.ref);
    const rest = draft.attributes.view().subarray(opened.attributes.length);
    draft.name = plain.spanName;
    draft.attributes = new Writer(plain.attributes.length + rest.length);
    draft.attributes.bytes(plain.attributes);
    draft.attributes.bytes(rest);
  }

  /** A request has no ref, so its agent's stands for it. */
  #writeCause(out: Writer, cause: Frame): void {
    const { span } = this.#attributes;
    span.causeType.write(out, spanTypeOf(cause));
    span.causeRef.write(out, span.targetRef.allow(cause.request ? cause.parent!.ref : cause.ref));
    span.causeIndex.write(out, cause.firstIndex);
  }

  #describeOverflow(draft: SpanDraft, firstIndex: number, lastIndex: number): void {
    const { spanName, attributes } = this.#attributes.template(OVERFLOW_TYPE, undefined);
    draft.name = spanName;
    draft.attributes.bytes(attributes);
    draft.attributes.bytes(this.#ofRun);
    this.builder.set(draft, this.#attributes.span.firstIndex, firstIndex);
    this.builder.set(draft, this.#attributes.span.lastIndex, lastIndex);
  }

  /** Some backends show a failure only by an event of this name. It is written if the mappings list it. */
  #markException(draft: SpanDraft, error: unknown, time: number, position: number): void {
    const rule = this.#rules.event("exception");
    const out = rule && this.builder.beginEvent(draft, rule, time, {});
    if (!out) return;
    this.builder.write(out, this.#attributes.exceptionType, errorTypeOf(error));
    this.builder.endEvent(draft, position);
  }

  /** Gives the frame its draft, unless the level hides it. Returns the frame's short name. */
  #draft(frame: Frame, ref: string | undefined, key: number, position: number): string | undefined {
    const template = this.#attributes.template(frame.type, ref);
    if (template.hiddenAtSummary && this.builder.level === "summary" && frame.parent) return template.name;
    const draft = (frame.draft = new SpanDraft(key, undefined, position, frame.start));
    draft.name = template.spanName;
    draft.attributes.bytes(template.attributes);
    draft.attributes.bytes(this.#ofRun);
    if (template.isRefLeftOut) this.builder.omissions.value(this.#attributes.span.targetRef.key);
    if (frame.type === "chat" || (frame.type === "tool" && this.#rules.ref("tool")?.operation === "execute_tool"))
      this.#setAgent(frame, draft);
    return template.name;
  }

  #setAgent(frame: Frame, draft: SpanDraft): void {
    let agent = frame.parent;
    while (agent && agent.type !== "agent") agent = agent.parent;
    if (agent)
      this.builder.set(draft, this.#attributes.span.agentName, this.#attributes.template("agent", agent.ref).name);
  }
}
