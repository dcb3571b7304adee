// Touba's rules for each event and for the end of a segment, in Touba's order.
import { isNonBlank, isObject, type JsonObject, objectOrEmpty } from "../../../json.js";
import { guard } from "../../../mapping/guards.js";
import type { EventRule, Rules } from "../../../mapping/rules.js";
import { type Notices, Violation } from "../../violation.js";
import { checkKeys, mismatch, refuseForbidden, reportLeaks, requireText, unsupported } from "./checks.js";
import type { Mode, RunHeader } from "./header-rules.js";
import { type Finding, LeakScan } from "./leak-rules.js";
import { parseInstant } from "./timestamps.js";
import { CONTEXT_KEYS, DOCUMENTED_ONLY_KIND, EVENT_KEYS, FAILURE_FAMILIES, pathOf, STATUSES } from "./vocabulary.js";

export interface TraceContext {
  span_id: string;
  target_ref: string;
  parent_span_id?: string;
  agent_invocation_id?: string;
}

/** An event that has passed. Only what the rules check is typed. */
export interface CheckedEvent {
  /** Empty for a kind that the mappings do not list. */
  kind: string;
  rule: EventRule | undefined;
  index: number;
  /** NaN without `observed_at`. */
  observedAt: number;
  payload: JsonObject;
  airRef: JsonObject;
  context: TraceContext | undefined;
}

const leaks = new LeakScan();
const PLAIN_KIND = /^[a-z]{2,16}(?:_[a-z]{2,16}){1,7}$/;

/** Whether the id is the prefix and then the number, without building that string for each event. */
function isNumbered(id: string, prefix: string, number: number): boolean {
  let at = id.length;
  for (let rest = number; rest > 0; rest = Math.floor(rest / 10))
    if (id.charCodeAt(--at) !== 48 + (rest % 10)) return false;
  return at === prefix.length && id.indexOf(prefix) === 0;
}

export class EventChecker {
  /** The number of events that have passed. */
  #position = 0;
  readonly #run: RunHeader;
  readonly #mode: Mode;
  readonly #rules: Rules;
  readonly #notices: Notices;
  readonly #idPrefix: string;
  /** Ids of the expected shape cannot repeat, so only the others are remembered, with their positions. */
  readonly #oddIds = new Set<string>();
  readonly #oddPositions = new Set<number>();
  #firstIndex = 0;
  #terminal: JsonObject | undefined;

  constructor(run: RunHeader, mode: Mode, rules: Rules, notices: Notices) {
    this.#run = run;
    this.#mode = mode;
    this.#rules = rules;
    this.#notices = notices;
    this.#idPrefix = run.segment_id ? `event:${run.run_id}:${run.segment_id}:` : `event:${run.run_id}:`;
  }

