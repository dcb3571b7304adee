// Touba records no W3C trace context, but a caller controls two fields that can hold a `traceparent`: the end of the
// run id, and the event id of a trigger. Nothing but the ids and flags of a valid one is taken from either.
import type { JsonObject } from "../../json.js";
import type { NamedCaller, SpanReference } from "../../model/items.js";

const TRACEPARENT_LENGTH = 55;
const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})$/;

/** The kinds that open a segment. None ends a span, so the caller is known before any span needs its ids. */
const OPENING =
  /^(?:run_started|package_admission_verified|budget_\w+|kill_switch_enabled|trigger_event_\w+|human_approval_checkpoint_loaded|parallel_group_resumed)$/;
/** Too few to overflow the root, which would end a span. */
const MAX_OPENING_EVENTS = 32;

function spanIn(text: unknown): SpanReference | undefined {
  const match = typeof text === "string" ? TRACEPARENT.exec(text) : null;
  return match ? { traceId: match[1]!, spanId: match[2]!, traceFlags: parseInt(match[3]!, 16) } : undefined;
}

/** Finds a segment's caller in its header and its opening events. */
export class Carriers {
  caller: NamedCaller | undefined;
  /** False once no later event can change `caller`. */
  isOpening = true;
  #isResume: boolean;
  #position = 0;

  constructor(run: JsonObject, runId: string) {
    this.#isResume = run.segment_id !== undefined;
    this.#name(spanIn(runId.slice(-TRACEPARENT_LENGTH)));
  }

  add(kind: string, index: number, payload: JsonObject): void {
    this.isOpening = this.#position < MAX_OPENING_EVENTS && OPENING.test(kind);
    if (!this.isOpening) return;
    const resumes = index > this.#position || /^(?:human|parallel)/.test(kind);
    if (resumes && !this.#isResume) {
      this.#isResume = true;
      this.#name(this.caller?.span);
    }
    if (kind === "trigger_event_received" && !this.caller) this.#name(spanIn(payload.event_id));
    this.#position++;
  }

  #name(span: SpanReference | undefined): void {
    if (span) this.caller = { span, isResume: this.#isResume, knownAt: this.#position };
  }
}
