import { codeOf, OperatorError } from "../errors.js";
import type { JsonObject } from "../json.js";
import { isDamage } from "../store/state-file.js";
import { counted } from "../text.js";
import type { WholeRun } from "./answers.js";

export const ERROR_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden_origin: 403,
  not_found: 404,
  method_not_allowed: 405,
  idempotency_conflict: 409,
  mapping_drift: 409,
  ambiguous_id: 409,
  too_large: 413,
  validation_error: 422,
  store_corrupt: 500,
  internal: 500,
  store_busy: 503,
  store_unavailable: 503,
} as const;

type ErrorKind = keyof typeof ERROR_STATUS;

/** A request that cannot be served. Clients decide on `kind`. */
export class RequestError extends Error {
  readonly kind: ErrorKind;
  readonly #details: JsonObject;

  constructor(kind: ErrorKind, message: string, details: JsonObject = {}) {
    super(message);
    this.kind = kind;
    this.#details = details;
  }

  toJSON(): JsonObject {
    return { error: { kind: this.kind, message: this.message, ...this.#details } };
  }
}

export const invalidRequest = (message: string): RequestError => new RequestError("invalid_request", message);

/** The one answer for every run that cannot be shown, so that ids cannot be probed. */
export const runNotFound = (): RequestError =>
  new RequestError("not_found", "no such run is retained", {
    reason: "trace_not_retained",
    possible_reasons: ["never_received", "refused", "not_stored", "expired_or_evicted"],
  });

/** `candidates` are the newest of the `total` runs that an id fits. */
export function ambiguousId(candidates: WholeRun[], total: number): RequestError {
  const listed = candidates.map((run) => `${run.trace_id} (${run.run_id ?? "no run id"}, ${run.started_at})`);
  const which = total > candidates.length ? "The newest are" : "They are";
  const message = `This id fits ${counted(total, "run")}. Give more of it, or a trace id. ${which} ${listed.join(", ")}.`;
  return new RequestError("ambiguous_id", message, { candidates });
}

export function requestErrorOf(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  if (error instanceof OperatorError)
    return new RequestError(error.code === "StateDamaged" ? "store_corrupt" : "store_unavailable", error.message);
  if (isDamage(error)) return new RequestError("store_corrupt", "the store is damaged; see the daemon's log");
  if (/^(?:SQLITE_(?:BUSY|LOCKED|FULL|IOERR)|ENOSPC)/.test(codeOf(error)))
    return new RequestError("store_busy", "the store is busy or full; try again");
  return new RequestError("internal", "internal error; see the daemon's log");
}
