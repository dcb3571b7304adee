import type { JsonObject } from "../../json.js";
import { KIB } from "../../limits.js";
import { type Rules, rulesOf } from "../../mapping/rules.js";
import { errorTypeOf } from "../../mapping/span-builder.js";
import { RUN_KEYS } from "../../model/run-keys.js";
import { ROOT_KEY } from "../../otlp/block.js";
import type { Origin, ReadOptions, Step } from "../../model/items.js";
import { type MappedSpan, MappedSpans, type Values } from "../mapped-spans.js";
import { Notices, Violation } from "../violation.js";
import { identityOf } from "./identity.js";
import { checkResponse, type Outcome, type Response } from "./response.js";
import { type Nest, nestSteps, type StepNode } from "./step-tree.js";

const BLOCK_BYTES = 256 * KIB;
const MAX_TOOLS_IN_SUMMARY = 256;

const failureOf = ({ ok, status }: Outcome): string | undefined => (ok ? undefined : status);

/** Lays steps end to end, each inside its parent. */
class StepSpans {
  readonly tools = new Set<string>();
  /** The root's attributes that name the last step to fail by itself, and not through a step inside it. */
  cause: Values = {};
  #causeNumber = -1;
  readonly #spans: MappedSpans;
  readonly #rules: Rules;

  constructor(spans: MappedSpans, rules: Rules) {
    this.#spans = spans;
    this.#rules = rules;
  }

  /** Walks the steps with a stack, since they may nest too deep for recursion. */
  *encode({ children }: Nest, root: MappedSpan, start: number): Generator<Step> {
    const spans = this.#spans;
    const open: { node?: StepNode; span: MappedSpan; rest: Iterator<StepNode>; start: number; next: number }[] = [
      { span: root, rest: children.values(), start, next: start },
    ];
    for (let top; (top = open.at(-1));) {
      const { done, value: node } = top.rest.next();
      if (done) {
        if (open.pop()!.node) this.#close(top.node!, top.span, top.start + top.node!.millis);
        if (spans.builder.pendingBytes >= BLOCK_BYTES) yield { kind: "spans", block: spans.builder.take() };
        continue;
      }
      const span = spans.open(node.type, top.span, node.number, node.number, top.next);
      for (const decision of node.step.decisions ?? [])
        spans.record(span, this.#rules.event("decision"), top.next, decision, node.number);
      open.push({ node, span, rest: node.children.values(), start: top.next, next: top.next });
      top.next += node.millis;
    }
  }

  #close({ step, type, name, number, last, iteration }: StepNode, span: MappedSpan, end: number): void {
    const spans = this.#spans;
    const { id, calls, outcome, decisions, millis } = step;
    // The whole id is judged: the last part of a path or a key would pass alone.
    const label =
      type === "tool"
        ? spans.allow("gen_ai.tool.name", calls)
        : spans.allow("pilotage.step.id", id) && spans.allow("pilotage.step.id", name);
    if (type === "tool" && label && this.tools.size < MAX_TOOLS_IN_SUMMARY) this.tools.add(label);
    if (!outcome.ok && number > this.#causeNumber) {
      this.#causeNumber = number;
      this.cause = {
        "pilotage.failure.step_id": spans.allow("pilotage.step.id", id),
        "touba.failure.target_ref": spans.allow("gen_ai.tool.name", calls),
        "touba.failure.span_type": type,
        "touba.failure.sequence_index": number,
      };
    }
    const passes = type === "loop" ? decisions!.filter(({ took }) => took === "continue").length : 0;
    spans.close(
      span,
      { end, closedAt: last, label, error: failureOf(outcome), isTimed: millis !== undefined },
      {
        "gen_ai.tool.name": calls,
        "pilotage.step.id": id,
        "pilotage.step.status": outcome.status,
        "pilotage.step.iteration": iteration,
        "pilotage.step.t_ms": millis,
        "pilotage.branch.took": type === "branch" ? decisions!.at(-1)?.took : undefined,
        // Condensed decisions cannot be counted.
        "pilotage.loop.iterations": passes || (type === "loop" && last === number) ? passes : undefined,
        "touba.sequence.first": number,
        "touba.sequence.last": last,
      },
    );
  }
}

export function* readResponse(body: JsonObject, path: string, origin: Origin, options: ReadOptions): Generator<Step> {
  const rules = rulesOf(options.mappings.pilotage!);
  const notices = new Notices(options.strict);
  const spans = new MappedSpans(rules, options.level, {
    "touba.run.id": body.run_id,
    "touba.event.time_source": "sequence_projection",
  });
  const runId = spans.allow("touba.run.id", body.run_id);
  const { traceId, place } = identityOf(body, origin);
  let response: Response;
  let nest: Nest;
  try {
    response = checkResponse(body, path, notices);
    nest = nestSteps(response.steps, `${path}.trace.steps`);
  } catch (error) {
    if (!(error instanceof Violation)) throw error;
    return yield { ...error.toRefusal(), runId, identity: traceId, runKey: RUN_KEYS.id("pilotage", runId) };
  }

  // A response is saved after its run, so the run ends there.
  const start = Math.max(1, Math.floor(origin.modifiedAt) - nest.millis);
  const end = start + nest.millis;
  const { outcome } = response;
  const root = spans.open("run", undefined, ROOT_KEY, 0, start);
  const steps = new StepSpans(spans, rules);
  for (const diagnostic of response.diagnostics) spans.record(root, rules.event("diagnostic"), start, diagnostic, 0);
  yield* steps.encode(nest, root, start);
  spans.close(
    root,
    { end, closedAt: nest.last, label: undefined, error: failureOf(outcome) },
    {
      "touba.run.status": outcome.status,
      ...(!outcome.ok && steps.cause),
      "pilotage.trace.level": response.level ?? "none",
      "touba.sequence.first": 0,
      "touba.sequence.last": nest.last,
    },
  );
  // An engine may add statuses, but `running` is our word for a run without an outcome.
  const status = outcome.status === "running" ? undefined : spans.allow("touba.run.status", outcome.status);
  yield {
    kind: "segment",
    format: "pilotage",
    traceId,
    family: traceId,
    place,
    fingerprint: 0,
    level: options.level,
    position: nest.last + 1,
    finished: true,
    spans: spans.builder.take(),
    summary: {
      runId,
      entry: undefined,
      status: status ?? (outcome.ok ? "success" : "partial"),
      reason: undefined,
      error: outcome.ok ? undefined : errorTypeOf(outcome.status),
      start,
      end,
      timed: false,
      agents: [],
      tools: [...steps.tools],
      figures: spans.figures(response.steps.some(({ millis }) => millis !== undefined)),
    },
    omitted: spans.builder.omissions.values,
    notices: [...notices.take(), ...spans.builder.omissions.notices(runId, traceId)],
  };
}
