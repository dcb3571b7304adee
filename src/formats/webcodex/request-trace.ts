import { hash } from "node:crypto";
import type { EventRule, Rules } from "../../mapping/rules.js";
import { errorTypeOf } from "../../mapping/span-builder.js";
import type { Level } from "../../model/mappings.js";
import { ROOT_KEY } from "../../otlp/block.js";
import { INCOMPLETE, type Segment, type Skip } from "../../model/items.js";
import { type MappedSpan, MappedSpans } from "../mapped-spans.js";
import type { Notices } from "../violation.js";
import type { LogEvent } from "./events.js";
import { Handler } from "./handler.js";
import { RunnerWork } from "./runner-work.js";

/**
 * Where the positions of a log without its first event begin. A folder that is evicted during its request is made
 * again by the next event, and what is written then must count as later than all that was read before.
 */
const AFTER_EVICTION = 2 ** 24;

export const traceIdOf = (serverTraceId: string): string => hash("sha256", `webcodex ${serverTraceId}`).slice(0, 32);

const skip = (reason: string): Skip => ({ kind: "skipped", reason });

/** One request's events, in the order written. A span depends only on the events up to the one that closes it. */
export class RequestTrace {
  brokenLines = 0;
  readonly #id: string;
  readonly #rules: Rules;
  readonly #notices: Notices;
  readonly #spans: MappedSpans;
  readonly #root: MappedSpan;
  readonly #handler = new Handler();
  readonly #runners: RunnerWork;
  readonly #hasBeginning: boolean;
  #position: number;
  #start: number;
  #latest: number;
  #unknownEvents = 0;
  #droppedEvents: number | undefined;

  constructor(first: LogEvent, rules: Rules, level: Level, notices: Notices) {
    this.#id = first.traceId;
    this.#rules = rules;
    this.#notices = notices;
    this.#hasBeginning = first.kind === "tool_request_received";
    this.#position = this.#hasBeginning ? 0 : AFTER_EVICTION;
    this.#start = this.#latest = first.time;
    this.#spans = new MappedSpans(rules, level, { "touba.run.id": first.traceId });
    this.#root = this.#spans.open("request", undefined, ROOT_KEY, 0, first.time);
    this.#runners = new RunnerWork(this.#spans, this.#root);
  }

  add(event: LogEvent, path: string): void {
    const position = this.#position++;
    // An event opens two spans at most.
    const key = 2 * position + 1;
    this.#latest = Math.max(this.#latest, event.time);
    const rule = this.#ruleOf(event, path);
    if (!rule) return void this.#unknownEvents++;
    if (this.#runners.add(event, rule, position, key)) return;
    if (this.#handler.hasEnded) this.#addLate(event, rule, position, key);
    else this.#addToRoot(event, rule, position);
  }

  /** Ends the trace: nothing may be added afterwards. */
  reading(): Segment | Skip {
    const handler = this.#handler;
    const { builder } = this.#spans;
    if (!handler.wasSeenAtWork) return skip("late events of a WebCodex trace that was evicted");
    if (handler.isToolCall === undefined) return skip("WebCodex request whose method is not known yet");
    if (!handler.isToolCall) return skip("WebCodex request that is not a tool call");
    const spans = builder.take();
    this.#runners.closeIncomplete(this.#latest, this.#position);
    if (!handler.hasEnded) this.#closeRoot(this.#latest, this.#position);
    const traceId = traceIdOf(this.#id);
    const tool = this.#toolName;
    const runId = this.#spans.allow("touba.run.id", this.#id);
    return {
      kind: "segment",
      format: "webcodex",
      traceId,
      family: traceId,
      fingerprint: 0,
      level: builder.level,
      position: this.#position,
      // No event seals a trace.
      finished: false,
      spans,
      openSpans: builder.take(),
      gap: this.#hasBeginning ? undefined : { position: AFTER_EVICTION, continued: this.#runners.ids },
      summary: {
        runId,
        entry: tool,
        status: this.#status ?? "running",
        reason: undefined,
        error: handler.failure && errorTypeOf(handler.failure),
        start: Math.floor(this.#start),
        end: Math.floor(this.#latest),
        timed: true,
        agents: [],
        tools: tool ? [tool] : [],
        figures: this.#spans.figures(true),
      },
      omitted: builder.omissions.values,
      notices: [...this.#notices.take(), ...builder.omissions.notices(runId, traceId)],
    };
  }

  get #toolName(): string | undefined {
    return this.#spans.allow("gen_ai.tool.name", this.#handler.values["gen_ai.tool.name"]);
  }

  get #status(): string | undefined {
    const { succeeded, hasEnded } = this.#handler;
    if (succeeded === undefined) return hasEnded ? "unknown" : undefined;
    return succeeded ? "success" : "failed";
  }

  #ruleOf({ kind, fields }: LogEvent, path: string): EventRule | undefined {
    const rule = this.#rules.event(kind);
    if (!rule) {
      this.#notices.tolerate("EventUnknown", `${path}.event`, "is not in the mappings, so its content is not exported");
      return undefined;
    }
    for (const key in fields) {
      if (!rule.knownKeys.has(key))
        this.#notices.tolerate("EventFieldUnknown", `${path}.*`, "is not in the mappings, so it is not exported");
    }
    return rule;
  }

  #addToRoot(event: LogEvent, rule: EventRule, position: number): void {
    const { kind, transport, time, fields } = event;
    const { duration_ms: sinceArrival, known_dropped_events: dropped } = fields;
    if (!this.#hasBeginning && transport && typeof sinceArrival === "number" && sinceArrival <= time)
      this.#root.draft.start = this.#start = Math.min(this.#start, time - sinceArrival);
    if (kind === "tool_trace_capture_gap")
      this.#droppedEvents = (this.#droppedEvents ?? 0) + (typeof dropped === "number" ? dropped : 0);
    this.#spans.record(this.#root, rule, time, fields, position);
    if (transport) this.#handler.add(event);
    if (this.#handler.hasEnded) this.#closeRoot(this.#latest, position);
  }

  /** The root may have been sent, so an event that matters gets a span of its own. */
  #addLate({ time, fields }: LogEvent, rule: EventRule, position: number, key: number): void {
    if (!rule.isGovernance(fields)) return;
    const span = this.#spans.open("late", this.#root, key, position, Math.max(time, this.#start));
    this.#spans.record(span, rule, time, fields, position);
    this.#spans.close(span, { end: time, closedAt: position, label: rule.kind }, {});
  }

  #closeRoot(end: number, closedAt: number): void {
    const { values, hasEnded, failure } = this.#handler;
    const status = this.#status;
    const hasGaps = !this.#hasBeginning || this.brokenLines > 0 || this.#droppedEvents !== undefined;
    this.#spans.close(
      this.#root,
      { end, closedAt, label: this.#toolName, error: status ? failure : INCOMPLETE },
      Object.assign(
        {
          "touba.run.status": status ?? "incomplete",
          "touba.span.incomplete": hasEnded ? undefined : true,
          "webcodex.coverage": hasGaps ? "incomplete" : undefined,
          "webcodex.dropped_events": this.#droppedEvents,
          "webcodex.broken_lines": this.brokenLines || undefined,
          "webcodex.count.unknown": this.#unknownEvents || undefined,
        },
        values,
      ),
    );
  }
}
