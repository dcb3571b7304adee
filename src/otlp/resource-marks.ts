// A span of a project with a resource of its own holds that resource's number in the top half of its flags, which OTLP
// leaves unused. So the number stays with the span through every queue, and its size and offsets do not change.
// Number 0 is the general resource. No mark leaves in a request.
import { SpanCursor } from "./block.js";

export const MAX_RESOURCE_NUMBER = 0xffff;
/** Every span ends with its flags, low byte first. */
const MARK_BYTES = 2;

export function markResource(block: Buffer, number: number): void {
  for (const cursor = new SpanCursor(block); cursor.next();) block.writeUInt16LE(number, cursor.end - MARK_BYTES);
}

/** The spans of each resource, in their order and without their marks. The block is left as it is. */
export function byResource(block: Buffer): Map<number, Buffer> {
  const frames = new Map<number, Buffer[]>();
  for (const cursor = new SpanCursor(block); cursor.next();) {
    const number = block.readUInt16LE(cursor.end - MARK_BYTES);
    if (!frames.has(number)) frames.set(number, []);
    frames.get(number)!.push(block.subarray(cursor.start, cursor.end));
  }
  const blocks = new Map([...frames].map(([number, own]) => [number, Buffer.concat(own)]));
  for (const [number, own] of blocks) if (number) markResource(own, 0);
  return blocks;
}
