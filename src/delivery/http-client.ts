import http from "node:http";
import https from "node:https";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { causeOf, codeOf } from "../errors.js";
import { KIB, MIB } from "../limits.js";
import { VERSION } from "../version.js";
import { acceptance, explanation } from "./backend-text.js";
import type { Answer, OtlpDestination } from "./destination.js";

export const USER_AGENT = `touba-otel/${VERSION} (Node.js)`;

const MAX_RESPONSE_BYTES = 4 * MIB;
const RETRYABLE = new Set([429, 502, 503, 504]);
const HINTS: Record<number, string> = {
  401: "check the credentials in the headers",
  403: "check the credentials in the headers",
  404: "check the endpoint's path",
  415: "try another --protocol",
};

/** Seconds, or a date by the server's own clock where it tells it. */
function retryAfterMillis({ "retry-after": after, date }: http.IncomingHttpHeaders): number | undefined {
  if (!after) return undefined;
  const millis = after.endsWith("GMT")
    ? Date.parse(after) - (Date.parse(date ?? "") || Date.now())
    : 1000 * Number(after);
  return Number.isNaN(millis) ? undefined : Math.max(0, millis);
}

/** OpenSSL's own messages name its source files, and no remedy. */
function failureOf(error: Error): string {
  const code = codeOf(error);
  if (/SELF_SIGNED|^UNABLE_TO_(?:VERIFY|GET_ISSUER)/.test(code))
    return "the server's certificate is not trusted; name its authority with --ca-file or tls.ca_file";
  if (/wrong version number/.test(error.message)) return "the server does not speak TLS; try http://";
  if (code.startsWith("HPE_")) return "the answer is not HTTP/1.1; if this is a gRPC port, use --protocol grpc";
  const alert = /alert ([a-z ]+)/.exec(error.message)?.[1];
  return alert ? `the server ended the TLS handshake (${alert}); check the client certificate` : causeOf(error);
}

function answerOf(
  { statusCode: status = 0, headers }: http.IncomingMessage,
  body: Buffer,
  destination: OtlpDestination,
): Answer {
  if (status >= 200 && status < 300) return acceptance(body, destination);
  const hint =
    status < 400 ? "redirects are not followed, because headers would go with them; use the final URL" : HINTS[status];
  const said = explanation(body, destination);
  const reason = `HTTP ${status}${said && ` (${said})`}${hint ? `; ${hint}` : ""}`;
  if (RETRYABLE.has(status)) return { kind: "retry", reason, afterMillis: retryAfterMillis(headers) };
  return { kind: status === 413 || status === 400 ? "invalid" : "refused", reason };
}

/** Posts OTLP requests over one kept connection, and says what each answer means. */
export class HttpClient {
  readonly #destination: OtlpDestination;
  readonly #url: URL;
  readonly #agent: http.Agent;

  constructor(destination: OtlpDestination) {
    this.#destination = destination;
    this.#url = new URL(destination.url);
    // Idle connections are dropped before a server usually does it, which would fail the next request.
    const options = { keepAlive: true, timeout: 4000 };
    this.#agent =
      this.#url.protocol === "https:" ? new https.Agent({ ...options, ...destination.tls }) : new http.Agent(options);
  }

  async post(parts: Buffer[]): Promise<Answer> {
    const { protocol, headers, gzip: compress, timeoutMillis } = this.#destination;
    const body = compress ? [await promisify(gzip)(Buffer.concat(parts), { level: 1, chunkSize: 256 * KIB })] : parts;
    const request = (this.#url.protocol === "https:" ? https : http).request(this.#url, {
      method: "POST",
      agent: this.#agent,
      headers: {
        "user-agent": USER_AGENT,
        ...headers,
        "content-type": protocol === "http/json" ? "application/json" : "application/x-protobuf",
        "content-length": body.reduce((sum, part) => sum + part.length, 0),
        ...(compress && { "content-encoding": "gzip" }),
      },
    });
    const timer = setTimeout(() => request.destroy(new Error(`no answer within ${timeoutMillis} ms`)), timeoutMillis);
    try {
      return await new Promise((resolve) => {
        let answered = false;
        request.on("error", (error) => answered || resolve({ kind: "retry", reason: failureOf(error) }));
        request.on("close", () => answered || resolve({ kind: "retry", reason: "the connection was closed" }));
        request.on("response", (response) => {
          // The status is the answer, even if its body never arrives whole.
          answered = true;
          const chunks: Buffer[] = [];
          let size = 0;
          response.on("data", (chunk: Buffer) =>
            (size += chunk.length) > MAX_RESPONSE_BYTES ? response.destroy() : chunks.push(chunk),
          );
          response.on("error", () => undefined);
          response.on("close", () => resolve(answerOf(response, Buffer.concat(chunks), this.#destination)));
        });
        request.cork();
        for (const part of body) request.write(part);
        request.end();
      });
    } finally {
      clearTimeout(timer);
      // A server that answers before it has read the request may never read the rest.
      if (!request.writableFinished) request.destroy();
    }
  }

  close(): void {
    this.#agent.destroy();
  }
}
