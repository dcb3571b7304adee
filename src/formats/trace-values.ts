// Reads one JSON value with whichever format knows it. A `Violation` becomes a refusal here, so that a bad value does not
// stop the values after it. trace-text.ts finds the values in a text.
import { hash } from "node:crypto";
import { isObject } from "../json.js";
import { LIMITS, MIB } from "../limits.js";
import type { Origin, ReadOptions, Step } from "../model/items.js";
import { asBuffer } from "../otlp/block.js";
import { type Bytes, bytesOf } from "../sources/bytes.js";
import { FORMATS } from "./index.js";
import { parseBytes } from "./json-values.js";
import { runKeyOfText } from "./text-kinds.js";
import { under } from "./touba/document.js";
import { Violation } from "./violation.js";

export const OTHER_LINES: Step = { kind: "skipped", reason: "text beside a trace, such as a line of a log" };

/** A value that has been found but not parsed, so that any thread can read it. */
export interface UnreadValue {
  kind: "unread";
  text: Uint8Array;
  /** Where it begins in its source. */
  start: number;
  origin: Origin;
  /** The text around it holds a trace, so a value of no known format is taken for a line of a JSON log. */
  isBesideTrace: boolean;
}

function stepsOf(item: unknown, origin: Origin, options: ReadOptions): Iterable<Step> | undefined {
  let steps: Iterable<Step> | undefined;
  if (isObject(item)) for (const format of FORMATS) steps ??= format.readValue?.(item, origin, options);
  return steps;
}

/** Reads one parsed value, or an array of them as `jq -s` makes. */
export function* readValue(
  value: unknown,
  origin: Origin,
  options: ReadOptions,
  isBesideTrace: boolean = false,
): Generator<Step> {
  const values = Array.isArray(value) && value.length ? value : [value];
  let hasUnknown = false;
  for (const [index, item] of values.entries()) {
    const steps = refusing(() => {
      const known = stepsOf(item, index ? { ...origin, offset: origin.offset + index } : origin, options);
      hasUnknown ||= !known;
      return known ?? [];
    });
    yield* values === value ? under(`$[${index}]`, steps) : steps;
  }
  if (hasUnknown && isBesideTrace && values !== value) return yield OTHER_LINES;
  if (!hasUnknown || !origin.named) return;
  const formats = FORMATS.map(({ mapping }) => mapping.format).join(", ");
  throw new Violation("FormatUnknown", "$", `is JSON, but not a trace in a format that touba-otel reads (${formats})`);
}

/**
 * The steps, and then a refusal if they throw a `Violation`. Refusals and fragments are given the value's `offset`.
 * If `isReported` says no, the violation is dropped, as for a stray file in a folder.
 */
export function* refusing(
  steps: () => Iterable<Step>,
  offset: number = 0,
  isReported?: () => boolean,
): Generator<Step> {
  try {
    for (const step of steps())
      yield (step.kind === "refused" || step.kind === "fragment") && offset ? { ...step, offset } : step;
  } catch (error) {
    const tooDeep = error instanceof RangeError && error.message.includes("call stack");
    const violation = tooDeep
      ? new Violation("NestingLimitExceeded", "$", `is nested more than ${LIMITS.jsonDepth} deep`)
      : error;
    if (!(violation instanceof Violation)) throw error;
    if (isReported?.() ?? true) yield { ...violation.toRefusal(), offset: offset || undefined };
  }
}

/** Gives each refusal a digest of its value's text. Of a large value, only the first and last MiB count. */
export function* digested(steps: Iterable<Step>, bytes: Bytes, start: number, end: number): Generator<Step> {
  let digest: string | undefined;
  for (const step of steps) {
    if (step.kind === "refused" && step.digest === undefined) {
      const middle = Math.min(start + MIB, end);
      const text = Buffer.concat([bytes.read(start, middle), bytes.read(Math.max(middle, end - MIB), end)]);
      step.digest = digest ??= hash("sha256", text.toString("latin1").trim());
      if (step.code === "JsonInvalid") step.runKey ??= runKeyOfText(bytes, start, end);
    }
    yield step;
  }
}

/** Reads a value that the caller has parsed. */
export const readParsed = (value: unknown, origin: Origin, options: ReadOptions): Generator<Step> =>
  refusing(() => readValue(value, origin, options));

/** The same steps, with each `UnreadValue` replaced by the steps that reading it gives. */
export function* readThrough<Other extends { kind: string }>(
  steps: Iterable<Other | UnreadValue>,
  options: ReadOptions,
): Generator<Other | Step> {
  for (const step of steps) {
    if (step.kind !== "unread") yield step as Other;
    else {
      const { text, start, origin, isBesideTrace } = step as UnreadValue;
      const read = refusing(() => readValue(parseBytes(text, start), origin, options, isBesideTrace), origin.offset);
      yield* digested(read, bytesOf(asBuffer(text)), 0, text.length);
    }
  }
}
