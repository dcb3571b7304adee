// Reads text that may hold traces: one JSON value, one on each line, an event log, or Touba's `--output all`.
// Other programs' lines may stand around the values, as when a command's output is saved.
import { hash } from "node:crypto";
import type { Origin, ReadOptions, Step } from "../model/items.js";
import { FORMATS } from "./index.js";
import { under } from "./touba/document.js";
import { Violation } from "./violation.js";
import { isObject } from "../json.js";
import { KIB, LIMITS, MIB } from "../limits.js";
import { formatBytes } from "../text.js";
import { type Bytes, bytesOf } from "../sources/bytes.js";
import { outlines } from "../sources/json-outline.js";
import { decode, notJson, parseBytes, SMALL_BYTES } from "./json-values.js";
import { parseLarge } from "./large-values.js";
import { beginsAsJson, holdsTrace, looksLikeTrace, runKeyOfText, unreadable } from "./text-kinds.js";

const BYTE_ORDER_MARK = Buffer.from([0xef, 0xbb, 0xbf]);
const CLI_OUTPUT = /^\[(?:show|result)\]\r?\n/m;
const TRACE_MARKER = "\n[trace]";
const lenient = new TextDecoder();
/** A step that only lets the caller attend to other work. */
const PAUSE: Step = { kind: "spans", block: new Uint8Array(0) };
const OTHER_LINES: Step = { kind: "skipped", reason: "text beside a trace, such as a line of a log" };

/** A value that has only been found, and that any thread can read. */
export interface UnreadValue {
  kind: "unread";
  text: Uint8Array;
  /** Where it begins in its source. */
  start: number;
  origin: Origin;
  /** Its text holds a trace, so it may be a line of a JSON log. */
  isBesideTrace: boolean;
}

/** How a text ended. */
export interface TextEnd {
  /** The offset after the last whole value, from which a file that grows can be read on. */
  consumed: number;
  /** It ends before its first value or in the middle of one, as a file that is still being written does. */
  cut: boolean;
}

/** A log that is truncated under a writer that does not append goes on after a hole of zeros. */
function afterHole(bytes: Bytes, from: number): number {
  if (!bytes.read(0, 4).equals(Buffer.alloc(4))) return 0;
  const zeros = Buffer.alloc(64 * KIB);
  let start = from;
  while (bytes.read(start, start + zeros.length).equals(zeros)) start += zeros.length;
  return start + Math.max(0, bytes.read(start, start + zeros.length).findIndex(Boolean));
}

/** Shown text is not escaped and may hold the marker too, so the last one counts. */
function afterTraceMarker(bytes: Bytes): number | undefined {
  for (let end = bytes.size; end > 0; end -= MIB) {
    const start = Math.max(0, end - MIB);
    const found = bytes.read(start, end + TRACE_MARKER.length).lastIndexOf(TRACE_MARKER);
    if (found >= 0) return start + found + TRACE_MARKER.length;
  }
  return undefined;
}

function stepsOf(item: unknown, origin: Origin, options: ReadOptions): Iterable<Step> | undefined {
  let steps: Iterable<Step> | undefined;
  if (isObject(item)) for (const format of FORMATS) steps ??= format.readValue?.(item, origin, options);
  return steps;
}

/** One parsed value, or an array of them as `jq -s` makes. A bad one does not stop the others. */
function* readValue(
  value: unknown,
  origin: Origin,
  options: ReadOptions,
  isBesideTrace: boolean = false,
): Generator<Step> {
  const values = Array.isArray(value) && value.length ? value : [value];
  let hasStranger = false;
  for (const [index, item] of values.entries()) {
    const steps = refusing(
      0,
      () => {
        const known = stepsOf(item, index ? { ...origin, offset: origin.offset + index } : origin, options);
        hasStranger ||= !known;
        return known ?? [];
      },
      () => true,
    );
    yield* values === value ? under(`$[${index}]`, steps) : steps;
  }
  if (hasStranger && isBesideTrace && values !== value) return yield OTHER_LINES;
  if (!hasStranger || !origin.named) return;
  const formats = FORMATS.map(({ mapping }) => mapping.format).join(", ");
  throw new Violation("FormatUnknown", "$", `is JSON, but not a trace in a format that touba-otel reads (${formats})`);
}

