import { Metadata, type ServiceError, status } from "@grpc/grpc-js";
import { type Attempt, type ClientOptions, finalAnswer } from "./attempts.js";
import type { Answer, OtlpDestination } from "./destination.js";
import { acceptance } from "./export-response.js";
import { answerOf, reasonOf } from "./grpc-answer.js";
import { GrpcConnection } from "./grpc-connection.js";

/** What grpc-js says when a call breaks off after the response's headers. */
const BROKEN_OFF = /^(?:Connection dropped|Call cancelled|Received RST_STREAM with code [1-9])|ECONNRESET/;

const same = (buffer: Buffer): Buffer => buffer;

interface Outcome {
  error: ServiceError | null;
  body: Buffer | undefined;
  /** Without any, the error is grpc-js's own and not the backend's. */
  hasHeaders: boolean;
}

/** Calls one Export method with requests that are already encoded, and says what each answer means. */
export class GrpcClient {
  readonly #destination: OtlpDestination;
  readonly #method: string;
  readonly #options: ClientOptions;
  #connection: GrpcConnection | undefined;
  #isClosed = false;

  constructor(destination: OtlpDestination, method: string, options: ClientOptions) {
    this.#destination = destination;
    this.#method = method;
    this.#options = options;
  }

  post(parts: Buffer[]): Promise<Answer> {
    return finalAnswer(() => this.#attempt(Buffer.concat(parts)), this.#options);
  }

  close(): void {
    this.#isClosed = true;
    this.#connection?.close();
  }

  async #attempt(request: Buffer): Promise<Attempt> {
    if (this.#isClosed) return { answer: { kind: "retry", reason: "the client is closed" } };
    const destination = this.#destination;
    const connection = (this.#connection ??= new GrpcConnection(destination, this.#options.proxy));
    const { isOpen: wasOpen, connections } = connection;
    const { error, body, hasHeaders } = await this.#call(connection, request);
    if (!error)
      return { answer: acceptance({ type: "application/grpc+proto", body: body!, isWhole: true }, destination) };
    const isLate = error.code === status.DEADLINE_EXCEEDED;
    if (hasHeaders && !isLate && !BROKEN_OFF.test(error.details)) return { answer: answerOf(error, destination) };
    connection.close();
    this.#connection = undefined;
    const reason = reasonOf(error, destination);
    if (!wasOpen && connection.connections === connections)
      return { answer: { kind: "retry", reason: connection.failure ?? reason } };
    return { answer: { kind: "unanswered", reason }, lostKeptConnection: wasOpen && !isLate && !hasHeaders };
  }

  #call({ client }: GrpcConnection, request: Buffer): Promise<Outcome> {
    const { headers, timeoutMillis } = this.#destination;
    const metadata = new Metadata();
    for (const [name, value] of Object.entries(headers))
      metadata.set(name, name.endsWith("-bin") ? Buffer.from(value, "base64") : value);
    const options = { deadline: Date.now() + timeoutMillis };
    let hasHeaders = false;
    return new Promise((resolve) => {
      const call = client.makeUnaryRequest(this.#method, same, same, request, metadata, options, (error, body) =>
        // A refusal usually comes as trailers alone, which then hold the content type.
        resolve({ error, body, hasHeaders: hasHeaders || Object.keys(error?.metadata.getMap() ?? {}).length > 0 }),
      );
      call.on("metadata", () => (hasHeaders = true));
    });
  }
}
