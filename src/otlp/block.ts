// A block is encoded spans end to end, each framed as a field of ScopeSpans. So blocks can be joined into a request, or
// cut between two spans, without being decoded.
//
// A span begins with its trace id, its span id and, unless it is a root, its parent's id. A run's trace id may not be
// known until the run has been read, so projection writes placeholders: for the trace id, the positions of the events that
// opened and closed the span, and for each span id, a key that is unique in the trace. The publisher drops the spans whose
// positions it has published before, and `assignIds` overwrites the placeholders of the rest.
import type { SpanBlock } from "../model/source.js";
import { hash } from "node:crypto";
import { FLAGS, SPAN } from "./fields.js";
import type { Writer } from "./writer.js";

// Offsets from a span's first field. Each id follows one byte of tag and one of length.
const TRACE_ID_AT = 2;
const SPAN_ID_AT = 20;
export const PARENT_TAG_AT = 28;
const PARENT_ID_AT = 30;
const KIND_AND_START_BYTES = 11;
const PLACEHOLDER_IDS = Buffer.from([SPAN.traceId, 16, ...Buffer.alloc(16), SPAN.spanId, 8, ...Buffer.alloc(8)]);
const PLACEHOLDER_PARENT = Buffer.from([SPAN.parentSpanId, 8, ...Buffer.alloc(8)]);

/** Our trace ids are hashes, and so count as random. */
const OWN_TRACE_FLAGS = FLAGS.sampled | FLAGS.random;

/** The field that ends every span: a tag of two bytes, and flags that say that its parent is not remote. */
export const LOCAL_PARENT_FLAGS: Buffer = Buffer.from([SPAN.flags, 0x01, OWN_TRACE_FLAGS, 0x01, 0, 0]);
export const FLAGS_BYTES = 6;
export const ROOT_KEY = 0;
export const EMPTY_BLOCK: Buffer = Buffer.alloc(0);

export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** What a placeholder is made of when its span opens. */
export interface SpanKeys {
  key: number;
  parentKey: number | undefined;
  openedAt: number;
}

export function writePlaceholderIds(out: Writer, { key, parentKey, openedAt }: SpanKeys, closedAt: number): void {
  const start = out.length;
  out.bytes(PLACEHOLDER_IDS);
  out.uint32At(start + TRACE_ID_AT, openedAt);
  out.uint32At(start + TRACE_ID_AT + 4, closedAt);
  out.uint32At(start + SPAN_ID_AT, key);
  if (parentKey === undefined) return;
  out.bytes(PLACEHOLDER_PARENT);
  out.uint32At(start + PARENT_ID_AT, parentKey);
}

/** Steps through a block. After `next`, the span's frame is `start` to `end`, and its fields begin at `body`. */
export class SpanCursor {
  readonly #block: Uint8Array;
  start = 0;
  body = 0;
  end = 0;

  constructor(block: Uint8Array) {
    this.#block = block;
  }

  next(): boolean {
    const block = this.#block;
    if (this.end >= block.length) return false;
    this.start = this.end;
    let at = this.start + 1;
    let size = 0;
    for (let shift = 0, byte = 128; byte > 127; shift += 7) size |= ((byte = block[at++]!) & 127) << shift;
    this.body = at;
    this.end = at + size;
    if (block[this.start] !== SPAN.frame || size <= 0 || this.end > block.length) throw new Error("damaged span data");
    return true;
  }
}

/** The longest run of whole spans from the start that fits `maxBytes`, but at least one span. */
export function leadingSpans(block: Buffer, maxBytes: number): { block: Buffer; count: number } {
  const cursor = new SpanCursor(block);
  let [end, count] = [0, 0];
  for (; cursor.next() && (count === 0 || cursor.end <= maxBytes); count++) end = cursor.end;
  return { block: block.subarray(0, end), count };
}

/** When the span whose fields begin at `body` ended. Its ids are followed by its name, kind, start and end. */
export function endMillisOf(block: Buffer, body: number): number {
  let at =
    body + PARENT_TAG_AT + (block[body + PARENT_TAG_AT] === SPAN.parentSpanId ? PLACEHOLDER_PARENT.length : 0) + 1;
  let nameBytes = 0;
  for (let shift = 0, byte = 128; byte > 127; shift += 7) nameBytes |= ((byte = block[at++]!) & 127) << shift;
  at += nameBytes + KIND_AND_START_BYTES + 1;
  return (block.readUInt32LE(at) + 2 ** 32 * block.readUInt32LE(at + 4)) / 1e6;
}

