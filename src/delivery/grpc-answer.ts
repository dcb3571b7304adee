// What a gRPC status that the backend sent means.
import { type Metadata, type ServiceError, status } from "@grpc/grpc-js";
import { redacted } from "./backend-text.js";
import type { Answer, OtlpDestination } from "./destination.js";
import { notOtlp } from "./export-response.js";
import { relayedAnswer } from "./gateway-answer.js";
import { RECEIVE_LIMIT } from "./grpc-connection.js";
import { bytesIn, numberIn, stringIn } from "./protobuf-fields.js";

const RETRYABLE = new Set([
  status.CANCELLED,
  status.DEADLINE_EXCEEDED,
  status.RESOURCE_EXHAUSTED,
  status.ABORTED,
  status.OUT_OF_RANGE,
  status.UNAVAILABLE,
  status.DATA_LOSS,
]);

/** How the gRPC libraries, and the HTTP gateways before them, say that a request is too large. */
const TOO_LARGE =
  /\b(?:message|request|payload|body|entity|frame|batch)\b.*(?:larger than|too (?:large|big|long)|exceed.*(?:size|length|bytes))|\b(?:message|request|payload|body|batch) (?:size|length)\b|status code 413/i;
const BUSY = /\b(?:rate|queue|quota|memory|buffer|per second)/i;

/** The delay of a google.rpc.RetryInfo among the status's details. */
function retryDelayMillis(metadata: Metadata): number | undefined {
  const [details] = metadata.get("grpc-status-details-bin");
  try {
    const info = Buffer.isBuffer(details)
      ? bytesIn(details, 3).find((any) => stringIn(any, 1).endsWith("/google.rpc.RetryInfo"))
      : undefined;
    if (!info) return undefined;
    const [delay] = bytesIn(info, 2).flatMap((retryInfo) => bytesIn(retryInfo, 1));
    return delay ? 1000 * numberIn(delay, 1) + numberIn(delay, 2) / 1e6 : 0;
  } catch {
    return undefined;
  }
}

export const reasonOf = ({ code, details }: ServiceError, destination: OtlpDestination): string =>
  `gRPC ${status[code]}${details && ` (${redacted(details, destination)})`}`;

export function answerOf(error: ServiceError, destination: OtlpDestination): Answer {
  const { code, details, metadata } = error;
  // The first letters of a web page read as a huge length, too.
  if (code === status.RESOURCE_EXHAUSTED && details.includes(String(RECEIVE_LIMIT)))
    return notOtlp("far too long, or no gRPC at all");
  const afterMillis = retryDelayMillis(metadata);
  const relayed = relayedAnswer(details, destination, afterMillis);
  if (relayed) return relayed;
  const reason = reasonOf(error, destination);
  const mayBeSize = [status.RESOURCE_EXHAUSTED, status.OUT_OF_RANGE, status.UNKNOWN].includes(code);
  const said = details.slice(0, 500);
  const isTooLarge = mayBeSize && afterMillis === undefined && TOO_LARGE.test(said) && !BUSY.test(said);
  if (isTooLarge || code === status.INVALID_ARGUMENT) return { kind: "invalid", reason };
  return RETRYABLE.has(code) ? { kind: "retry", reason, afterMillis } : { kind: "refused", reason };
}
