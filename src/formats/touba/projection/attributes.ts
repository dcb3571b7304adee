import type { Attribute } from "../../../mapping/attribute.js";
import { inferenceKindOf } from "../../../mapping/inference-kind.js";
import { perRules, type Rules } from "../../../mapping/rules.js";
import type { SpanBuilder } from "../../../mapping/span-builder.js";
import { StringCache } from "../../../mapping/string-cache.js";
import { Writer } from "../../../otlp/writer.js";

const SPAN_KEYS = {
  agentId: "gen_ai.agent.id",
  agentName: "gen_ai.agent.name",
  operation: "gen_ai.operation.name",
  provider: "gen_ai.provider.name",
  model: "gen_ai.request.model",
  finishReasons: "gen_ai.response.finish_reasons",
  toolName: "gen_ai.tool.name",
  toolType: "gen_ai.tool.type",
  dollars: "gen_ai.usage.cost",
  workflowName: "gen_ai.workflow.name",
  httpStatus: "http.response.status_code",
  inferenceKind: "openinference.span.kind",
  sessionId: "session.id",
  invocationId: "touba.agent.invocation_id",
  airDigest: "touba.air.digest",
  graphRef: "touba.air.flow_graph_ref",
  nodeId: "touba.air.node_id",
  ownerRef: "touba.air.owner_ref",
  sourceLine: "touba.air.source_line",
  currency: "touba.cost.currency",
  micros: "touba.cost.micros",
  unsettled: "touba.cost.unsettled",
  unknownEvents: "touba.count.unknown",
  entryRef: "touba.entry.ref",
  timeSource: "touba.event.time_source",
  causeIndex: "touba.failure.sequence_index",
  causeType: "touba.failure.span_type",
  causeRef: "touba.failure.target_ref",
  moduleRef: "touba.module.ref",
  parallelId: "touba.parallel.id",
  branchIndex: "touba.parallel.index",
  attempts: "touba.provider.attempts",
  runId: "touba.run.id",
  reason: "touba.run.reason",
  segmentId: "touba.run.segment_id",
  status: "touba.run.status",
  firstIndex: "touba.sequence.first",
  lastIndex: "touba.sequence.last",
  endedBy: "touba.span.ended_by",
  incomplete: "touba.span.incomplete",
  restored: "touba.span.restored",
  type: "touba.span.type",
  targetRef: "touba.target.ref",
  totalMicros: "touba.total_cost.micros",
  totalUnsettled: "touba.total_cost.unsettled",
};

/** What all spans of one type and ref have in common. */
interface Template {
  spanName: string;
  /** The part of the ref after its last slash, if it may be exported. */
  name: string | undefined;
  hiddenAtSummary: boolean;
  attributes: Uint8Array;
  /** The guard refused its ref. */
  isRefLeftOut: boolean;
}

const CACHED_TEMPLATES = 1024;

/** The attributes that Touba's spans can have, as the mappings allow them. */
export class ToubaAttributes {
  readonly span: Record<keyof typeof SPAN_KEYS, Attribute>;
  readonly eventIndex: Attribute;
  readonly eventNodeId: Attribute;
  readonly exceptionType: Attribute;
  readonly #rules: Rules;
  readonly #scratch = new Writer();
  readonly #templates = new Map<string, StringCache<Template>>();

  constructor(rules: Rules) {
    this.#rules = rules;
    this.span = Object.fromEntries(
      Object.entries(SPAN_KEYS).map(([name, key]) => [name, rules.attribute(key)]),
    ) as typeof this.span;
    this.eventIndex = rules.eventAttribute("touba.event.sequence_index");
    this.exceptionType = rules.eventAttribute("exception.type");
    this.eventNodeId = rules.eventAttribute("touba.air.node_id");
  }

  template(type: string, ref: string | undefined): Template {
    let byRef = this.#templates.get(type);
    if (!byRef) this.#templates.set(type, (byRef = new StringCache(CACHED_TEMPLATES)));
    let template = byRef.get(ref ?? "");
    if (!template) {
      template = this.#build(type, ref);
      if (!template.isRefLeftOut) byRef.set(ref ?? "", template);
    }
    return template;
  }

  /** The attributes that every span of a run has, encoded. */
  ofRun(builder: SpanBuilder, runId: string, isSession: boolean, timeSource: string | undefined): Uint8Array {
    const out = this.#scratch;
    out.length = 0;
    builder.write(out, this.span.runId, runId);
    if (isSession && this.span.runId.allow(runId)) builder.write(out, this.span.sessionId, runId);
    builder.write(out, this.span.timeSource, timeSource);
    return Buffer.from(out.view());
  }

  #build(type: string, ref: string | undefined): Template {
    const { span } = this;
    const { operation, name: word, level } = this.#rules.ref(type) ?? { name: type };
    // The whole ref is judged: the last part of a path or a key would pass alone.
    const allowedRef = span.targetRef.allow(ref);
    const name = span.targetRef.allow(allowedRef?.slice(allowedRef.lastIndexOf("/") + 1));
    const out = new Writer();
    span.operation.write(out, operation);
    span.type.write(out, type);
    span.targetRef.write(out, allowedRef);
    if (operation === "invoke_workflow") span.workflowName.write(out, name);
    if (operation === "invoke_workflow" || operation === "invoke_agent") span.agentName.write(out, name);
    if (operation === "invoke_agent") span.agentId.write(out, allowedRef);
    span.inferenceKind.write(out, inferenceKindOf(operation));
    if (operation === "execute_tool") {
      span.toolName.write(out, name);
      span.toolType.write(out, "function");
    }
    return {
      spanName: name ? `${word} ${name}` : word,
      name,
      hiddenAtSummary: level === "full",
      attributes: out.take(),
      isRefLeftOut: Boolean(ref) && !allowedRef && span.targetRef.exported,
    };
  }
}

export const attributesOf: (rules: Rules) => ToubaAttributes = perRules((rules) => new ToubaAttributes(rules));