/** Gives each refusal the digest of its value's text, of which a large value has only its ends read. */
function* digested(steps: Iterable<Step>, bytes: Bytes, start: number, end: number): Generator<Step> {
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

function* refusing(offset: number, steps: () => Iterable<Step>, isOurs: () => boolean): Generator<Step> {
  try {
    for (const step of steps())
      yield (step.kind === "refused" || step.kind === "fragment") && offset ? { ...step, offset } : step;
  } catch (error) {
    const tooDeep = error instanceof RangeError && error.message.includes("call stack");
    const violation = tooDeep
      ? new Violation("NestingLimitExceeded", "$", `is nested more than ${LIMITS.jsonDepth} deep`)
      : error;
    if (!(violation instanceof Violation)) throw error;
    if (isOurs()) yield { ...violation.toRefusal(), offset: offset || undefined };
  }
}

/** Reads a value that the caller has parsed. */
export function readParsed(value: unknown, origin: Origin, options: ReadOptions): Generator<Step> {
  return refusing(
    0,
    () => readValue(value, origin, options),
    () => true,
  );
}

function wholeValue(bytes: Bytes, from: number): { value: unknown } | undefined {
  try {
    return bytes.size - from <= SMALL_BYTES ? { value: JSON.parse(decode(bytes.read(from, bytes.size))) } : undefined;
  } catch {
    // Several values, or a fault: the outline tells which.
    return undefined;
  }
}

const textBefore = (offset: number): Violation =>
  new Violation(
    "JsonInvalid",
    "$",
    `holds a trace that does not begin its line, after byte ${offset}: remove what stands before it, such as a log's prefix`,
  );

function logLines(bytes: Bytes): string[] {
  if (bytes.size > LIMITS.envelopeBytes)
    throw new Violation("EnvelopeSizeLimitExceeded", "$", `is larger than ${formatBytes(LIMITS.envelopeBytes)}`);
  return lenient.decode(bytes.read(0, bytes.size)).split(/\r?\n/);
}

/** The same steps, with each value that they leave unread read in its place. */
export function* readThrough<Other extends { kind: string }>(
  steps: Iterable<Other | UnreadValue>,
  options: ReadOptions,
): Generator<Other | Step> {
  for (const step of steps) {
    if (step.kind !== "unread") yield step as Other;
    else {
      const { text, start, origin, isBesideTrace } = step as UnreadValue;
      const read = refusing(
        origin.offset,
        () => readValue(parseBytes(text, start), origin, options, isBesideTrace),
        () => true,
      );
      yield* digested(read, bytesOf(Buffer.from(text.buffer, text.byteOffset, text.length)), 0, text.length);
    }
  }
}

/**
 * Reads from the offset `from` on, but for the small values of a text that holds several. Unless the origin is named,
 * what is plainly something else gives no step.
 */
export function* splitText(
  bytes: Bytes,
  origin: Omit<Origin, "offset">,
  options: ReadOptions,
  from: number = 0,
): Generator<Step | UnreadValue, TextEnd> {
  let ours: boolean | undefined;
  const hasTrace = (): boolean => (ours ??= looksLikeTrace(bytes));
  const isOurs = (): boolean => origin.named || hasTrace();
  const done = { consumed: bytes.size, cut: false };
  const hole = afterHole(bytes, from);
  const head = bytes.read(hole, hole + 4 * KIB);
  const headText = lenient.decode(head);
  const log = FORMATS.find((format) => format.log?.recognises(headText))?.log;
  if (log) {
    yield* refusing(
      0,
      () => log.read(logLines(bytes), { ...origin, offset: 0 }, options),
      () => true,
    );
    return { consumed: 0, cut: false };
  }
  const obstacle = unreadable(head);
  if (obstacle) {
    if (isOurs()) yield* digested([obstacle.toRefusal()], bytes, 0, bytes.size);
    return done;
  }
  const first = CLI_OUTPUT.test(headText)
    ? afterTraceMarker(bytes)
    : head.subarray(0, 3).equals(BYTE_ORDER_MARK)
      ? 3
      : hole;
  if (first === undefined) return { consumed: 0, cut: isOurs() };
  const start = Math.max(first, from);
  const read = (offset: number, end: number, value: () => unknown): Iterable<Step> =>
    digested(
      refusing(offset, () => readValue(value(), { ...origin, offset }, options), isOurs),
      bytes,
      offset || start,
      end,
    );

  const whole = from ? undefined : wholeValue(bytes, start);
  if (whole) {
    yield* read(0, bytes.size, () => whole.value);
    return done;
  }
  if (!isOurs()) return { consumed: 0, cut: false };
  let count = from ? 1 : 0;
  let hasValue = from > 0;
  for (const outline of outlines(bytes, start)) {
    if (!outline) yield PAUSE;
    else if (!beginsAsJson(bytes, outline.start, outline.end) && !holdsTrace(bytes, outline.start, outline.end)) {
      count++;
      if (hasTrace()) yield OTHER_LINES;
    } else if (outline.state === "cut") return { consumed: count ? outline.start : 0, cut: true };
    else {
      hasValue = true;
      // The first value stands at 0 whatever precedes it, so that its identity does not change when the file grows.
      const offset = count++ ? outline.start : 0;
      if (outline.state === "whole" && outline.end - outline.start <= SMALL_BYTES) {
        const text = bytes.read(outline.start, outline.end);
        yield { kind: "unread", text, start: outline.start, origin: { ...origin, offset }, isBesideTrace: hasTrace() };
        continue;
      }
      yield* read(offset, outline.end, () => {
        if (outline.state === "broken")
          throw beginsAsJson(bytes, outline.start, outline.end) ? notJson(outline.start) : textBefore(outline.start);
        return parseLarge(bytes, outline);
      });
    }
  }
  return hasValue ? done : { consumed: 0, cut: true };
}
