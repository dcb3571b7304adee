// Finds the traces in a text: one JSON value, one on each line, an event log, or Touba's `--output all`.
// Other programs' lines may stand around the values, as when a command's output is saved.
import { KIB, LIMITS, MIB } from "../limits.js";
import type { Origin, ReadOptions, Step } from "../model/items.js";
import type { Bytes } from "../sources/bytes.js";
import { outlines } from "../sources/json-outline.js";
import { formatBytes } from "../text.js";
import { FORMATS } from "./index.js";
import { decode, notJson, SMALL_BYTES } from "./json-values.js";
import { parseLarge } from "./large-values.js";
import { beginsAsJson, holdsTrace, looksLikeTrace, unreadable } from "./text-kinds.js";
import { digested, OTHER_LINES, readValue, refusing, type UnreadValue } from "./trace-values.js";
import { Violation } from "./violation.js";

const BYTE_ORDER_MARK = Buffer.from([0xef, 0xbb, 0xbf]);
const CLI_OUTPUT = /^\[(?:show|result)\]\r?\n/m;
const TRACE_MARKER = "\n[trace]";
const lenient = new TextDecoder();
/** A step that only lets the caller attend to other work. */
const PAUSE: Step = { kind: "spans", block: new Uint8Array(0) };

/** How a text ended. */
export interface TextEnd {
  /** The offset after the last whole value, from which a file that grows can be read on. */
  consumed: number;
  /** It ends before its first value or in the middle of one, as a file that is still being written does. */
  cut: boolean;
}

/** Skips the zeros that a log begins with when it was truncated and its writer went on at the old offset. */
function afterHole(bytes: Bytes, from: number): number {
  if (!bytes.read(0, 4).equals(Buffer.alloc(4))) return 0;
  const zeros = Buffer.alloc(64 * KIB);
  let start = from;
  while (bytes.read(start, start + zeros.length).equals(zeros)) start += zeros.length;
  return start + Math.max(0, bytes.read(start, start + zeros.length).findIndex(Boolean));
}

/** Where the trace begins in `--output all`. What the program printed before it may hold the marker too, so the last counts. */
function afterTraceMarker(bytes: Bytes): number | undefined {
  for (let end = bytes.size; end > 0; end -= MIB) {
    const start = Math.max(0, end - MIB);
    const found = bytes.read(start, end + TRACE_MARKER.length).lastIndexOf(TRACE_MARKER);
    if (found >= 0) return start + found + TRACE_MARKER.length;
  }
  return undefined;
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

/**
 * Reads a text from the offset `from` on. Where it holds several values, the small ones are yielded unread, for workers
 * to share. A text that is plainly no trace gives no step, unless the user named it.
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
    yield* refusing(() => log.read(logLines(bytes), options));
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
      refusing(() => readValue(value(), { ...origin, offset }, options), offset, isOurs),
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
