import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { gunzipSync } from "node:zlib";
import { otlp, spansFromJsonLines, spansFromProtobuf, type Span } from "./spans.js";

/** `reset` drops the connection and `hang` never answers. No answer at all means 200. */
export type Answer =
  { status?: number; headers?: http.OutgoingHttpHeaders; body?: string | Uint8Array } | "reset" | "hang" | undefined;

class Request {
  readonly index: number;
  readonly path: string;
  readonly headers: http.IncomingHttpHeaders;
  /** As sent, so perhaps compressed. */
  readonly body: Buffer;
  /** What it was answered with, once it was. */
  status: number | undefined;
  /** `performance.now()` when the whole body had arrived. */
  readonly arrivedAt = performance.now();
  #spans: Span[] | undefined;

  constructor(index: number, incoming: http.IncomingMessage, body: Buffer) {
    this.index = index;
    this.path = incoming.url!;
    this.headers = incoming.headers;
    this.body = body;
  }

  get isJson(): boolean {
    return this.headers["content-type"]?.includes("json") ?? false;
  }

  get accepted(): boolean {
    return this.status !== undefined && this.status < 300;
  }

  get content(): Buffer {
    return this.headers["content-encoding"] === "gzip" ? gunzipSync(this.body) : this.body;
  }

  /** Decoded on first use, so that a benchmark does not pay for it while measuring. */
  get spans(): Span[] {
    return (this.#spans ??= this.isJson
      ? spansFromJsonLines(this.content.toString())
      : spansFromProtobuf(this.content));
  }
}

export interface ReceiverOptions {
  answer?: (request: Request) => Answer | Promise<Answer>;
  tls?: https.ServerOptions;
  /** To come back where an earlier receiver was. */
  port?: number;
}

/** An OTLP/HTTP backend on loopback. */
export class Receiver {
  readonly requests: Request[] = [];
  /** May be replaced at any time. */
  answer: ReceiverOptions["answer"];
  port = 0;
  /** The base URL, without `/v1/traces`. */
  url = "";
  readonly #server: http.Server;

  private constructor({ answer, tls }: ReceiverOptions) {
    this.answer = answer;
    this.#server = tls ? https.createServer(tls) : http.createServer();
    this.#server.on("request", (incoming: http.IncomingMessage, response: http.ServerResponse) => {
      const chunks: Buffer[] = [];
      incoming.on("data", (chunk: Buffer) => chunks.push(chunk));
      incoming.on("end", () => {
        const request = new Request(this.requests.length, incoming, Buffer.concat(chunks));
        this.requests.push(request);
        void this.#respond(request, response);
      });
    });
  }

  static async start(options: ReceiverOptions = {}): Promise<Receiver> {
    const receiver = new Receiver(options);
    await once(receiver.#server.listen(options.port ?? 0, "127.0.0.1"), "listening");
    receiver.port = (receiver.#server.address() as AddressInfo).port;
    receiver.url = `${options.tls ? "https" : "http"}://127.0.0.1:${receiver.port}`;
    return receiver;
  }

  /** The spans of the requests that were accepted. */
  get spans(): Span[] {
    return this.requests.flatMap((request) => (request.accepted ? request.spans : []));
  }

  /** Safe to call twice. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  async #respond(request: Request, response: http.ServerResponse): Promise<void> {
    const answer = (await this.answer?.(request)) ?? {};
    if (answer === "hang") return;
    if (answer === "reset") return void response.destroy();
    request.status = answer.status ?? 200;
    const type = request.isJson ? "application/json" : "application/x-protobuf";
    response.writeHead(request.status, { "content-type": type, ...answer.headers });
    response.end(answer.body ?? (request.isJson ? "{}" : ""));
  }
}

/** A 200 that rejects some of the request's spans, in the request's own encoding. */
export function partialSuccess(request: Request, rejectedSpans: number, errorMessage = ""): Answer {
  const message = { partialSuccess: { rejectedSpans, errorMessage } };
  return { body: request.isJson ? JSON.stringify(message) : otlp.lookupType("Response").encode(message).finish() };
}
