import { IS_INCOMPLETE } from "../otlp/late-ends.js";
import { callOf, type CallSpan, DETAILS, errorOf, EVENT_INDEX, nameOf, PAYLOAD } from "./call-spans.js";
import type { Failure } from "./story-types.js";

const MAX_INSIDE = 8;
const REPORTS = new Set(["failure_detected", "trigger_execution_failed"]);

/** Touba's own error texts, by the index of their event. */
export type Messages = ReadonlyMap<number, string>;

/** It did not fail itself: its run was cancelled, or given up on. */
export const isCutShort = ({ attributes }: CallSpan): boolean =>
  attributes["touba.span.ended_by"] === "cancellation" || attributes[IS_INCOMPLETE] === true;

export function sourceOf({ attributes }: CallSpan): Failure["source"] {
  const line = attributes["touba.air.source_line"];
  const owner = attributes["touba.air.owner_ref"] as string | undefined;
  return typeof line === "number" ? { owner_ref: owner ?? null, line } : null;
}

/**
 * One failure, on its way from the call where it began through the spans around it. Those complete the account: Touba
 * gives a source line to call sites only, and reports the failure of a request or a branch at the call site around it.
 */
export class FailureTrail {
  readonly failure: Failure;
  readonly isCutShort: boolean;
  /** The index of the first event of the call where it began. */
  readonly originIndex: number;
  /** The span that it reaches next. */
  nextId: string | null = null;
  /** The calls on the way, up to the first source line, that began in an earlier segment. Their lines are there. */
  readonly restoredRefs: string[] = [];
  readonly #messages: Messages | undefined;
  readonly #endIndex: number;
  #isReported = false;

  constructor(traceId: string, origin: CallSpan, messages: Messages | undefined) {
    const { attributes, events } = origin;
    const code = errorOf(origin) ?? "";
    const attempts = Number(attributes["touba.provider.attempts"]);
    const details: Failure["details"] = attempts > 1 ? { attempts } : {};
    this.failure = { ...callOf(traceId, origin), code, inside: [], source: null, timeout_ms: null, details };
    this.isCutShort = isCutShort(origin);
    this.originIndex = Number(attributes["touba.sequence.first"]);
    this.#messages = messages;
    // What it reported earlier were failures of its own calls.
    const reports = events.filter(({ name }) => name === "failure_detected");
    this.#endIndex = Number(reports.at(-1)?.attributes[EVENT_INDEX] ?? attributes["touba.sequence.last"] ?? 0);
    this.#learn(origin, true);
    const grant = code.includes("Timeout") ? events.find(({ name }) => name === "tool_binding_authorized") : undefined;
    this.failure.timeout_ms ??= (grant?.attributes[`${PAYLOAD}timeout_ms`] as number | undefined) ?? null;
  }

  get isComplete(): boolean {
    return this.#isReported && this.failure.source !== null && this.failure.inside.length >= MAX_INSIDE;
  }

  /** `isUnwound` is false once the failure has been caught. */
  passThrough(span: CallSpan, isUnwound: boolean): void {
    const { inside } = this.failure;
    const isRoot = "touba.run.status" in span.attributes;
    if (!isRoot && inside.length < MAX_INSIDE) inside.unshift(nameOf(span));
    this.#learn(span, isUnwound);
  }

  #learn(span: CallSpan, isUnwound: boolean): void {
    const { failure } = this;
    const { attributes, events, parentId } = span;
    this.nextId = parentId;
    failure.source ??= sourceOf(span);
    if (!failure.source && attributes["touba.span.restored"])
      this.restoredRefs.push(String(attributes["touba.target.ref"]));
    for (const { name, attributes: fields } of events) {
      if (this.#isReported && !isUnwound) return;
      const index = Number(fields[EVENT_INDEX] ?? Infinity);
      const code = fields[`${PAYLOAD}runtime_error_code`];
      const isOwn = REPORTS.has(name) && index >= this.#endIndex && (isUnwound || code === failure.code);
      if (!isOwn && !(name === "run_cancelled" && isUnwound)) continue;
      this.#isReported = true;
      failure.timeout_ms ??= (fields[`${PAYLOAD}provider_timeout_ms`] as number | undefined) ?? null;
      for (const key of DETAILS) {
        const value = fields[PAYLOAD + key];
        if (String(value ?? "")) failure.details[key] ??= Array.isArray(value) ? value.join(", ") : value!;
      }
      if (this.#messages?.has(index)) failure.message ??= this.#messages.get(index)!;
    }
  }
}
