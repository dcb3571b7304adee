import { Unwind, type Frame, type Recorder } from "./recorder.js";
import { PRIVATE, type Fields } from "./segment.js";

function familyOf(code: string): string {
  if (/Budget|LimitExceeded|Secret|Unauthorized/.test(code)) return "authority";
  if (code.includes("Provider")) return "provider";
  return code.includes("Handler") ? "handler" : "business";
}

export function isFailure(thrown: unknown): thrown is Unwind {
  return thrown instanceof Unwind && thrown.status === "failure";
}

export function reportFailure(run: Recorder, frame: Frame | undefined, failure: Unwind, at: Fields, node?: Fields) {
  const family = familyOf(failure.reason);
  const payload = {
    runtime_error_code: failure.reason,
    failure_family: family,
    ...at,
    ...(at.failure_mode === "fallback" && { declared_failure_family: family }),
    ...failure.details,
    ...(!run.since("D") && { provider_cause: `${PRIVATE} was not found` }),
    ...run.compensation,
  };
  if (at.failure_mode !== "run" || !run.program.trigger) failure.onReport?.();
  run.reported.add(failure.reason);
  run.emit(frame, "failure_detected", payload, node, `No account for ${PRIVATE}`);
}

export function cancel(run: Recorder, frame: Frame): Unwind {
  const request = { authority_source: "host", reason: "cancel_requested" };
  const id = run.emit(frame, "run_cancel_requested", { ...request, scope: "run" });
  return new Unwind("cancelled", "cancelled", { ...request, cancel_event_id: id });
}

/** Up to generation C the model's own explanation is written down. */
export function explanation(run: Recorder): Fields {
  return run.since("D") ? { reason_present: true } : { reason: `Because ${PRIVATE} asked` };
}
