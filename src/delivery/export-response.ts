// Decides whether a success really comes from an OTLP receiver, and reads what it rejected.
// The responses for traces, metrics and logs differ only in the JSON name of the count.
import { type JsonObject, objectOrEmpty, stringOrNone } from "../json.js";
import { MIB } from "../limits.js";
import { explanation, redacted } from "./backend-text.js";
import type { Answer, OtlpDestination } from "./destination.js";
import { bytesIn, isMessage, LENGTH_DELIMITED, numberIn, stringIn, VARINT } from "./protobuf-fields.js";

/** Far above OTLP's advice of 4 MiB, since a backend that explains each rejection can say more than it was sent. */
export const MAX_RESPONSE_BYTES = 32 * MIB;

export interface Reply {
  /** The media type, in lower case and without parameters. Empty if there is none. */
  type: string;
  body: Buffer;
  /** False if the body broke off, did not end in time, or is over the limit. */
  isWhole: boolean;
}

interface PartialSuccess {
  rejected: number;
  message: string;
}

const NONE_REJECTED: PartialSuccess = { rejected: 0, message: "" };
/** LangSmith names no type, and Grafana Cloud and Datadog name one of these for an empty body. */
const OTLP_TYPE = /^$|^application\/.*(?:protobuf|json|grpc|octet-stream)/;
const COUNT_KEY = /rejected_?(?:spans|data_?points|log_?records)/i;
const COUNT_IN_TEXT = new RegExp(`"${COUNT_KEY.source}"\\s*:\\s*"?(\\d+)\\D`, "i");

function fromProtobuf({ type, body }: Reply): PartialSuccess | undefined {
  // Short text can pass for unknown fields, so they are allowed only in what calls itself protobuf.
  const hasFields = (message: Uint8Array, ...types: number[]): boolean =>
    isMessage(message, (field, found) => (field > types.length ? /proto/.test(type) : found === types[field - 1]));
  if (!hasFields(body, LENGTH_DELIMITED)) return undefined;
  const [partial = Buffer.alloc(0)] = bytesIn(body, 1);
  if (!hasFields(partial, VARINT, LENGTH_DELIMITED)) return undefined;
  return { rejected: numberIn(partial, 1), message: stringIn(partial, 2) };
}

/** Some backends answer with JSON of their own. It must say that the request was taken, or name the job it became. */
function isReceipt({ success, ok, status, name, id, jobId, error, errors }: JsonObject): boolean {
  if (error || (Array.isArray(errors) ? errors.length : errors) || success === false || ok === false) return false;
  if (typeof status === "string") return /^(?:ok|success|accepted|queued)$/i.test(status);
  return success === true || ok === true || name === "otel-ingestion-job" || (id ?? jobId) !== undefined;
}

function fromJson(text: string, isQuoted = false): PartialSuccess | undefined {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  // Python web frameworks turn a handler's None into null, and a response that is already JSON into a string.
  if (value === null) return NONE_REJECTED;
  if (typeof value === "string" && !isQuoted) return fromJson(value, true);
  if (typeof value !== "object" || Array.isArray(value)) return undefined;
  const response = objectOrEmpty(value);
  const { partialSuccess = response.partial_success, successes, errors } = response;
  // Older versions of Langfuse list what they took and what they did not.
  if (Array.isArray(successes) && Array.isArray(errors)) return { rejected: errors.length, message: "" };
  if (partialSuccess === undefined)
    return !Object.keys(response).length || isReceipt(response) ? NONE_REJECTED : undefined;
  const partial = objectOrEmpty(partialSuccess);
  const count = Object.entries(partial).find(([key]) => COUNT_KEY.test(key))?.[1];
  return {
    rejected: typeof count === "object" ? 0 : Number(count),
    message: stringOrNone(partial.errorMessage ?? partial.error_message) ?? "",
  };
}

/** The start of a response is enough if it holds the count of rejections. */
function fromStart({ body }: Reply, text: string): PartialSuccess | undefined {
  let rejected = text.startsWith("{") ? Number(COUNT_IN_TEXT.exec(text)?.[1]) : 0;
  try {
    const [partial] = body[0] === 0x0a ? bytesIn(body, 1) : [];
    if (partial?.[0] === 0x08) rejected = numberIn(partial, 1);
  } catch {
    return undefined;
  }
  return rejected ? { rejected, message: "its explanation is too long, or broke off" } : undefined;
}

function partialSuccessIn(reply: Reply): PartialSuccess | undefined {
  const text = reply.body.toString().trim();
  if (!text) return reply.isWhole && OTLP_TYPE.test(reply.type) ? NONE_REJECTED : undefined;
  // Some backends answer protobuf with JSON, or name the wrong type, so the body decides.
  return fromJson(text) ?? fromProtobuf(reply) ?? (reply.isWhole ? undefined : fromStart(reply, text));
}

export const notOtlp = (what: string): Answer => ({
  kind: "refused",
  reason: `the answer is ${what}, not an OTLP response; check that this is the OTLP port and path, and that no sign-in stands before it`,
});

/** What an answer with a status of success means. */
export function acceptance(reply: Reply, destination: OtlpDestination): Answer {
  const { type, body, isWhole } = reply;
  const partial = partialSuccessIn(reply);
  if (partial) {
    const rejected = Number.isSafeInteger(partial.rejected) ? Math.max(partial.rejected, 0) : 0;
    return { kind: "accepted", rejected, reason: partial.message && redacted(partial.message, destination) };
  }
  if (type.includes("html")) return notOtlp("a web page");
  if (body.length >= MAX_RESPONSE_BYTES) return notOtlp("far too long");
  if (!isWhole && OTLP_TYPE.test(type)) return { kind: "unanswered", reason: "the answer broke off, or did not end" };
  // An echo of the request, or other binary data, is not worth quoting.
  const said = body.subarray(0, 256).some((byte) => byte < 9) ? "" : explanation(body, destination);
  return notOtlp(`${type ? `of type ${redacted(type, destination)}` : "of no type"}${said && ` (${said})`}`);
}
