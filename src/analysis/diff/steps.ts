// A run as `diff` sees it: a tree of steps, each a call or a governance event, in the order of the trace.
import { OVERFLOW_TYPE } from "../../mapping/span-builder.js";
import type { Mapping } from "../../model/mappings.js";
import type { Attributes } from "../../otlp/decode.js";
import { Skimmer } from "../../otlp/skim.js";
import { callSpansOf, EVENT_INDEX, nameOf, TYPE_KEYS, typeOf } from "../call-spans.js";
import { governanceTest } from "../record.js";
import { comparedFields } from "./event-fields.js";

export type Facts = Record<string, string>;

export interface Step {
  kind: "call" | "event";
  /** A span's name, or an event's kind. */
  name: string;
  /** What else counts: a call's ref and outcome, or an event's fields. */
  facts: Facts;
  /** Its call site. It helps to find a difference, and is none itself. */
  line: number | undefined;
  order: number;
  /** The order of its steps does not count. */
  isParallel: boolean;
  steps: Step[];
  /** Equal for steps that are alike with all that they hold. `assignShapes` sets it. */
  shape: number;
}

const CALL_FACTS = Object.entries({
  "touba.target.ref": "ref",
  "touba.run.status": "status",
  "touba.run.reason": "reason",
  "error.type": "error",
  "touba.span.ended_by": "ended_by",
  "pilotage.branch.took": "took",
});
const [FIRST_INDEX, SOURCE_LINE] = ["touba.sequence.first", "touba.air.source_line"];

/** Events have no steps, and are most of a tree. */
const NO_STEPS: Step[] = [];

const stepOf = (kind: Step["kind"], name: string, facts: Facts, order: number): Step => ({
  kind,
  name,
  facts,
  line: undefined,
  order,
  isParallel: false,
  steps: kind === "call" ? [] : NO_STEPS,
  shape: 0,
});

function factsOf(attributes: Attributes, names: [key: string, fact: string][]): Facts {
  const facts: Facts = {};
  for (const [key, fact] of names) if (attributes[key] !== undefined) facts[fact] = String(attributes[key]);
  return facts;
}

/** One segment's root. `blocks` must have been made under `recordMappings`. */
export function segmentSteps(blocks: Iterable<Buffer>, mapping: Mapping): Step {
  const isGovernance = governanceTest(mapping);
  const compared = comparedFields(mapping);
  const keys = [CALL_FACTS, ...compared.values()].flat().map(([key]) => key);
  const skimmer = new Skimmer([...keys, ...TYPE_KEYS, FIRST_INDEX, SOURCE_LINE, EVENT_INDEX], "");
  const calls = new Map<string | null, Step>();
  const placed: [parentId: string | null, step: Step][] = [];
  // A run repeats itself, so equal facts are held once.
  const known = new Map<string, Facts>();
  const shared = (facts: Facts, key = JSON.stringify(facts)): Facts => known.get(key) ?? (known.set(key, facts), facts);
  let root!: Step;
  for (const block of blocks)
    for (const span of callSpansOf(block, skimmer)) {
      const { id, parentId, attributes, events, start_ms: start } = span;
      // How many overflow spans there are depends on the size of ids.
      const isOverflow = typeOf(span) === OVERFLOW_TYPE;
      for (const { name: kind, attributes: fields } of events) {
        if (!isGovernance(kind, fields)) continue;
        const order = Number(fields[EVENT_INDEX] ?? Number.MAX_SAFE_INTEGER);
        const facts = shared(factsOf(fields, compared.get(kind)!));
        placed.push([isOverflow ? parentId : id, stepOf("event", kind, facts, order)]);
      }
      if (isOverflow) continue;
      // A call that an event opens comes after that event.
      const order = Number(attributes[FIRST_INDEX] ?? start) + 0.5;
      const call = stepOf("call", nameOf(span), shared(factsOf(attributes, CALL_FACTS)), order);
      call.line = attributes[SOURCE_LINE] as number | undefined;
      call.isParallel = typeOf(span) === "parallel";
      calls.set(id, call);
      if ("touba.run.status" in attributes) root = call;
      else placed.push([parentId, call]);
    }
  for (const [parentId, step] of placed) (calls.get(parentId) ?? root).steps.push(step);
  for (const { steps } of calls.values()) steps.sort((a, b) => a.order - b.order);
  return root;
}