  /** The JSON path of the event being checked. */
  #path(tail: string = ""): string {
    return `$.events[${this.#position}]${tail}`;
  }

  /** Checks events up to the first that breaks a rule. */
  checkAll(events: unknown[]): { passed: CheckedEvent[]; fault?: Violation } {
    const findings = events.map((event) => leaks.scan(event));
    const passed: CheckedEvent[] = [];
    try {
      for (let i = 0; i < events.length; i++) passed.push(this.check(events[i], findings[i]));
      return { passed };
    } catch (fault) {
      if (fault instanceof Violation) return { passed, fault };
      throw fault;
    }
  }

  check(event: unknown, findings: Finding[] = leaks.scan(event)): CheckedEvent {
    if (!isObject(event)) throw mismatch(this.#path(), "an object");
    if (this.#position === 0) this.#checkFirst(event);
    if (this.#terminal) throw new Violation("TraceTerminalInvalid", this.#path(), "follows run_completed");
    if (!EVENT_KEYS.covers(event)) checkKeys(event, EVENT_KEYS, this.#path(), this.#rules, this.#notices);
    const observedAt = event.observed_at === undefined ? NaN : parseInstant(event.observed_at);
    if (Number.isNaN(observedAt) && event.observed_at !== undefined) {
      throw new Violation(
        "TraceTimestampInvalid",
        this.#path(".observed_at"),
        "must be a UTC instant with three decimals",
      );
    }
    const rule = this.#ruleOf(event.kind);
    const kind = rule?.kind ?? "";
    if (findings.length) refuseForbidden(findings, this.#path(), this.#rules);
    const payload = objectOrEmpty(event.payload);
    const context = payload.trace_context === undefined ? undefined : this.#checkContext(payload.trace_context);
    this.#checkPayload(kind, rule, payload);
    const index = this.#checkIdentity(event);
    if (findings.length) reportLeaks(findings, this.#path(), this.#rules, this.#notices);
    if (kind === "run_completed") this.#terminal = payload;
    this.#position++;
    return { kind, rule, index, observedAt, payload, airRef: objectOrEmpty(event.air_ref), context };
  }

  checkEnd(): void {
    if (this.#position < 2) throw new Violation("TraceTerminalInvalid", "$.events", "must hold at least two events");
    const last = `$.events[${this.#position - 1}]`;
    if (!this.#terminal)
      throw new Violation("TraceTerminalInvalid", `${last}.kind`, "the last event must be run_completed");
    if (!STATUSES.has(this.#terminal.status)) {
      throw new Violation("MachineEnumUnknown", `${last}.payload.status`, `must be one of ${[...STATUSES].join(", ")}`);
    }
    requireText(this.#terminal.reason, `${last}.payload.reason`);
  }

  #checkFirst({ sequence_index: index, kind }: JsonObject): void {
    if (typeof index !== "number" || !Number.isSafeInteger(index) || index < 0) {
      throw new Violation("TraceSequenceInvalid", this.#path(".sequence_index"), "must be a whole number, 0 or more");
    }
    if (kind !== "run_started")
      throw new Violation("TraceStartInvalid", this.#path(".kind"), "the first event must be run_started");
    this.#firstIndex = index;
  }

  #ruleOf(kind: unknown): EventRule | undefined {
    if (!isNonBlank(kind)) throw new Violation("MachineEnumUnknown", this.#path(".kind"), "must name an event kind");
    const rule = this.#rules.event(kind);
    if (!rule || rule.kind === DOCUMENTED_ONLY_KIND) {
      const named = PLAIN_KIND.test(kind) && guard("code", kind) ? ` (${kind})` : "";
      this.#notices.tolerate(
        "MachineEnumUnknown",
        this.#path(".kind"),
        `is an event kind that this release does not know${named}`,
      );
    } else if (rule.kind === "admission_refused") {
      throw new Violation("TraceAdmissionInvalid", this.#path(".kind"), "admission_refused cannot stand in a run");
    }
    return rule;
  }

  #checkContext(context: unknown): TraceContext {
    const at = ".payload.trace_context";
    if (!isObject(context)) throw mismatch(this.#path(at), "an object");
    if (!CONTEXT_KEYS.covers(context)) checkKeys(context, CONTEXT_KEYS, this.#path(at), this.#rules, this.#notices);
    let blank = !isNonBlank(context.span_id) ? "span_id" : !isNonBlank(context.target_ref) ? "target_ref" : undefined;
    for (const key in context) if (!isNonBlank(context[key]) && CONTEXT_KEYS.has(key)) blank ??= key;
    if (blank) throw mismatch(this.#path(`${at}.${blank}`), "a non-blank string");
    const checked = context as unknown as TraceContext;
    if (!checked.span_id.startsWith("span:") || checked.span_id === checked.parent_span_id) {
      throw new Violation(
        "TraceCorrelationInvalid",
        this.#path(at),
        "span_id must begin with span: and differ from parent_span_id",
      );
    }
    return checked;
  }

  #checkPayload(kind: string, rule: EventRule | undefined, payload: JsonObject): void {
    if (payload.call_started_event_id !== undefined && !isNonBlank(payload.call_started_event_id)) {
      throw mismatch(this.#path(".payload.call_started_event_id"), "a non-blank string");
    }
    if (rule && !rule.knownKeys.covers(payload)) this.#noteUnlisted(rule, payload);
    if (kind !== "failure_detected") return;
    requireText(payload.runtime_error_code, this.#path(".payload.runtime_error_code"));
    if (!FAILURE_FAMILIES.has(payload.failure_family)) {
      throw new Violation(
        "MachineEnumUnknown",
        this.#path(".payload.failure_family"),
        `must be one of ${[...FAILURE_FAMILIES].join(", ")}`,
      );
    }
  }

  #noteUnlisted(rule: EventRule, payload: JsonObject): void {
    for (const key in payload) {
      if (rule.knownKeys.has(key)) continue;
      const path = this.#path(`.payload${pathOf(this.#rules, [key])}`);
      this.#notices.note("PayloadKeyUnknown", path, "is a field that the mappings do not list; it is not exported");
    }
  }

  #checkIdentity({ event_id: id, run_id: runId, sequence_index: actual }: JsonObject): number {
    const index = this.#firstIndex + this.#position;
    if (!isNonBlank(id)) throw mismatch(this.#path(".event_id"), "a non-blank string");
    const isExpected = isNumbered(id, this.#idPrefix, index + 1);
    if (this.#mode === "document" && (!isExpected || this.#oddIds.size)) this.#checkUnique(id, isExpected);
    if (runId !== this.#run.run_id) throw unsupported(this.#path(".run_id"), "the header's run id");
    if (actual !== index || index > Number.MAX_SAFE_INTEGER) {
      throw new Violation(
        "TraceSequenceInvalid",
        this.#path(".sequence_index"),
        "must be one more than the index before it",
      );
    }
    if (this.#mode === "stream" && !isExpected) {
      throw new Violation(
        "TraceEventIdentityInvalid",
        this.#path(".event_id"),
        "must be built from the run id and the sequence index",
      );
    }
    return index;
  }

  #checkUnique(id: string, isExpected: boolean): void {
    const claimed = Number(id.slice(this.#idPrefix.length)) - 1;
    const earlier = claimed - this.#firstIndex;
    const repeatsExpected =
      Number.isInteger(earlier) &&
      earlier >= 0 &&
      earlier < this.#position &&
      !this.#oddPositions.has(earlier) &&
      id === this.#idPrefix + (claimed + 1);
    if (repeatsExpected || this.#oddIds.has(id)) {
      throw new Violation("DuplicateTraceEventId", this.#path(".event_id"), "repeats an earlier event's id");
    }
    if (isExpected) return;
    this.#oddIds.add(id);
    this.#oddPositions.add(this.#position);
  }
}
