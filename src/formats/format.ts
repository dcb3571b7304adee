// What an input format implements. Formats are pure: no I/O and no clock.
import type { JsonObject } from "../json.js";
import type { Origin, ReadOptions, Step } from "../model/items.js";
import type { Mapping } from "../model/mappings.js";
import type { Bytes } from "../sources/bytes.js";

export interface Format {
  mapping: Mapping;
  /** Text that marks a file as this format's. In a folder, a broken file without it is passed over. */
  marker: RegExp;
  /** Reads one top-level JSON value, or returns undefined if it is not of this format. */
  readValue?(value: JsonObject, origin: Origin, options: ReadOptions): Iterable<Step> | undefined;
  /** The `runKey` of a value that cannot be parsed, where its text still shows which run it is. */
  runKeyOfText?(bytes: Bytes, start: number, end: number): string | undefined;
  /** Given the names in a folder of this format, the ones to read; undefined for any other folder. */
  filesIn?(names: string[]): string[] | undefined;
  /** For a format whose file is one growing trace with an event on each line. */
  log?: {
    recognises(head: string): boolean;
    /** Any line may be broken, and the last may be half-written. The whole file is read again when it grows. */
    read(lines: string[], options: ReadOptions): Iterable<Step>;
  };
}
