// Tells from a sample what a text is: a trace, another program's lines around one, or no text at all.
import { KIB, LIMITS, MIB } from "../limits.js";
import type { Refusal } from "../model/items.js";
import { cutRefusal } from "../model/verdicts.js";
import type { Bytes } from "../sources/bytes.js";
import { isGzip } from "../sources/gzip.js";
import { outlines } from "../sources/json-outline.js";
import { FORMATS } from "./index.js";
import { notJson, notUtf8 } from "./json-values.js";
import { Violation } from "./violation.js";

const SAMPLE_BYTES = 16 * KIB;
/** How far from either end of a log a trace is looked for. */
const LOG_SAMPLE_BYTES = MIB;
/** An object or a list of them, as far as the text goes. `[INFO]` and `{ port: 80 }` begin lines of a log. */
const JSON_START = /^(?:\[\s*)*(?:\{\s*(?:"|$)|$)/;
/** A line that begins an object, perhaps after a logger's prefix. Source code has `=`, `(` or a quote before one. */
const OBJECT_LINE = /^(?:[[{]\r?$|(?:[^\s"'`=({][^\n"'`=({]{0,200})?\{")/m;

const CONTAINERS: [name: string, offset: number, magic: string][] = [
  ["a zip archive", 0, "PK\x03\x04"],
  ["a tar archive", 257, "ustar"],
  ["compressed with zstd", 0, "\x28\xb5\x2f\xfd"],
  ["compressed with xz", 0, "\xfd7zXZ\0"],
  ["compressed with bzip2", 4, "1AY&SY"],
  ["compressed twice", 0, "\x1f\x8b"],
  ["a compressed SQLite database", 0, "SQLite format 3\0"],
];

const hasMarker = (text: string): boolean => FORMATS.some(({ marker }) => marker.test(text));

function endsOf(bytes: Bytes, most: number, start: number = 0, end: number = bytes.size): string {
  if (end - start <= 2 * most) return bytes.read(start, end).toString();
  return `${bytes.read(start, start + most)}${bytes.read(end - most, end)}`;
}

/**
 * Whether the start or the end of the text shows one of our formats, in any encoding that keeps ASCII readable.
 * Notes that only mention a format, or show it in a fenced block, do not count.
 */
export function looksLikeTrace(bytes: Bytes): boolean {
  const sample = endsOf(bytes, SAMPLE_BYTES).replaceAll("\0", "").trim();
  if ((/^[\ufeff\ufffd]*[{[]/.test(sample) || sample.endsWith("}")) && hasMarker(sample)) return true;
  const log = endsOf(bytes, LOG_SAMPLE_BYTES).replaceAll("\0", "");
  const first = log.search(OBJECT_LINE);
  return first >= 0 && hasMarker(log.slice(first)) && !/^```/m.test(log.slice(0, first));
}

export const beginsAsJson = (bytes: Bytes, start: number, end: number): boolean =>
  JSON_START.test(bytes.read(start, Math.min(end, start + 64)).toString("latin1"));

/** Whether a stretch that does not begin as JSON holds some of a trace, and so cannot be passed over. */
export function holdsTrace(bytes: Bytes, start: number, end: number): boolean {
  const sample = endsOf(bytes, LOG_SAMPLE_BYTES, start, end);
  return /"\s*:/.test(sample) && hasMarker(sample);
}

/** Why a text with this start cannot be read at all, if it cannot. */
export function unreadable(head: Buffer): Violation | undefined {
  const [name] = CONTAINERS.find(([, at, magic]) => head.toString("latin1", at, at + magic.length) === magic) ?? [];
  const isBinary = head.includes(0);
  if (name && (isBinary || !name.includes("tar")))
    return new Violation("EncodingInvalid", "$", `is ${name}; unpack it first`);
  return isBinary ? notUtf8() : undefined;
}

export const runKeyOfText = (bytes: Bytes, start: number, end: number): string | undefined =>
  FORMATS.map((format) => format.runKeyOfText?.(bytes, start, end)).find(Boolean);

/** A very large text gets no key, because finding the cut value would block the thread for a pass over all of it. */
function runKeyOfCutValue(bytes: Bytes): string | undefined {
  for (const outline of bytes.size <= LIMITS.envelopeBytes ? outlines(bytes, 0) : [])
    if (outline?.state === "cut") return runKeyOfText(bytes, outline.start, bytes.size);
  return undefined;
}

/** What is wrong with input that ended too soon, once no more of it is expected. */
export function unfinishedRefusal(bytes: Bytes): Refusal {
  const cut = cutRefusal(bytes.size);
  if (isGzip(bytes.read(0, 2)))
    return { ...cut, code: "InputIncomplete", message: "is gzip that is cut short, or still being written" };
  const head = bytes.read(0, SAMPLE_BYTES).toString().trim();
  const hasJson = JSON_START.test(head) || /^\[(?:show|result)\]/m.test(head) || looksLikeTrace(bytes);
  return hasJson ? { ...cut, runKey: runKeyOfCutValue(bytes) } : { ...notJson(0).toRefusal(), isProvisional: true };
}
