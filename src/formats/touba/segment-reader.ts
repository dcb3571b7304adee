import { codeOf } from "../../errors.js";
import { isObject, type JsonObject, objectOrEmpty } from "../../json.js";
import { Omissions } from "../../mapping/omissions.js";
import { type Rules, rulesOf } from "../../mapping/rules.js";
import { INCOMPLETE, type ReadOptions, type Refusal, type Segment, type Skip } from "../../model/items.js";
import { diagnosticOf, Notices, Violation } from "../violation.js";
import { refuseForbidden, reportLeaks } from "./rules/checks.js";
import { type CheckedEvent, EventChecker } from "./rules/event-rules.js";
import { checkAdmission, checkHeader, type Mode, type RunHeader } from "./rules/header-rules.js";
import { ErrorMessages } from "./error-messages.js";
import { Identity, isCounter } from "./identity.js";
import { type TerminalEvent, runKeyOf } from "./refused-run.js";
import { LeakScan } from "./rules/leak-rules.js";
import { Projector } from "./projection/projector.js";
import { parseInstant } from "./rules/timestamps.js";
import { isKnownKey } from "./rules/vocabulary.js";

const AGGREGATE = "aggregate segment, which repeats other runs";

/**
 * Each stage takes this many events before the next stage does. With every stage run for each event in turn, their code
 * does not stay in the processor's caches, and reading takes a fifth longer.
 */
export const BATCH_EVENTS = 32;

const headerLeaks = new LeakScan();

interface SegmentOrigin {
  modifiedAt: number;
  /** Project the schedule runner's aggregate too, though it only repeats other segments. */
  takesAggregate?: boolean;
  /** The journal row's id. */
  segmentId?: string | undefined;
}

/**
 * Validates and projects one segment: the one path that every source of Touba events takes.
 * Call `begin`, `push` for each batch of events, and `end` if no more can come. They throw a `Violation` at the first broken
 * rule; pass it to `refuse`, and use the reader no further.
 */
export class SegmentReader {
  /** The segment is an aggregate that is not wanted. This is known after its first event; push no more then. */
  isPassedOver = false;
  readonly #origin: SegmentOrigin;
  readonly #options: ReadOptions;
  readonly #rules: Rules;
  readonly #notices: Notices;
  readonly #messages: ErrorMessages | undefined;
  #run!: RunHeader;
  #checker!: EventChecker;
  #identity: Identity | undefined;
  #projector: Projector | undefined;
  /** Held back until the rules for the end have passed. */
  #terminal: CheckedEvent | undefined;
  #position = 0;
  #finished = false;
  /** What a diagnostic would describe. */
  #subject: unknown;
  #runId: unknown;

  constructor(origin: SegmentOrigin, options: ReadOptions) {
    this.#origin = origin;
    this.#options = options;
    this.#rules = rulesOf(options.mappings.touba!);
    this.#notices = new Notices(options.strict);
    this.#messages = options.messages ? new ErrorMessages() : undefined;
  }

  get sawTerminal(): boolean {
    return this.#terminal !== undefined;
  }

  get pendingBytes(): number {
    return this.#projector?.spans.builder.pendingBytes ?? 0;
  }

