// Wire tags (field number << 3 | wire type) from opentelemetry-proto, and the writer of key-value pairs.
import type { Writer } from "./writer.js";

export const SPAN = {
  /** A span's own tag in ScopeSpans. */
  frame: 0x12,
  traceId: 0x0a,
  spanId: 0x12,
  traceState: 0x1a,
  parentSpanId: 0x22,
  name: 0x2a,
  kind: 0x30,
  start: 0x39,
  end: 0x41,
  attribute: 0x4a,
  droppedAttributes: 0x50,
  event: 0x5a,
  droppedEvents: 0x60,
  link: 0x6a,
  status: 0x7a,
  /** Takes two bytes on the wire. */
  flags: 0x85,
} as const;
export const EVENT = { time: 0x09, name: 0x12, attribute: 0x1a } as const;
export const LINK = { traceId: 0x0a, spanId: 0x12, traceState: 0x1a, attribute: 0x22, flags: 0x35 } as const;
export const STATUS = { message: 0x12, code: 0x18, ok: 1, error: 2 } as const;
/** The bits of a span's or a link's flags. The last two speak of the span's parent, or of the link's target. */
export const FLAGS = { sampled: 0x01, random: 0x02, remoteIsKnown: 0x100, remote: 0x200 } as const;
export const PAIR = { key: 0x0a, value: 0x12 } as const;
export const VALUE = { string: 0x0a, bool: 0x10, int: 0x18, double: 0x21, array: 0x2a, item: 0x0a } as const;

export const SPAN_KIND = { internal: 1, client: 3 } as const;

export type Scalar = string | number | boolean;
export type AttributeValue = Scalar | Scalar[];

/** Writes an AnyValue. Numbers are integers when they can be, unless `double` is set. */
function writeValue(out: Writer, tag: number, value: AttributeValue, double: boolean = false): void {
  const start = out.open(tag);
  if (typeof value === "string") out.string(VALUE.string, value);
  else if (typeof value === "boolean") out.varint(VALUE.bool, Number(value));
  else if (typeof value !== "number") {
    const items = out.open(VALUE.array);
    for (const item of value) writeValue(out, VALUE.item, item, double);
    out.close(items);
  } else if (!double && Number.isSafeInteger(value) && value >= 0) out.varint(VALUE.int, value);
  else out.double(VALUE.double, value);
  out.close(start);
}

export function writePair(out: Writer, tag: number, key: string, value: AttributeValue, double: boolean = false): void {
  const start = out.open(tag);
  out.string(PAIR.key, key);
  writeValue(out, PAIR.value, value, double);
  out.close(start);
}

/** A root has no parent, or one in its caller's process. */
export const isRootSpan = ({
  parent_span_id: parentId,
  flags = 0,
}: {
  parent_span_id: string | null;
  flags?: number;
}): boolean => parentId === null || (flags & FLAGS.remote) !== 0;
