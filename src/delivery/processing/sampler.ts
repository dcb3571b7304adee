import { hash } from "node:crypto";
import { isCounter } from "../../formats/touba/index.js";
import { ROUTINE_REFUSAL } from "../../model/items.js";
import { SPAN } from "../../otlp/fields.js";
import type { Edit, Field, WireSpan } from "../../otlp/wire-span.js";
import type { Sampling } from "./settings.js";
import { isRoot, isUnderCaller, RUN_ID, SPAN_TYPE, type Stretch } from "./stretches.js";
import { KEEP_ALL, passes, randomnessIn, thresholdOf, withThreshold } from "./trace-state.js";

/** The kinds of approvals, questions, refusals and limits that were hit. */
const GOVERNED =
  /^(?:human_approval|tool_approval|agent_human_review|user_interaction)_|_refused|_(?:exceeded|limited)$/;

export const isGoverned = (span: WireSpan, event: Field): boolean =>
  GOVERNED.test(span.nameOf(event)) && span.attribute("touba.payload.reason", event) !== ROUTINE_REFUSAL;

export function hasGovernedEvent(span: WireSpan): boolean {
  for (const field of span.fields) if (field.tag === SPAN.event && isGoverned(span, field)) return true;
  return false;
}

/** The sampling decision for a segment. With neither flag it is undecided, and its spans wait. */
export interface Verdict {
  isKept?: boolean;
  /** It has ended and was not kept, and nor is anything that comes late. */
  isDropped?: boolean;
  /** The trace state that its spans are given, with the sampling threshold. Without it they keep their own. */
  traceState?: string;
}

export class Sampler {
  readonly #sampling: Sampling;
  readonly #threshold: string | undefined;

  constructor(sampling: Sampling) {
    this.#sampling = sampling;
    this.#threshold = thresholdOf(sampling.share);
  }

  /** Brings a verdict up to date with more of its segment. */
  judge({ segment, spans }: Stretch, verdict: Verdict): void {
    // A segment that was begun before sampling was configured is sent to its end.
    if (verdict.isDropped || (verdict.isKept && !verdict.traceState) || !spans.length) return;
    if (this.#sampling.followsCaller && isUnderCaller(segment)) return void (verdict.isKept = true);
    // A run that a rule keeps gets threshold 0 even if chance kept it too, or a backend would count it as many runs.
    const isKeptByRule = spans.some((span) => this.#matchesKeepRule(span, segment));
    if (verdict.isKept && !isKeptByRule) return;
    const given = traceStateOf(spans[0]!, segment);
    const threshold = isKeptByRule ? KEEP_ALL : this.#threshold;
    if (threshold === undefined || !passes(randomnessIn(given) ?? segment.slice(18, 32), threshold)) return;
    verdict.isKept = true;
    verdict.traceState = withThreshold(given, threshold);
  }

  #matchesKeepRule(span: WireSpan, segment: string): boolean {
    const { failed, governed, slowerThanMillis, costlierThan } = this.#sampling.keep;
    if (governed && hasGovernedEvent(span)) return true;
    if (!isRoot(span, segment)) return false;
    if (failed && span.hasError) return true;
    if (span.millis(SPAN.end) - span.millis(SPAN.start) > (slowerThanMillis ?? Infinity)) return true;
    if (!costlierThan) return false;
    return Number(span.attribute(`touba.total_cost.micros.${costlierThan.currency}`)) > costlierThan.micros;
  }
}

/** A run's segments have different trace ids, so they take their randomness from its id. A caller's trace has its own. */
function traceStateOf(span: WireSpan, segment: string): string {
  if (isUnderCaller(segment)) return span.text(SPAN.traceState) ?? "";
  // Only Touba's runs are resumed, and other formats count their ids up.
  const runId = span.attribute(SPAN_TYPE) && span.attribute(RUN_ID);
  return typeof runId === "string" && !isCounter(runId) ? `ot=rv:${hash("sha256", runId).slice(0, 14)}` : "";
}

const isTraceState = ({ tag }: Field): boolean => tag === SPAN.traceState;

export const traceStateEdit = (traceState: string): Edit => ({
  drops: isTraceState,
  add: (out) => out.string(SPAN.traceState, traceState),
});