  /** Returns true for an admission refusal, which is then read whole. */
  begin(input: unknown, mode: Mode): boolean {
    const { events, ...header } = objectOrEmpty(input);
    this.#subject = isObject(input) ? header : input;
    this.#runId = objectOrEmpty(header.run).run_id;
    this.#run = checkHeader(input, mode, this.#rules, this.#notices);
    const admission =
      this.#run.admission === undefined
        ? undefined
        : checkAdmission(events as unknown[], this.#run, this.#rules, this.#notices);
    this.#checkLeaks(header, "$");
    this.#checker = new EventChecker(this.#run, mode, this.#rules, this.#notices);
    this.#identity = new Identity(header, this.#run.run_id, this.#origin.segmentId);
    if (admission) this.#readAdmission(admission);
    return admission !== undefined;
  }

  /** Events before a fault are projected, as if they had come one by one. */
  push(events: unknown[]): void {
    const { passed, fault } = this.#checker.checkAll(events);
    this.#messages?.add(events, passed);
    for (let i = 0; i < passed.length; i++) {
      const checked = passed[i]!;
      this.#subject = events[i];
      if (checked.kind === "run_completed") this.#terminal = checked;
      else if (this.#projector) this.#projector.push(checked);
      else this.#start(checked);
      if (this.isPassedOver) return;
      this.#identity!.add(events[i], checked);
      if (!this.#terminal) this.#position++;
    }
    if (!fault) return;
    this.#subject = events[passed.length];
    throw fault;
  }

  end(): void {
    this.#checker.checkEnd();
    this.#projector!.complete(this.#terminal!);
    this.#position++;
    this.#finished = true;
  }

  /** The spans that have ended since they were last taken, with placeholders for ids. */
  takeSpans(): Uint8Array {
    return this.#projector!.spans.builder.take();
  }

  /** The run so far; undefined before its first event. Open spans are cheaper to keep without their routine events. */
  progress(withRoutineEvents: boolean = true, error: string = INCOMPLETE): Segment | undefined {
    const [projector, identity] = [this.#projector, this.#identity];
    if (!projector || !identity) return undefined;
    const { builder } = projector.spans;
    const summary = projector.summary();
    const { omissions } = builder;
    const { traceId } = identity;
    const spans = builder.take();
    if (!this.#finished) {
      // What an open span leaves out is counted when it ends, not each time that it is encoded early.
      builder.omissions = new Omissions();
      projector.encodeOpen(error, withRoutineEvents);
    }
    builder.omissions = new Omissions();
    return {
      kind: "segment",
      format: "touba",
      traceId,
      family: identity.family,
      fingerprint: identity.fingerprint,
      level: this.#options.level,
      segmentId: this.#origin.segmentId,
      position: this.#position,
      finished: this.#finished,
      spans,
      openSpans: this.#finished ? undefined : builder.take(),
      summary,
      waitsUntil: this.#finished ? undefined : projector.waitsUntil(),
      caller: identity.carriers.caller,
      resumes: identity.resumes,
      resumesAt: identity.resumesAt,
      pauses: summary.status === "stopped" ? identity.pauses : undefined,
      messages: this.#messages?.byIndex,
      omitted: omissions.values,
      notices: [...this.#notices.take(), ...omissions.notices(summary.runId, traceId)],
    };
  }

  skip(): Skip {
    return { kind: "skipped", reason: AGGREGATE, segmentId: this.#origin.segmentId };
  }

  /**
   * Makes a refusal of what `begin`, `push` or `end` threw. A `TypeError` is a bug of ours, and refuses this run too, so
   * that it cannot stop all others for ever. Any other error is thrown again.
   */
  refuse(error: unknown, terminal: TerminalEvent = {}, givenRunId: unknown = this.#runId): Refusal {
    const isViolation = error instanceof Violation;
    if (!isViolation && (codeOf(error) || !(error instanceof TypeError))) throw error;
    const violation = isViolation
      ? error
      : new Violation(
          "InternalError",
          `$.events[${this.#position}]`,
          "could not be read, through a fault in touba-otel; please report it",
        );
    const runId = this.#rules.attribute("touba.run.id").allow(givenRunId);
    const family = this.#identity?.family;
    const beginning = family
      ? { family, isCounter: isCounter(this.#run.run_id), isTimed: this.#projector!.summary().timed }
      : undefined;
    return {
      ...violation.toRefusal(),
      runId,
      runKey: runKeyOf(runId, terminal, beginning),
      segmentId: this.#origin.segmentId,
      identity: this.#origin.segmentId ?? (family ? this.#identity!.traceId : undefined),
      diagnostic:
        this.#subject === undefined ? undefined : diagnosticOf(this.#subject, (key) => isKnownKey(this.#rules, key)),
      partial: isViolation ? this.progress(true, error.code) : undefined,
    };
  }

  #checkLeaks(value: JsonObject, path: string): void {
    const findings = headerLeaks.scan(value);
    refuseForbidden(findings, path, this.#rules);
    reportLeaks(findings, path, this.#rules, this.#notices);
  }

  #start(first: CheckedEvent): void {
    this.isPassedOver = first.payload.execution_kind === "trigger_runner" && !this.#origin.takesAggregate;
    this.#projector = new Projector(this.#run, first, this.#origin.modifiedAt, this.#rules, this.#options);
  }

  #readAdmission(event: JsonObject): void {
    this.#checkLeaks(event, "$.events[0]");
    const kind = "admission_refused";
    const payload = event.payload as JsonObject;
    const checked = {
      kind,
      rule: this.#rules.event(kind),
      index: 0,
      observedAt: parseInstant(event.observed_at),
      payload,
      airRef: {},
      context: undefined,
    };
    this.#start(checked);
    this.#identity!.add(event, checked);
    this.#projector!.complete(checked);
    this.#position = 1;
    this.#finished = true;
  }
}
