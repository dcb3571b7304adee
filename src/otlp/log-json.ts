import { PbfReader } from "pbf";
import type { JsonObject } from "../json.js";
import { SpanCursor } from "./block.js";
import { PAIR, VALUE } from "./fields.js";
import { LOG } from "./log-records.js";

/** A reader gives a field's number, which is its tag without the wire type. */
const numberOf = (tag: number): number => tag >> 3;

const hexIn = (reader: PbfReader): string => Buffer.from(reader.readBytes()).toString("hex");
const nanosIn = (reader: PbfReader): string =>
  String(BigInt(reader.readFixed32()) + (BigInt(reader.readFixed32()) << 32n));

function readValue(field: number, value: JsonObject, reader: PbfReader): void {
  if (field === numberOf(VALUE.string)) value.stringValue = reader.readString();
  else if (field === numberOf(VALUE.bool)) value.boolValue = reader.readBoolean();
  else if (field === numberOf(VALUE.int)) value.intValue = String(reader.readVarint());
  else if (field === numberOf(VALUE.double)) value.doubleValue = reader.readDouble();
  else {
    const readItem = (_: number, items: JsonObject[]): void => void items.push(reader.readMessage(readValue, {}));
    value.arrayValue = { values: reader.readMessage(readItem, []) };
  }
}

function readPair(field: number, pair: JsonObject, reader: PbfReader): void {
  if (field === numberOf(PAIR.key)) pair.key = reader.readString();
  else pair.value = reader.readMessage(readValue, {});
}

function readRecord(field: number, record: JsonObject & { attributes: JsonObject[] }, reader: PbfReader): void {
  if (field === numberOf(LOG.attribute)) record.attributes.push(reader.readMessage(readPair, {}));
  else if (field === numberOf(LOG.traceId)) record.traceId = hexIn(reader);
  else if (field === numberOf(LOG.spanId)) record.spanId = hexIn(reader);
  else if (field === numberOf(LOG.time)) record.timeUnixNano = nanosIn(reader);
  else if (field === numberOf(LOG.observedTime)) record.observedTimeUnixNano = nanosIn(reader);
  else if (field === numberOf(LOG.severity)) record.severityNumber = reader.readVarint();
  else if (field === numberOf(LOG.name)) record.eventName = reader.readString();
  else if (field === numberOf(LOG.body)) record.body = reader.readMessage(readValue, {});
  else record.flags = reader.readFixed32();
}

/** The records of a published block as OTLP/JSON objects, separated by commas. */
export function logRecordsToJson(block: Buffer): Buffer {
  const records: string[] = [];
  for (const cursor = new SpanCursor(block); cursor.next();) {
    const reader = new PbfReader(block.subarray(cursor.body, cursor.end));
    records.push(JSON.stringify(reader.readFields(readRecord, { attributes: [] })));
  }
  return Buffer.from(records.join());
}
