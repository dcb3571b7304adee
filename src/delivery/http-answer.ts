// What an HTTP response, or the lack of one, means.
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { causeOf, codeOf } from "../errors.js";
import { explanation, messageIn } from "./backend-text.js";
import type { Answer, OtlpDestination } from "./destination.js";
import { acceptance, MAX_RESPONSE_BYTES, type Reply } from "./export-response.js";
import { relayedAnswer } from "./gateway-answer.js";
import { answerToStatus } from "./http-status.js";
import { type Proxy, refusalByProxy } from "../net/proxy.js";

const HINTS: Record<number, string> = {
  401: "check the credentials in the headers",
  403: "check the credentials in the headers",
  404: "check the endpoint's path",
  415: "try another --protocol",
};

/** Seconds, or a date by the server's own clock where it tells it. */
function retryAfterMillis({ "retry-after": after, date }: IncomingHttpHeaders): number | undefined {
  if (!after) return undefined;
  const millis = after.endsWith("GMT")
    ? Date.parse(after) - (Date.parse(date ?? "") || Date.now())
    : 1000 * Number(after);
  return Number.isNaN(millis) ? undefined : Math.max(0, millis);
}

/** OpenSSL's own messages name its source files, and no remedy. */
export function failureOf(error: Error): string {
  const code = codeOf(error);
  if (/SELF_SIGNED|^UNABLE_TO_(?:VERIFY|GET_ISSUER)/.test(code))
    return "the server's certificate is not trusted; name its authority with --ca-file or tls.ca_file";
  if (/wrong version number/.test(error.message)) return "the server does not speak TLS; try http://";
  if (code.startsWith("HPE_")) return "the answer is not HTTP/1.1; if this is a gRPC port, use --protocol grpc";
  const alert = /alert ([a-z ]+)/.exec(error.message)?.[1];
  return alert ? `the server ended the TLS handshake (${alert}); check the client certificate` : causeOf(error);
}

function contentOf(stream: Readable): Promise<Omit<Reply, "type">> {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on("error", () => undefined);
  stream.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    if ((size += chunk.length) > MAX_RESPONSE_BYTES) stream.destroy();
  });
  return new Promise((resolve) =>
    stream.on("close", () => resolve({ body: Buffer.concat(chunks), isWhole: stream.readableEnded })),
  );
}

/** We ask for no compression, but some gateways compress all the same. */
async function replyOf(response: IncomingMessage): Promise<Reply> {
  const { "content-type": named = "", "content-encoding": encoding = "" } = response.headers;
  const type = response.statusCode === 204 ? "" : named.split(";")[0]!.trim().toLowerCase();
  const content = await contentOf(response);
  if (!content.body.length || !/gzip|deflate|br/i.test(encoding)) return { type, ...content };
  const decoder = /br/i.test(encoding) ? createBrotliDecompress() : createUnzip();
  return { type, ...(await contentOf(decoder.end(content.body))) };
}

/** `forwarder` is a proxy that passes plain HTTP on, and so can answer in the backend's place. */
export async function answerOf(
  response: IncomingMessage,
  destination: OtlpDestination,
  forwarder: Proxy | undefined,
): Promise<Answer> {
  const { statusCode: status = 0, headers } = response;
  const reply = await replyOf(response);
  if (forwarder && status === 407) return { kind: "retry", reason: refusalByProxy(status) };
  // A proxy's error page may quote its credentials, as a backend's may quote the key.
  const secrets = { ...destination, headers: { ...destination.headers, ...forwarder?.headers } };
  if (status >= 200 && status < 300) return acceptance(reply, secrets);
  const relayed = relayedAnswer(messageIn(reply.body), secrets, retryAfterMillis(headers));
  if (relayed) return relayed;
  let hint = HINTS[status];
  if (status < 400) hint = "redirects are not followed, because headers would go with them; use the final URL";
  if (forwarder && status === 403) hint = `check that the proxy allows this host, and ${hint}`;
  const said = explanation(reply.body, secrets);
  const reason = `HTTP ${status}${said && ` (${said})`}${hint ? `; ${hint}` : ""}`;
  return answerToStatus(status, reason, retryAfterMillis(headers));
}
