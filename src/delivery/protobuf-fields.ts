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