/** What stands in the place of a span's ids until they are assigned. */
export interface Place {
  key: number;
  openedAt: number;
  closedAt: number;
}

export interface PlacedSpan extends Place {
  frame: Buffer;
}

export const placeOf = (block: Buffer, body: number): Place => ({
  key: block.readUInt32LE(body + SPAN_ID_AT),
  openedAt: block.readUInt32LE(body + TRACE_ID_AT),
  closedAt: block.readUInt32LE(body + TRACE_ID_AT + 4),
});

/** The spans of a block whose ids are not assigned yet. */
export function* placedSpans(spans: Uint8Array = EMPTY_BLOCK): Generator<PlacedSpan> {
  const block = asBuffer(spans);
  for (const cursor = new SpanCursor(block); cursor.next();) {
    const { key, openedAt, closedAt } = placeOf(block, cursor.body);
    yield { key, openedAt, closedAt, frame: block.subarray(cursor.start, cursor.end) };
  }
}

/** Replaces the id of a block's only span with a hash of that id and `label`. */
export function deriveSpanId(block: Buffer, label: string): void {
  const cursor = new SpanCursor(block);
  cursor.next();
  const at = cursor.body + SPAN_ID_AT;
  block.write(hash("sha256", `${block.toString("hex", at, at + 8)} ${label}`), at, 8, "hex");
}

/** A bijection on 32 bits (MurmurHash3's finaliser), so that distinct keys always give distinct ids. */
function scramble(key: number): number {
  key = Math.imul(key ^ (key >>> 16), 0x85ebca6b);
  key = Math.imul(key ^ (key >>> 13), 0xc2b2ae35);
  return key ^ (key >>> 16);
}

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** A trace id as four numbers, which are written without a call into Node. */
function wordsOf(traceId: string): number[] {
  const bytes = Buffer.from(traceId, "hex");
  return [bytes.readInt32LE(0), bytes.readInt32LE(4), bytes.readInt32LE(8), bytes.readInt32LE(12)];
}

/** Turns the key at this place into its span's id. */
function assignId(target: DataView, at: number, traceId: number[]): void {
  const low = scramble(target.getUint32(at, true) + 1);
  target.setInt32(at, traceId[0]! ^ low, true);
  target.setInt32(at + 4, traceId[1]! ^ scramble(low + 1), true);
}

/** Whether the ids of the span at `body` are derived from its trace id. Those of a span in a caller's trace are not. */
export function isInOwnTrace(block: Buffer, body: number): boolean {
  const word = (at: number, nth: number): number =>
    block.readInt32LE(body + at + 4 * nth) ^ block.readInt32LE(body + TRACE_ID_AT + 4 * nth);
  const follows = (at: number): boolean => word(at, 1) === scramble(word(at, 0) + 1);
  // A late end (see late-ends.ts) has an id from `deriveSpanId`, so its parent's id is tried too.
  return follows(SPAN_ID_AT) || block[body + PARENT_TAG_AT] !== SPAN.parentSpanId || follows(PARENT_ID_AT);
}

export function rootSpanId(traceId: string): string {
  const id = Buffer.alloc(8);
  id.writeUInt32LE(ROOT_KEY);
  assignId(viewOf(id), 0, wordsOf(traceId));
  return id.toString("hex");
}

export interface IdentifiedBlock extends SpanBlock {
  hasRoot: boolean;
}

/** Writes ids in place. `joinTraceId` moves the spans into another trace. */
export function assignIds(spans: Uint8Array, traceId: string, joinTraceId?: string): IdentifiedBlock {
  const block = asBuffer(spans);
  const view = viewOf(block);
  const own = wordsOf(traceId);
  const written = joinTraceId ? wordsOf(joinTraceId) : own;
  const cursor = new SpanCursor(block);
  let [count, hasRoot] = [0, false];
  while (cursor.next()) {
    const { body, end } = cursor;
    for (let word = 0; word < 4; word++) view.setInt32(body + TRACE_ID_AT + 4 * word, written[word]!, true);
    assignId(view, body + SPAN_ID_AT, own);
    if (block[body + PARENT_TAG_AT] !== SPAN.parentSpanId) hasRoot = true;
    else assignId(view, body + PARENT_ID_AT, own);
    // An earlier release may have stored the open spans with other flags.
    block[end - 4] = OWN_TRACE_FLAGS;
    count++;
  }
  return { block, count, hasRoot };
}
