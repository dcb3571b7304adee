// Spans as the store keeps them: the CRC-32 of the rest, then Brotli, which has no checksum of its own.
import { brotliCompressSync, brotliDecompressSync, constants, crc32 } from "node:zlib";
import { KIB } from "../limits.js";

const CHECKSUM_BYTES = 4;
const WINDOW_BITS = 18;

export const damage = (cause: string): Error => Object.assign(new Error(cause), { code: "SQLITE_CORRUPT" });

/** Spans repeat so much that the fastest quality leaves a ninth of them, and costs less than writing the rest would. */
export function pack(spans: Uint8Array, quality: number = 0): Buffer {
  const params = { [constants.BROTLI_PARAM_QUALITY]: quality, [constants.BROTLI_PARAM_LGWIN]: WINDOW_BITS };
  const compressed = brotliCompressSync(spans, { chunkSize: Math.min(spans.length + KIB, 64 * KIB), params });
  const packed = Buffer.allocUnsafe(CHECKSUM_BYTES + compressed.length);
  compressed.copy(packed, packed.writeUInt32LE(crc32(compressed)));
  return packed;
}

export function unpack(packed: Buffer): Buffer {
  const compressed = packed.subarray(CHECKSUM_BYTES);
  if (!compressed.length || crc32(compressed) !== packed.readUInt32LE())
    throw damage("spans differ from their checksum");
  return brotliDecompressSync(compressed, { chunkSize: 256 * KIB });
}
