import { stringOrNone } from "../../json.js";
import type { EventRule } from "../../mapping/rules.js";
import type { MappedSpan, MappedSpans, Values } from "../mapped-spans.js";
import type { LogEvent } from "./events.js";

/** The events that end a request, and what each says of it. */
const ENDINGS: Record<string, string | undefined> = {
  tool_runner_result_accepted: "result",
  tool_runner_job_terminal_accepted: "job_ended",
  tool_runner_request_cancelled: "cancelled",
};

interface RunnerRequest {
  span: MappedSpan;
  kind: unknown;
  requestId: unknown;
  jobId: unknown;
  /** The time of its last event before its Job's end. */
  latest: number;
  jobHasEnded: boolean;
}

/** The requests that one tool call sent to Runners. Each is a span, and so is a Job that one started. */
export class RunnerWork {
  readonly #spans: MappedSpans;
  readonly #root: MappedSpan;
  readonly #byRequestId = new Map<unknown, RunnerRequest>();
  readonly #byJobId = new Map<unknown, RunnerRequest>();
  readonly #openCalls = new Set<RunnerRequest>();
  readonly #openJobs = new Set<RunnerRequest>();

  constructor(spans: MappedSpans, root: MappedSpan) {
    this.#spans = spans;
    this.#root = root;
  }

  /** The ids of every request and Job met. */
  get ids(): string[] {
    return [...this.#byRequestId.keys(), ...this.#byJobId.keys()] as string[];
  }

  /** False when the event belongs to no open request. `key` and the one after it are free for spans. */
  add(event: LogEvent, rule: EventRule, position: number, key: number): boolean {
    const { kind, time, fields } = event;
    if (kind === "tool_trace_payload_captured") return this.#addPayload(event, rule, position);
    if (!kind.startsWith("tool_runner_")) return false;
    const request = this.#requestOf(event) ?? this.#open(event, position, key);
    if (!request) return false;
    const isOpen = this.#openCalls.has(request) || this.#openJobs.has(request);
    const ending = ENDINGS[kind];
    request.jobId ??= fields.runner_job_id;
    if (isOpen) this.#spans.record(request.span, rule, time, fields, position);
    if (ending === "job_ended") this.#addJob(request, time, position, key + 1);
    else request.latest = Math.max(request.latest, time);
    if (isOpen && ending) this.#close(request, time, position, { "webcodex.runner.ending": ending });
    return isOpen || ending === "job_ended";
  }

  /** Their endings may have been dropped, or be still to come, so they are not in error. */
  closeIncomplete(end: number, position: number): void {
    for (const request of [...this.#openCalls, ...this.#openJobs])
      this.#close(request, end, position, { "touba.span.incomplete": true });
  }

  #requestOf({ fields }: LogEvent): RunnerRequest | undefined {
    const requestId = stringOrNone(fields.runner_request_id);
    return requestId === undefined ? this.#byJobId.get(fields.runner_job_id) : this.#byRequestId.get(requestId);
  }

  /** Any of a request's events may be the first that was kept. */
  #open({ kind, time, fields }: LogEvent, position: number, key: number): RunnerRequest | undefined {
    const requestId = stringOrNone(fields.runner_request_id);
    const jobId = stringOrNone(fields.runner_job_id);
    if (requestId === undefined && jobId === undefined && kind !== "tool_runner_request_enqueued") return undefined;
    const start = Math.max(time, this.#root.draft.start);
    const span = this.#spans.open("runner", this.#root, key, position, start);
    const request = { span, kind: fields.runner_request_kind, requestId, jobId, latest: start, jobHasEnded: false };
    if (requestId !== undefined) this.#byRequestId.set(requestId, request);
    if (jobId !== undefined) this.#byJobId.set(jobId, request);
    (jobId === undefined ? this.#openCalls : this.#openJobs).add(request);
    return request;
  }

  /** In `full` mode a payload stands for a result and names no request, so the oldest open one is taken. */
  #addPayload({ time, fields }: LogEvent, rule: EventRule, position: number): boolean {
    const isResult = fields.phase === "runner_result";
    if (!isResult && fields.phase !== "runner_job_update") return false;
    const [request] = isResult && this.#openCalls.size ? this.#openCalls : this.#openJobs;
    if (!request) return false;
    this.#spans.record(request.span, rule, time, fields, position);
    const ending = this.#openCalls.size + this.#openJobs.size > 1 ? "result_by_order" : "result";
    if (isResult) this.#close(request, time, position, { "webcodex.runner.ending": ending });
    return true;
  }

  /** A Job's span opens at the position that closes it, so it counts as new even if its request was given up on. */
  #addJob(request: RunnerRequest, end: number, position: number, key: number): void {
    if (request.jobHasEnded) return;
    request.jobHasEnded = true;
    const span = this.#spans.open("job", request.span, key, position, request.latest);
    this.#spans.close(span, { end, closedAt: position, label: undefined }, { "webcodex.runner.job_id": request.jobId });
  }

  #close(request: RunnerRequest, end: number, closedAt: number, values: Values): void {
    const { span, kind, requestId, jobId } = request;
    this.#openCalls.delete(request);
    this.#openJobs.delete(request);
    const label = this.#spans.allow("webcodex.runner.request_kind", kind);
    const error = values["webcodex.runner.ending"] === "cancelled" ? "cancelled" : undefined;
    this.#spans.close(
      span,
      { end: Math.max(end, request.latest), closedAt, label, error },
      {
        "webcodex.runner.request_kind": kind,
        "webcodex.runner.request_id": requestId,
        "webcodex.runner.job_id": jobId,
        ...values,
      },
    );
  }
}
