import type http from "node:http";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { codeOf } from "../errors.js";
import { KIB } from "../limits.js";
import { type Attempt, type ClientOptions, finalAnswer, USER_AGENT } from "./attempts.js";
import type { Answer, OtlpDestination } from "./destination.js";
import { moduleFor, openAgent } from "../net/agent.js";
import { answerOf, failureOf } from "./http-answer.js";
import { onTunnelRefused } from "../net/proxy.js";

/** Errors of protocol or TLS, which a smaller request would not change. */
const MISMATCH = /^(?:HPE_|ERR_SSL_|EPROTO)/;

/** Posts OTLP requests over one kept connection, and says what each answer means. */
export class HttpClient {
  readonly #destination: OtlpDestination;
  readonly #options: ClientOptions;
  readonly #url: URL;
  readonly #isSecure: boolean;
  #agent: http.Agent | undefined;
  #isClosed = false;

  constructor(destination: OtlpDestination, options: ClientOptions) {
    this.#destination = destination;
    this.#options = options;
    this.#url = new URL(destination.url);
    this.#isSecure = this.#url.protocol === "https:";
  }

  async post(parts: Buffer[]): Promise<Answer> {
    const body = this.#destination.gzip
      ? [await promisify(gzip)(Buffer.concat(parts), { level: 1, chunkSize: 256 * KIB })]
      : parts;
    return finalAnswer(() => this.#attempt(body), this.#options);
  }

  close(): void {
    this.#isClosed = true;
    this.#disconnect();
  }

  #disconnect(): void {
    this.#agent?.destroy();
    this.#agent = undefined;
  }

  async #attempt(body: Buffer[]): Promise<Attempt> {
    const { protocol, headers, gzip: isCompressed, tls } = this.#destination;
    this.#agent ??= await openAgent(this.#url, this.#options.proxy, tls);
    if (this.#isClosed) return { answer: { kind: "retry", reason: "the client is closed" } };
    const request = moduleFor(this.#url).request(this.#url, {
      method: "POST",
      agent: this.#agent,
      headers: {
        "user-agent": USER_AGENT,
        ...headers,
        "content-type": protocol === "http/json" ? "application/json" : "application/x-protobuf",
        "content-length": body.reduce((sum, part) => sum + part.length, 0),
        ...(isCompressed && { "content-encoding": "gzip" }),
      },
    });
    const attempt = await this.#exchange(request, body);
    // A server that answers before it has read the request may never read the rest.
    if (!request.writableFinished || attempt.answer.kind === "unanswered") this.#disconnect();
    return attempt;
  }

  #exchange(request: http.ClientRequest, body: Buffer[]): Promise<Attempt> {
    const { timeoutMillis } = this.#destination;
    let [isConnected, hasResponse] = [false, false];
    let timer: NodeJS.Timeout;
    return new Promise<Attempt>((resolve) => {
      const fail = (reason: string, wasSent = isConnected, lostKeptConnection = false): void => {
        // Once there is a response, what has come of it is the answer.
        if (!hasResponse) resolve({ answer: { kind: wasSent ? "unanswered" : "retry", reason }, lostKeptConnection });
      };
      timer = setTimeout(() => {
        fail(`no ${isConnected ? "answer" : "connection"} within ${timeoutMillis} ms`);
        request.destroy();
      }, timeoutMillis);
      onTunnelRefused(request, (reason) => fail(reason, false));
      request.on("error", (error) =>
        fail(failureOf(error), isConnected && !MISMATCH.test(codeOf(error)), request.reusedSocket),
      );
      request.on("close", () => fail("the connection was closed"));
      request.on("response", (response) => {
        hasResponse = true;
        const forwarder = this.#isSecure ? undefined : this.#options.proxy;
        resolve(answerOf(response, this.#destination, forwarder).then((answer) => ({ answer })));
      });
      request.on("socket", (socket) => {
        isConnected = request.reusedSocket || !(this.#isSecure || socket.connecting);
        if (!isConnected) socket.once(this.#isSecure ? "secureConnect" : "connect", () => (isConnected = true));
        // The body is written only now: under DEBUG, the proxy's agent prints a request that waits for a socket, keys
        // included.
        request.cork();
        for (const part of body) request.write(part);
        request.end();
      });
    }).finally(() => clearTimeout(timer));
  }
}
