import {
  type ChannelCredentials,
  Client,
  compressionAlgorithms,
  credentials,
  Metadata,
  type ServiceError,
  status,
} from "@grpc/grpc-js";
import { acceptance, redacted } from "./backend-text.js";
import type { Answer, OtlpDestination } from "./destination.js";
import { USER_AGENT } from "./http-client.js";
import { bytesIn, numberIn, stringIn } from "./protobuf-fields.js";

const RETRYABLE = new Set([
  status.CANCELLED,
  status.DEADLINE_EXCEEDED,
  status.ABORTED,
  status.OUT_OF_RANGE,
  status.UNAVAILABLE,
  status.DATA_LOSS,
]);

const same = (buffer: Buffer): Buffer => buffer;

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

function answerOf({ code, details, metadata }: ServiceError, destination: OtlpDestination): Answer {
  const reason = `gRPC ${status[code]}${details && ` (${redacted(details, destination)})`}`;
  const afterMillis = retryDelayMillis(metadata);
  if (RETRYABLE.has(code) || (code === status.RESOURCE_EXHAUSTED && afterMillis !== undefined))
    return { kind: "retry", reason, afterMillis };
  // These two are gRPC's 413 and 400.
  return {
    kind: code === status.RESOURCE_EXHAUSTED || code === status.INVALID_ARGUMENT ? "invalid" : "refused",
    reason,
  };
}

function credentialsOf({ url, tls }: OtlpDestination): ChannelCredentials {
  const pem = (text: string | undefined): Buffer | null => (text ? Buffer.from(text) : null);
  return url.startsWith("https:")
    ? credentials.createSsl(pem(tls.ca), pem(tls.key), pem(tls.cert))
    : credentials.createInsecure();
}

/** Calls one Export method with requests that are already encoded, and says what each answer means. */
export class GrpcClient {
  readonly #destination: OtlpDestination;
  readonly #method: string;
  readonly #client: Client;

  constructor(destination: OtlpDestination, method: string) {
    const { hostname, port, protocol } = new URL(destination.url);
    this.#destination = destination;
    this.#method = method;
    this.#client = new Client(`${hostname}:${port || (protocol === "https:" ? 443 : 80)}`, credentialsOf(destination), {
      "grpc.primary_user_agent": USER_AGENT,
      "grpc.enable_retries": 0,
      // As over HTTP, only the endpoint is contacted.
      "grpc.enable_http_proxy": 0,
      "grpc.service_config_disable_resolution": 1,
      "grpc.max_reconnect_backoff_ms": 5000,
      "grpc.default_compression_algorithm": destination.gzip
        ? compressionAlgorithms.gzip
        : compressionAlgorithms.identity,
    });
  }

  post(parts: Buffer[]): Promise<Answer> {
    const destination = this.#destination;
    const metadata = new Metadata();
    for (const [name, value] of Object.entries(destination.headers))
      metadata.set(name, name.endsWith("-bin") ? Buffer.from(value, "base64") : value);
    const options = { deadline: Date.now() + destination.timeoutMillis };
    return new Promise((resolve) => {
      this.#client.makeUnaryRequest(this.#method, same, same, Buffer.concat(parts), metadata, options, (error, body) =>
        resolve(error ? answerOf(error, destination) : acceptance(body!, destination)),
      );
    });
  }

  close(): void {
    this.#client.close();
  }
}
