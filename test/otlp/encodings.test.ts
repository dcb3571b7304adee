import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { MAX_REQUEST_BYTES } from "../../src/limits.js";
import { leadingSpans } from "../../src/otlp/block.js";
import { decodeSpans, type Span } from "../../src/otlp/decode.js";
import { writePair } from "../../src/otlp/fields.js";
import {
  jsonRequests,
  MAX_JSON_BLOCK_BYTES,
  maxProtobufBlockBytes,
  protobufRequests,
  SCOPE,
} from "../../src/otlp/request.js";
import { Writer } from "../../src/otlp/writer.js";
import { batchOf } from "../support/blocks.js";
import { FUZZING } from "../support/fuzzing.js";
import { otlp, spansFromJsonLines, spansFromProtobuf } from "../support/spans.js";
import { generateRuns } from "../support/standin/index.js";

const RESOURCE = { "service.name": 'the "shop" é\n' };
const resource = resourceFromAttributes(RESOURCE);
const hrTime = (millis: number) => [Math.floor(millis / 1000), Math.round((millis % 1000) * 1000) * 1000];

/** The span as the SDK would hand it to an exporter. */
const readable = (span: Span): any => ({
  name: span.name,
  kind: span.kind - 1,
  spanContext: () => ({ traceId: span.trace_id, spanId: span.span_id, traceFlags: span.flags & 0xff }),
  parentSpanContext: span.parent_span_id ? { spanId: span.parent_span_id, isRemote: span.flags > 0x200 } : undefined,
  startTime: hrTime(span.start_ms),
  endTime: hrTime(span.end_ms),
  status: { code: span.error === null ? 0 : 2, message: span.status_message },
  attributes: span.attributes,
  events: span.events.map(({ name, time_ms, attributes }) => ({ name, time: hrTime(time_ms), attributes })),
  links: span.links.map(({ trace_id, span_id, flags, attributes }) => ({
    context: { traceId: trace_id, spanId: span_id, traceFlags: flags! & 0xff },
    attributes,
  })),
  droppedAttributesCount: 0,
  droppedEventsCount: span.dropped_events,
  droppedLinksCount: 0,
  resource,
  instrumentationScope: SCOPE,
});

/** The paths of all keys, since receivers drop a misspelt one in silence. */
const keyPaths = (value, path = ""): string[] =>
  typeof value === "object"
    ? Object.entries(value).flatMap(([key, item]) => keyPaths(item, Array.isArray(value) ? path : `${path}.${key}`))
    : [path];

describe.each([
  ["summary", {}],
  ["full", { parent: { traceId: "ab".repeat(16), spanId: "cd".repeat(8) } }],
])("at level %s", async (level, caller) => {
  const { block } = await batchOf([...generateRuns(11, 40)], { level, caller });
  const [protobuf, json] = [protobufRequests, jsonRequests].map((requests) => Buffer.concat(requests(RESOURCE)(block)));
  const spans = decodeSpans(block).map(readable);
  const official = {
    protobuf: ProtobufTraceSerializer.serializeRequest(spans)!,
    json: Buffer.from(JsonTraceSerializer.serializeRequest(spans)!).toString(),
  };

  test("an independent decoder reads the same spans from our encodings and from the official ones", () => {
    const expected = spansFromProtobuf(official.protobuf);
    expect([
      expected.some(({ links }) => links.length),
      expected.some(({ status }) => status.code === "ERROR"),
    ]).toEqual([true, true]);
    const text = (decoded) => decoded.map((span) => JSON.stringify(span));
    expect(text(spansFromProtobuf(protobuf))).toEqual(text(expected));
    expect(text(spansFromJsonLines(json.toString()))).toEqual(text(spansFromJsonLines(official.json)));
  });

  test("our JSON has only keys that the official JSON has, with 64-bit integers as strings", () => {
    const theirs = new Set([...keyPaths(JSON.parse(official.json)), ".resourceSpans.schemaUrl"]);
    expect([...new Set(keyPaths(JSON.parse(json.toString())))].filter((path) => !theirs.has(path))).toEqual([]);
    expect(json.toString()).not.toMatch(/(?:intValue|UnixNano)":[^"]/);
  });

  test("a full request stays within the limit in both encodings", () => {
    const plenty = Buffer.concat(Array(4).fill(block));
    const encode = protobufRequests(RESOURCE);
    const sizes = [
      encode(leadingSpans(plenty, maxProtobufBlockBytes(encode)).block),
      jsonRequests(RESOURCE)(leadingSpans(plenty, MAX_JSON_BLOCK_BYTES).block),
    ];
    expect(plenty.length).toBeGreaterThan(MAX_REQUEST_BYTES);
    for (const parts of sizes) expect(Buffer.concat(parts).length).toBeLessThanOrEqual(MAX_REQUEST_BYTES);
  });
});

test("any attribute and time is written as an independent decoder reads it", () => {
  const long = fc
    .oneof(fc.integer({ min: 100, max: 140 }), fc.integer({ min: 16_360, max: 16_400 }))
    .map((size) => "x".repeat(size));
  const number = fc
    .oneof(fc.maxSafeInteger(), fc.double({ noNaN: true, noDefaultInfinity: true }))
    .map((value) => value + 0);
  const scalar = fc.oneof(fc.string({ unit: "grapheme" }), long, number, fc.boolean());
  const property = fc.property(
    fc.oneof(scalar, fc.array(scalar, { minLength: 1 })),
    fc.integer({ min: 1, max: 4e12 }),
    (value, millis) => {
      const out = new Writer(1);
      out.time(0x39, millis);
      writePair(out, 0x4a, "key", value);
      const type = otlp.lookupType("Span");
      const { startTimeUnixNano, attributes } = type.toObject(type.decode(out.take()), { longs: String });
      const plain = (item) =>
        item.arrayValue?.values.map(plain) ??
        item.stringValue ??
        item.boolValue ??
        Number(item.intValue ?? item.doubleValue);
      expect([startTimeUnixNano, attributes[0].key, plain(attributes[0].value)]).toEqual([
        `${millis}000000`,
        "key",
        value,
      ]);
    },
  );
  fc.assert(property, FUZZING);
});
