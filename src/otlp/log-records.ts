// Log records are framed as spans are, and begin with ids of the same lengths. So a projection can put them in one block
// with its spans, and the code that assigns ids to spans and cuts them into requests serves records too.
import { asBuffer, placeOf, SpanCursor } from "./block.js";

export const LOG = {
  time: 0x09,
  severity: 0x10,
  body: 0x2a,
  attribute: 0x32,
  flags: 0x45,
  traceId: 0x4a,
  spanId: 0x52,
  observedTime: 0x59,
  name: 0x62,
} as const;

/** For a published block, which holds either spans or records. */
export function holdsLogRecords(block: Uint8Array): boolean {
  const cursor = new SpanCursor(block);
  return cursor.next() && block[cursor.body] === LOG.traceId;
}

/** Splits a block that has no ids yet. The records of events before position `from` are dropped as already published. */
export function splitLogRecords(mixed: Uint8Array, from: number): { spans: Buffer; records: Buffer } {
  const block = asBuffer(mixed);
  const [spans, records]: [Buffer[], Buffer[]] = [[], []];
  let rest = 0;
  for (const cursor = new SpanCursor(block); cursor.next();) {
    if (block[cursor.body] !== LOG.traceId) continue;
    if (rest < cursor.start) spans.push(block.subarray(rest, cursor.start));
    if (placeOf(block, cursor.body).closedAt >= from) records.push(block.subarray(cursor.start, cursor.end));
    rest = cursor.end;
  }
  return { spans: rest ? Buffer.concat([...spans, block.subarray(rest)]) : block, records: Buffer.concat(records) };
}

/** Every record ends with its flags, of which only the first byte is used. */
export function setTraceFlags(records: Buffer, flags: number): void {
  for (const cursor = new SpanCursor(records); cursor.next();) records[cursor.end - 4] = flags;
}
