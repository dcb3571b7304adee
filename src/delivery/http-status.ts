import type { Answer } from "./destination.js";

const RETRYABLE = new Set([429, 502, 503, 504]);

/** What an HTTP status that is no success means, by OTLP's rules. */
export function answerToStatus(status: number, reason: string, afterMillis: number | undefined): Answer {
  if (RETRYABLE.has(status)) return { kind: "retry", reason, afterMillis };
  return { kind: status === 413 || status === 400 ? "invalid" : "refused", reason };
}
