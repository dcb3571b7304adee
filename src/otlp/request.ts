import { KIB, MAX_REQUEST_BYTES } from "../limits.js";
import { VERSION } from "../version.js";
import { writePair } from "./fields.js";
import { spansToJson } from "./json.js";
import { byResource } from "./resource-marks.js";
import { encoded } from "./writer.js";

export const SCOPE = { name: "touba-otel", version: VERSION, schemaUrl: "https://opentelemetry.io/schemas/1.41.0" };
export const RESOURCE_SCHEMA_URL = "https://opentelemetry.io/schemas/1.45.0";

export type ResourceAttributes = Record<string, string>;

/** The resource that spans with this mark were stored with. */
export type StoredResources = (number: number) => ResourceAttributes | undefined;

/** Wraps a block of spans into one ExportTraceServiceRequest. The result is in parts, to spare a copy. */
export type RequestEncoder = (block: Buffer) => Buffer[];

/** Given to encode log records. In protobuf, their requests have the same tags as those of spans. */
export type LogsToJson = (block: Buffer) => Buffer;

export function protobufRequests(attributes: ResourceAttributes): RequestEncoder {
  const resource = encoded((out) => {
    const start = out.open(0x0a);
    for (const [key, value] of Object.entries(attributes)) writePair(out, 0x0a, key, value);
    out.close(start);
    out.string(0x1a, RESOURCE_SCHEMA_URL);
  });
  const scope = encoded((out) => {
    const start = out.open(0x0a);
    out.string(0x0a, SCOPE.name);
    out.string(0x12, SCOPE.version);
    out.close(start);
    out.string(0x1a, SCOPE.schemaUrl);
  });
  return (block) => {
    const scopeSize = scope.length + block.length;
    const scopeTag = encoded((out) => out.varint(0x12, scopeSize));
    const resourceTag = encoded((out) => out.varint(0x0a, resource.length + scopeTag.length + scopeSize));
    return [Buffer.concat([resourceTag, resource, scopeTag, scope]), block];
  };
}

/** Each request is one line, so the same bytes serve HTTP and files. */
export function jsonRequests(attributes: ResourceAttributes, logs?: LogsToJson): RequestEncoder {
  const resource = {
    attributes: Object.entries(attributes).map(([key, stringValue]) => ({ key, value: { stringValue } })),
  };
  const { schemaUrl, ...scope } = SCOPE;
  const [resources, scopes, items] = logs
    ? ["resourceLogs", "scopeLogs", "logRecords"]
    : ["resourceSpans", "scopeSpans", "spans"];
  const empty = JSON.stringify({
    [resources]: [{ resource, schemaUrl: RESOURCE_SCHEMA_URL, [scopes]: [{ scope, schemaUrl, [items]: [] }] }],
  });
  const tail = "]}]}]}";
  const [before, after] = [Buffer.from(empty.slice(0, -tail.length)), Buffer.from(`${tail}\n`)];
  return (block) => [before, (logs ?? spansToJson)(block), after];
}

const JSON_END = Buffer.from("]}\n");

/** Set aside in a request for the resources of about a hundred projects. */
export const RESOURCES_BYTES = 64 * KIB;

/** Encodes spans of several resources (see resource-marks.ts). The request has a part for each resource. */
export function markedRequests(
  encoding: "json" | "protobuf",
  general: ResourceAttributes,
  stored: StoredResources,
  logs?: LogsToJson,
): RequestEncoder {
  const jsonStart = Buffer.from(`{"${logs ? "resourceLogs" : "resourceSpans"}":[`);
  const requestsOf = (resource: ResourceAttributes): RequestEncoder =>
    encoding === "json" ? jsonRequests(resource, logs) : protobufRequests(resource);
  const encoders = new Map([[0, requestsOf(general)]]);
  return (block) => {
    const requests = [...(block.length ? byResource(block) : [[0, block] as const])].map(([number, spans]) => {
      if (!encoders.has(number)) encoders.set(number, requestsOf(stored(number) ?? general));
      return encoders.get(number)!(spans);
    });
    // Protobuf messages are merged by joining them.
    if (encoding === "protobuf") return requests.flat();
    const items = requests.flatMap(([before, spans, after], nth) => [
      nth ? Buffer.from(",") : jsonStart,
      before!.subarray(jsonStart.length),
      spans!,
      after!.subarray(0, -JSON_END.length),
    ]);
    return [...items, JSON_END];
  };
}

/** JSON takes at most five times the bytes of protobuf, so this keeps a line within the limit on a request. */
export const MAX_JSON_BLOCK_BYTES = 192 * KIB;

/** The spare bytes are for the two lengths in the envelope, which grow with the block. */
export const maxProtobufBlockBytes = (encode: RequestEncoder): number =>
  MAX_REQUEST_BYTES - encode(Buffer.alloc(0))[0]!.length - 8;
