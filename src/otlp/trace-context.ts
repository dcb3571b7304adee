// Adds to spans what comes from outside their own segment: the caller's trace, and the links of their root.
import { hash } from "node:crypto";
import type { SpanReference } from "../model/items.js";
import { FLAGS_BYTES, PARENT_TAG_AT, SpanCursor } from "./block.js";
import { FLAGS, LINK, SPAN, writePair } from "./fields.js";
import { Writer } from "./writer.js";

/** W3C's alphabet, and the length that it asks everyone to pass on. The text is copied onto every span. */
const TRACE_STATE = /^[\t -~]{1,512}$/;

export interface RootContext {
  parent?: SpanReference | undefined;
  links: SpanReference[];
  /** The paused segment's root. The segment is looked up by `ownTraceId`, even if it was sent in a caller's trace. */
  resumes?: (SpanReference & { ownTraceId: string; waitedMillis: number | undefined }) | undefined;
}

/**
 * What a segment's span ids are derived from. Some backends know a span by its id alone, so a copy under another
 * caller needs other ids.
 */
export const idSeedOf = (traceId: string, parent: SpanReference | undefined): string =>
  parent ? hash("sha256", `${traceId} ${parent.traceId} ${parent.spanId}`).slice(0, 32) : traceId;

/** A span that is exported is sampled, whatever its caller was. Only the caller can promise that its trace id is random. */
export const traceFlagsUnder = (parent: SpanReference | undefined): number =>
  FLAGS.sampled | (parent ? (parent.traceFlags ?? 0) & 0xff : FLAGS.random);

const remotenessOf = ({ isRemote = true }: SpanReference): number =>
  FLAGS.remoteIsKnown | (isRemote ? FLAGS.remote : 0);

function writeId(out: Writer, tag: number, hex: string): void {
  out.varint(tag, hex.length / 2);
  out.bytes(Buffer.from(hex, "hex"));
}

function writeTraceState(out: Writer, tag: number, state: string | undefined): void {
  if (state && TRACE_STATE.test(state)) out.string(tag, state);
}

function writeFlags(out: Writer, tag: number[], flags: number): void {
  out.bytes(Buffer.from([...tag, flags & 0xff, flags >> 8, 0, 0]));
}

function writeLink(out: Writer, target: SpanReference, type: string, ownTraceId = target.traceId): void {
  const start = out.open(SPAN.link);
  writeId(out, LINK.traceId, target.traceId);
  writeId(out, LINK.spanId, target.spanId);
  writePair(out, LINK.attribute, "touba.link.type", type);
  if (ownTraceId !== target.traceId) writePair(out, LINK.attribute, "touba.link.own_trace_id", ownTraceId);
  writeTraceState(out, LINK.traceState, target.traceState);
  writeFlags(out, [LINK.flags], ((target.traceFlags ?? FLAGS.sampled) & 0xff) | remotenessOf(target));
  out.close(start);
}

/** Adds the caller and the links to a block whose ids are assigned. New fields go before the flags, which end a span. */
export function withContext(block: Buffer, { parent, links, resumes }: RootContext): Buffer {
  if (!parent && !links.length && !resumes) return block;
  const out = new Writer(block.length + 256);
  for (const cursor = new SpanCursor(block); cursor.next();) {
    const { body, end } = cursor;
    const isRoot = block[body + PARENT_TAG_AT] !== SPAN.parentSpanId;
    if (!isRoot && !parent) {
      out.bytes(block.subarray(cursor.start, end));
      continue;
    }
    const start = out.open(SPAN.frame, 2);
    out.bytes(block.subarray(body, body + PARENT_TAG_AT));
    if (isRoot && parent) writeId(out, SPAN.parentSpanId, parent.spanId);
    out.bytes(block.subarray(body + PARENT_TAG_AT, end - FLAGS_BYTES));
    if (isRoot && resumes?.waitedMillis !== undefined)
      writePair(out, SPAN.attribute, "touba.resume.waited_ms", resumes.waitedMillis);
    if (isRoot && resumes) writeLink(out, resumes, "resumes", resumes.ownTraceId);
    if (isRoot) for (const link of links) writeLink(out, link, "caller");
    writeTraceState(out, SPAN.traceState, parent?.traceState);
    const remoteness = isRoot && parent ? remotenessOf(parent) : FLAGS.remoteIsKnown;
    writeFlags(out, [SPAN.flags, 0x01], traceFlagsUnder(parent) | remoteness);
    out.close(start, 2);
  }
  return out.buffer.subarray(0, out.length);
}
