import { hash } from "node:crypto";
import { FLAGS, SPAN, SPAN_KIND, writePair } from "../../otlp/fields.js";
import { WireSpan } from "../../otlp/wire-span.js";
import { Writer } from "../../otlp/writer.js";
import { RUN_ID, SPAN_TYPE } from "./stretches.js";

interface Addition {
  parentId: string;
  /** Tells it from the parent's other additions. Its id follows from this. */
  label: string;
  name: string;
  type: string;
  start: number;
  end: number;
}

/** A span that only one destination gets, in the trace and the run of `sibling`. */
export function addedSpan(sibling: WireSpan, { parentId, label, name, type, start, end }: Addition): WireSpan {
  const out = new Writer(512);
  const writeId = (tag: number, hex: string): void => {
    out.varint(tag, hex.length / 2);
    out.bytes(Buffer.from(hex, "hex"));
  };
  const frame = out.open(SPAN.frame, 2);
  writeId(SPAN.traceId, sibling.traceId);
  writeId(SPAN.spanId, hash("sha256", `${parentId} ${label}`).slice(0, 16));
  writeId(SPAN.parentSpanId, parentId);
  out.string(SPAN.name, name);
  out.varint(SPAN.kind, SPAN_KIND.internal);
  out.time(SPAN.start, start);
  out.time(SPAN.end, end);
  writePair(out, SPAN.attribute, SPAN_TYPE, type);
  writePair(out, SPAN.attribute, "openinference.span.kind", "CHAIN");
  for (const key of [RUN_ID, "session.id"]) {
    const value = sibling.attribute(key);
    if (value !== undefined) writePair(out, SPAN.attribute, key, value);
  }
  const traceState = sibling.text(SPAN.traceState);
  if (traceState) out.string(SPAN.traceState, traceState);
  // The last two bytes mark the span's resource.
  out.bytes(
    Buffer.from([SPAN.flags, 0x01, sibling.flags & 0xff, FLAGS.remoteIsKnown >> 8, ...sibling.frame.subarray(-2)]),
  );
  out.close(frame, 2);
  return new WireSpan(out.take());
}
