import {
  jsonRequests,
  type LogsToJson,
  MAX_JSON_BLOCK_BYTES,
  markedRequests,
  maxProtobufBlockBytes,
  protobufRequests,
  type ResourceAttributes,
  RESOURCES_BYTES,
  type StoredResources,
} from "../otlp/request.js";
import { type Answer, type Client, type Destination, type OtlpDestination, takesLogs } from "./destination.js";
import { proxyFor } from "../net/proxy.js";

const GRPC_METHODS = {
  traces: "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
  metrics: "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
  logs: "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
};

/** Sends blocks of spans as OTLP requests. */
export class Transport {
  /** Bytes of accepted requests, before compression. */
  sentBytes = 0;
  readonly sendsLogs: boolean;
  readonly #client: Client;
  readonly #encode: (block: Buffer) => Buffer[];
  readonly #maxBlockBytes: number;
  #lastBlockBytes = 0;

  /** With `stored`, spans carry the number of their resource. With `logs`, the blocks hold log records. */
  constructor(
    client: Client,
    encoding: "json" | "protobuf",
    resource: ResourceAttributes,
    stored?: StoredResources,
    logs?: LogsToJson,
  ) {
    this.sendsLogs = logs !== undefined;
    this.#client = client;
    this.#encode = encoding === "json" ? jsonRequests(resource, logs) : protobufRequests(resource);
    this.#maxBlockBytes = encoding === "json" ? MAX_JSON_BLOCK_BYTES : maxProtobufBlockBytes(this.#encode);
    if (!stored) return;
    this.#encode = markedRequests(encoding, resource, stored, logs);
    if (encoding === "protobuf") this.#maxBlockBytes -= RESOURCES_BYTES;
  }

  /** The most span bytes that keep a request within our limit. A request that is half written must not grow. */
  get maxBlockBytes(): number {
    return this.#client.isMidRequest?.() ? this.#lastBlockBytes : this.#maxBlockBytes;
  }

  async send(block: Buffer): Promise<Answer> {
    this.#lastBlockBytes = block.length;
    const parts = this.#encode(block);
    const answer = await this.#client.post(parts);
    if (answer.kind === "accepted") for (const part of parts) this.sentBytes += part.length;
    return answer;
  }

  interrupt(): void {
    this.#client.interrupt?.();
  }

  close(): void {
    this.#client.close();
  }
}

/** Loads only the client that the destination needs. */
export async function openClient(destination: OtlpDestination, signal: keyof typeof GRPC_METHODS): Promise<Client> {
  const isGrpc = destination.protocol === "grpc";
  const proxy = await proxyFor(destination.url, isGrpc);
  // A delta that is sent twice is counted twice, so only the caller may decide to repeat a request of metrics.
  const options = { proxy, mayRepeat: signal !== "metrics" };
  if (isGrpc) return new (await import("./grpc-client.js")).GrpcClient(destination, GRPC_METHODS[signal], options);
  return new (await import("./http-client.js")).HttpClient(destination, options);
}

export async function openTransport(
  destination: Destination,
  resource: ResourceAttributes,
  isOnlyDestination = false,
  stored?: StoredResources,
): Promise<Transport> {
  const logs = takesLogs(destination) ? (await import("../otlp/log-json.js")).logRecordsToJson : undefined;
  const isFile = destination.kind === "file";
  const client = isFile
    ? (await import("./file-client.js")).appendingClient(destination.path, isOnlyDestination)
    : await openClient(destination, logs ? "logs" : "traces");
  const encoding = isFile || destination.protocol === "http/json" ? "json" : "protobuf";
  return new Transport(client, encoding, resource, stored, logs);
}
