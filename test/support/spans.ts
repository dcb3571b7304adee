import protobuf from "protobufjs";

export type Attributes = Record<string, unknown>;

/** A span as tests see it, whichever encoding it came in. Ids are hex, and times are milliseconds since the epoch. */
export interface Span {
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  traceState: string | undefined;
  name: string;
  kind: (typeof KINDS)[number];
  start: number;
  end: number;
  attributes: Attributes;
  events: { name: string; time: number; attributes: Attributes }[];
  links: { traceId: string; spanId: string; attributes: Attributes }[];
  status: { code: (typeof STATUSES)[number]; message: string };
  dropped: { attributes: number; events: number; links: number };
  resource: Attributes;
  scope: { name: string; version: string };
}

const KINDS = ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"] as const;
const STATUSES = ["UNSET", "OK", "ERROR"] as const;

/** The trace messages of OTLP, by field number. */
export const otlp = protobuf.parse(`
  syntax = "proto3";
  message Request { repeated ResourceSpans resource_spans = 1; }
  message Response { PartialSuccess partial_success = 1; }
  message PartialSuccess { int64 rejected_spans = 1; string error_message = 2; }
  message ResourceSpans { Resource resource = 1; repeated ScopeSpans scope_spans = 2; string schema_url = 3; }
  message Resource { repeated KeyValue attributes = 1; }
  message ScopeSpans { Scope scope = 1; repeated Span spans = 2; string schema_url = 3; }
  message Scope { string name = 1; string version = 2; }
  message Span {
    bytes trace_id = 1; bytes span_id = 2; string trace_state = 3; bytes parent_span_id = 4; string name = 5;
    int32 kind = 6; fixed64 start_time_unix_nano = 7; fixed64 end_time_unix_nano = 8;
    repeated KeyValue attributes = 9; uint32 dropped_attributes_count = 10;
    repeated Event events = 11; uint32 dropped_events_count = 12;
    repeated Link links = 13; uint32 dropped_links_count = 14; Status status = 15; fixed32 flags = 16;
  }
  message Event { fixed64 time_unix_nano = 1; string name = 2; repeated KeyValue attributes = 3; }
  message Link { bytes trace_id = 1; bytes span_id = 2; repeated KeyValue attributes = 4; }
  message Status { string message = 2; int32 code = 3; }
  message KeyValue { string key = 1; AnyValue value = 2; }
  message ArrayValue { repeated AnyValue values = 1; }
  message KeyValueList { repeated KeyValue values = 1; }
  message AnyValue {
    oneof value {
      string string_value = 1; bool bool_value = 2; int64 int_value = 3; double double_value = 4;
      ArrayValue array_value = 5; KeyValueList kvlist_value = 6; bytes bytes_value = 7;
    }
  }`).root;

type Wire = Record<string, any>;

export function spansFromProtobuf(body: Uint8Array): Span[] {
  const type = otlp.lookupType("Request");
  return spansFromRequest(type.toObject(type.decode(body), { longs: String }));
}

/** Takes one request in JSON too. */
export function spansFromJsonLines(text: string): Span[] {
  return text.split("\n").flatMap((line) => (line ? spansFromRequest(JSON.parse(line)) : []));
}

function spansFromRequest(request: Wire): Span[] {
  return (request.resourceSpans ?? []).flatMap((batch: Wire) => {
    const resource = attributesOf(batch.resource?.attributes);
    return (batch.scopeSpans ?? []).flatMap(({ scope, spans = [] }: Wire) =>
      spans.map((span: Wire) => spanOf(span, resource, { name: scope?.name ?? "", version: scope?.version ?? "" })),
    );
  });
}

function spanOf(span: Wire, resource: Attributes, scope: Span["scope"]): Span {
  return {
    traceId: hex(span.traceId),
    spanId: hex(span.spanId),
    parentSpanId: hex(span.parentSpanId) || undefined,
    traceState: span.traceState || undefined,
    name: span.name ?? "",
    kind: KINDS[span.kind ?? 0]!,
    start: milliseconds(span.startTimeUnixNano),
    end: milliseconds(span.endTimeUnixNano),
    attributes: attributesOf(span.attributes),
    events: (span.events ?? []).map((event: Wire) => ({
      name: event.name,
      time: milliseconds(event.timeUnixNano),
      attributes: attributesOf(event.attributes),
    })),
    links: (span.links ?? []).map((link: Wire) => ({
      traceId: hex(link.traceId),
      spanId: hex(link.spanId),
      attributes: attributesOf(link.attributes),
    })),
    status: { code: STATUSES[span.status?.code ?? 0]!, message: span.status?.message ?? "" },
    dropped: {
      attributes: span.droppedAttributesCount ?? 0,
      events: span.droppedEventsCount ?? 0,
      links: span.droppedLinksCount ?? 0,
    },
    resource,
    scope,
  };
}

function hex(id: string | Uint8Array = ""): string {
  return typeof id === "string" ? id : Buffer.from(id).toString("hex");
}

function milliseconds(nanoseconds: string | number = 0): number {
  const exact = BigInt(nanoseconds);
  return Number(exact / 1_000_000n) + Number(exact % 1_000_000n) / 1e6;
}

function attributesOf(pairs: Wire[] = []): Attributes {
  const attributes = Object.fromEntries(pairs.map(({ key, value }) => [key, valueOf(value)]));
  if (Object.keys(attributes).length < pairs.length) throw new Error(`Repeated key in ${pairs.map(({ key }) => key)}`);
  return attributes;
}

function valueOf(value: Wire = {}): unknown {
  if (value.arrayValue) return (value.arrayValue.values ?? []).map(valueOf);
  if (value.kvlistValue) return attributesOf(value.kvlistValue.values);
  if (value.intValue !== undefined) return Number(value.intValue);
  return value.stringValue ?? value.boolValue ?? value.doubleValue ?? value.bytesValue;
}
