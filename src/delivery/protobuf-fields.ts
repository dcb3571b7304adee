// The few fields that are read from a backend's answers, by number.
import { PbfReader } from "pbf";

/** The values of one field of a protobuf message, read by `read`. */
function fieldOf<T>(message: Uint8Array, field: number, read: (reader: PbfReader) => T): T[] {
  return new PbfReader(message).readFields((number, values: T[], reader) => {
    if (number === field) values.push(read(reader));
  }, []);
}

export const bytesIn = (message: Uint8Array, field: number): Uint8Array[] =>
  fieldOf(message, field, (reader) => reader.readBytes());
export const numberIn = (message: Uint8Array, field: number): number =>
  fieldOf(message, field, (reader) => reader.readVarint())[0] ?? 0;
export const stringIn = (message: Uint8Array, field: number): string =>
  fieldOf(message, field, (reader) => reader.readString())[0] ?? "";

export const VARINT = 0;
export const LENGTH_DELIMITED = 2;

/** Whether the bytes are exactly one message, in which `isExpected` holds for each field and its wire type. */
export function isMessage(message: Uint8Array, isExpected: (field: number, type: number) => boolean): boolean {
  const reader = new PbfReader(message);
  try {
    while (reader.pos < message.length) {
      const tag = reader.readVarint();
      if (!(tag >>> 3) || !isExpected(tag >>> 3, tag & 7)) return false;
      reader.skip(tag);
    }
  } catch {
    return false;
  }
  return reader.pos === message.length;
}
