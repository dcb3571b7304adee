// An OpenTelemetry Collector without a queue answers only once its backend has, but with a status of its own: a 413
// becomes 500, a timeout becomes 503, and Retry-After is dropped. Its message still says what happened. This reads the
// message, so that a request is halved, delayed or left alone just as it would be without the gateway.
import { redacted } from "./backend-text.js";
import { ACCEPTED, type Answer, type OtlpDestination } from "./destination.js";
import { answerToStatus } from "./http-status.js";

const MAX_MESSAGE_LENGTH = 4000;
/** The backend said 2xx, in a body that the Collector cannot parse. Sending the request again would double it. */
const UNREAD_SUCCESS = /^Permanent error: error parsing (?:protobuf|json) response/;
/** Each gateway of a chain quotes the next, so the last of these is about the backend. */
const OUTCOME =
  /^.*(?:responded with HTTP Status Code (?<status>\d{3})(?:, Message=(?<said>.*?)(?:, Details=|$))?|failed to make an HTTP request: Post "[^"]*": (?<failure>.*))/s;
const AFTER_CONNECTING = /deadline exceeded|Timeout exceeded|EOF|reset by peer|broken pipe/;
const BEFORE_CONNECTING = /\bdial |waiting for connection/;
/** A duration as Go prints it, such as 1m30s. */
const THROTTLE = /Throttle \((?:(\d+)h)?(?:(\d+)m)?([\d.]+)s\)/;

function askedMillis(message: string): number | undefined {
  const [found, hours = 0, minutes = 0, seconds] = THROTTLE.exec(message) ?? [];
  return found ? 1000 * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds)) || undefined : undefined;
}

/**
 * Undefined unless `message`, of a status that is no success, is a gateway's account of its backend. `afterMillis` is the
 * wait that the gateway itself asked for.
 */
export function relayedAnswer(message: string, destination: OtlpDestination, afterMillis?: number): Answer | undefined {
  const text = message.slice(0, MAX_MESSAGE_LENGTH);
  if (UNREAD_SUCCESS.test(text)) return ACCEPTED;
  const { status, said = "", failure } = OUTCOME.exec(text)?.groups ?? {};
  if (failure !== undefined) {
    const kind = AFTER_CONNECTING.test(failure) && !BEFORE_CONNECTING.test(failure) ? "unanswered" : "retry";
    return { kind, reason: `the gateway has no answer from its backend (${redacted(failure, destination)})` };
  }
  if (status === undefined) return undefined;
  const reason = `HTTP ${status} from the gateway's backend`;
  // A backend may quote the key that it refuses. That key is the gateway's, so we could not pick it out of the text.
  if (status === "401" || status === "403")
    return { kind: "refused", reason: `${reason}; check the gateway's credentials` };
  const hint = status === "404" ? "; check the gateway's endpoint, and that the backend takes this signal" : "";
  return answerToStatus(
    Number(status),
    `${reason}${said && ` (${redacted(said, destination)})`}${hint}`,
    afterMillis ?? askedMillis(text),
  );
}
