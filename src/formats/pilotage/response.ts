// Checks a response. A fault in what spans are made from refuses it; any other departure is a notice.
import { isList, isNonBlank, isObject, type JsonObject, LazyString, objectOrEmpty } from "../../json.js";
import { type Notices, Violation } from "../violation.js";

export interface Outcome {
  ok: boolean;
  status: string;
}

export interface ProgramStep {
  id: string;
  outcome: Outcome;
  calls: string | undefined;
  millis: number | undefined;
  decisions: JsonObject[] | undefined;
}

export interface Response {
  outcome: Outcome;
  /** Undefined when there is no trace. */
  level: unknown;
  steps: ProgramStep[];
  diagnostics: JsonObject[];
}

const INVALID = "PilotageResponseInvalid";
const IRREGULAR = "PilotageResponseIrregular";
/** Shared, since a run may have very many steps. */
const SUCCESS: Outcome = { ok: true, status: "success" };
const REFUSALS = new Set(["validation_error", "catalog_drift", "promotion_drift"]);

/** Any two of its three parts tell a response, so that one with a damaged part is refused and not passed over. */
export function looksLikeResponse(body: JsonObject): boolean {
  // The runs that our own API returns are modelled on Pilotage's.
  if (body.trace_id !== undefined && body.format !== undefined) return false;
  const { ok, status, error } = objectOrEmpty(body.outcome);
  const { steps, level, run_id: traceRunId } = objectOrEmpty(body.trace ?? body);
  const hasOutcome = ok !== undefined || (status !== undefined && error !== undefined);
  const hasTrace = steps !== undefined && level !== undefined && traceRunId !== undefined;
  return Number(body.run_id !== undefined) + Number(hasOutcome) + Number(hasTrace) >= 2;
}

function objectAt(value: unknown, path: string): JsonObject {
  if (!isObject(value)) throw new Violation(INVALID, path, "must be an object");
  return value;
}

export const isText = (value: unknown): boolean => typeof value === "string" || value instanceof LazyString;

function textAt(value: unknown, path: string): string {
  const text = value instanceof LazyString ? [...value.parts()].join("") : value;
  if (!isNonBlank(text)) throw new Violation(INVALID, path, "must be a string that is not blank");
  return text;
}

function listAt<T>(value: unknown, path: string, check: (item: JsonObject, path: string) => T): T[] {
  if (!isList(value)) throw new Violation(INVALID, path, "must be an array");
  return Array.from(value, (item, index) => check(objectAt(item, `${path}[${index}]`), `${path}[${index}]`));
}

/** Some serializers write null for a member that is absent. */
function optional<T>(value: unknown, check: (value: unknown) => T): T | undefined {
  return value === undefined || value === null ? undefined : check(value);
}

function checkOutcome(value: unknown, path: string, notices: Notices): Outcome {
  const { ok, status, error } = objectAt(value, path);
  if (typeof ok !== "boolean") throw new Violation(INVALID, `${path}.ok`, "must be true or false");
  if (ok && status === "success" && error === null) return SUCCESS;
  const outcome = { ok, status: textAt(status, `${path}.status`) };
  if (ok ? error !== null : !isText(error))
    notices.tolerate(IRREGULAR, `${path}.error`, "must be null when ok is true, and otherwise a string");
  if (ok ? REFUSALS.has(outcome.status) || status === "partial" || status === "error" : status === "success")
    notices.tolerate(IRREGULAR, `${path}.status`, "contradicts ok, which decides");
  return outcome;
}

function checkDecision(decision: JsonObject, path: string, notices: Notices): JsonObject {
  textAt(decision.took, `${path}.took`);
  for (const key of ["at", "because"])
    if (!isText(decision[key])) notices.tolerate(IRREGULAR, `${path}.${key}`, "must be a string");
  return decision;
}

function checkStep(step: JsonObject, path: string, notices: Notices): ProgramStep {
  return {
    id: textAt(step.id, `${path}.id`),
    outcome: checkOutcome(step.outcome, `${path}.outcome`, notices),
    calls: optional(step.calls, (calls) => textAt(calls, `${path}.calls`)),
    millis: optional(step.t_ms, (millis) => {
      if (Number.isSafeInteger(millis) && (millis as number) >= 0) return millis as number;
      throw new Violation(INVALID, `${path}.t_ms`, "must be a whole number of milliseconds, 0 or more");
    }),
    decisions: optional(step.decisions, (decisions) =>
      listAt(decisions, `${path}.decisions`, (decision, at) => checkDecision(decision, at, notices)),
    ),
  };
}

export function checkResponse(body: JsonObject, path: string, notices: Notices): Response {
  const runId = textAt(body.run_id, `${path}.run_id`);
  const outcome = checkOutcome(body.outcome, `${path}.outcome`, notices);
  const diagnostics = optional(body.diagnostics, (list) => listAt(list, `${path}.diagnostics`, (item) => item));
  if (!diagnostics && outcome.status === "validation_error")
    notices.tolerate(IRREGULAR, `${path}.diagnostics`, "is required for a validation_error");
  const response = { outcome, level: undefined, steps: [], diagnostics: diagnostics ?? [] };
  const trace = optional(body.trace, (value) => objectAt(value, `${path}.trace`));
  if (!trace) return response;
  if (trace.run_id !== runId) throw new Violation(INVALID, `${path}.trace.run_id`, "must be the response's run_id");
  if (trace.level !== "summary" && trace.level !== "full")
    throw new Violation(INVALID, `${path}.trace.level`, "must be summary or full");
  if (REFUSALS.has(outcome.status)) notices.tolerate(IRREGULAR, `${path}.trace`, "a refused run has no trace");
  const steps = listAt(trace.steps, `${path}.trace.steps`, (step, at) => checkStep(step, at, notices));
  return { ...response, level: trace.level, steps };
}
