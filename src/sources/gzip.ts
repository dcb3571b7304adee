// Inflates gzip into a spool, so that the text is never in memory whole and is then read like any other.
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { codeOf } from "../errors.js";
import { KIB, LIMITS, MIB } from "../limits.js";
import { type Bytes, Spool } from "./bytes.js";

const CHUNK_BYTES = 64 * KIB;
/** After this much, the caller is asked whether it wants the rest. */
const HEAD_BYTES = MIB;
export const MAX_INFLATED_BYTES = 1024 * MIB;
/** Stops a gzip bomb: no real trace shrinks this much. It applies only to more text than one JSON value may hold. */
const MAX_RATIO = 500;

export const isGzip = (head: Uint8Array): boolean => head[0] === 0x1f && head[1] === 0x8b;

interface Inflated {
  /** All of the text, or what came before the fault. The caller closes it. */
  text: Spool;
  fault: "cut" | "corrupt" | "too large" | "unwanted" | undefined;
}

function* chunksOf(bytes: Bytes): Generator<Buffer> {
  for (let start = 0; start < bytes.size; start += CHUNK_BYTES) yield bytes.read(start, start + CHUNK_BYTES);
}

export async function inflate(packed: Bytes, maxBytes: number, wants: (head: Bytes) => boolean): Promise<Inflated> {
  const gunzip = (await import("node:zlib")).createGunzip({ chunkSize: CHUNK_BYTES });
  const limit = Math.min(maxBytes, Math.max(LIMITS.envelopeBytes + LIMITS.eventBytes, MAX_RATIO * packed.size));
  const input = Readable.from(chunksOf(packed)).on("error", (error) => gunzip.destroy(error));
  const text = new Spool(tmpdir());
  try {
    for await (const chunk of input.pipe(gunzip) as AsyncIterable<Buffer>) {
      const wasHead = text.size < HEAD_BYTES;
      text.add(chunk);
      if (text.size > limit) return { text, fault: "too large" };
      if (wasHead && text.size >= HEAD_BYTES && !wants(text)) return { text, fault: "unwanted" };
    }
    return { text, fault: undefined };
  } catch (error) {
    const code = codeOf(error);
    if (code.startsWith("Z_")) return { text, fault: code === "Z_BUF_ERROR" ? "cut" : "corrupt" };
    text.close();
    throw error;
  } finally {
    input.destroy();
  }
}
