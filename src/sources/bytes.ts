import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MIB } from "../limits.js";

/** Bytes that can be read in any order. */
export interface Bytes {
  readonly size: number;
  read(start: number, end: number): Buffer;
}

export const bytesOf = (buffer: Buffer): Bytes => ({
  size: buffer.length,
  read: (start, end) => buffer.subarray(start, end),
});

export function readRange(descriptor: number, start: number, end: number): Buffer {
  const buffer = Buffer.allocUnsafe(Math.max(0, end - start));
  let filled = 0;
  for (let count = 1; count && filled < buffer.length; filled += count) {
    count = readSync(descriptor, buffer, filled, buffer.length - filled, start + filled);
  }
  return buffer.subarray(0, filled);
}

/** A file as long as it was when opened. Reads are synchronous, so none can overlap a read of a journal. */
export class FileBytes implements Bytes {
  readonly size: number;
  readonly modifiedAt: number;
  readonly #descriptor: number;
  readonly #onRead: ((bytes: number) => void) | undefined;

  constructor(path: string, onRead?: (bytes: number) => void) {
    this.#onRead = onRead;
    this.#descriptor = openSync(path, "r");
    ({ size: this.size, mtimeMs: this.modifiedAt } = fstatSync(this.#descriptor));
  }

  read(start: number, end: number): Buffer {
    const buffer = readRange(this.#descriptor, start, Math.min(end, this.size));
    this.#onRead?.(buffer.length);
    return buffer;
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}

const MAX_IN_MEMORY = 4 * MIB;

/** Blocks kept in order: in memory while small, then in a file without a name, which no crash leaves behind. */
export class Spool implements Bytes {
  size = 0;
  readonly #folder: string;
  readonly #ends: number[] = [];
  #held: Uint8Array[] = [];
  #descriptor: number | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  add(block: Uint8Array): void {
    if (!block.length) return;
    this.#ends.push((this.size += block.length));
    this.#held.push(block);
    if (this.size <= MAX_IN_MEMORY) return;
    if (this.#descriptor === undefined) {
      const path = join(this.#folder, `touba-otel-${randomUUID()}.tmp`);
      this.#descriptor = openSync(path, "wx+", 0o600);
      unlinkSync(path);
    }
    for (const held of this.#held.splice(0)) writeFileSync(this.#descriptor, held);
  }

  read(start: number, end: number): Buffer {
    if (this.#descriptor !== undefined) return readRange(this.#descriptor, start, Math.min(end, this.size));
    if (this.#held.length !== 1 || !Buffer.isBuffer(this.#held[0])) this.#held = [Buffer.concat(this.#held)];
    return (this.#held[0] as Buffer).subarray(start, end);
  }

  *blocks(): Generator<Buffer> {
    for (const [index, end] of this.#ends.entries()) yield this.read(this.#ends[index - 1] ?? 0, end);
  }

  /** Safe to call twice. */
  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
    this.#held = [];
  }
}
