// A segment's open spans are stored at each commit that ends one of its spans. When they are many, they are stored once,
// as a base, and from then on only their difference from it. Each open span's end moves on with the run, but in the same
// way for all, so the exclusive or of old and new bytes compresses to almost nothing.
import { KIB } from "../limits.js";
import { placedSpans } from "../otlp/block.js";
import type { StateDatabase } from "./database.js";
import { pack, unpack } from "./packing.js";

const LARGE_BYTES = 64 * KIB;
/** A difference that is more than this share of its base is replaced by a new base. */
const MAX_SHARE = 1 / 8;
/** Of bytes that are mostly zero, it leaves so little that the difference fits in its row's page. */
const QUALITY = 5;
/** Begins a difference, as no span does. */
const MARK = Buffer.of(0);
/** Before each span: how many spans of the base it skips, or `UNLIKE`, and its length. */
const HEADER_BYTES = 8;
const UNLIKE = 2 ** 31 - 1;

function xor(target: Buffer, other: Buffer): void {
  for (let at = 0; at < target.length; at++) target[at]! ^= other[at]!;
}

function differenceOf(spans: Uint8Array, base: Buffer): Buffer {
  const olds = new Map(Array.from(placedSpans(base), ({ key, frame }, nth) => [key, { frame, nth }]));
  let next = 0;
  const parts = Array.from(placedSpans(spans), ({ key, frame }) => {
    const old = olds.get(key);
    const isAlike = old?.frame.length === frame.length;
    const part = Buffer.allocUnsafe(HEADER_BYTES + frame.length);
    part.writeUInt32LE(frame.length, part.writeInt32LE(isAlike ? old.nth - next : UNLIKE));
    frame.copy(part, HEADER_BYTES);
    if (!isAlike) return part;
    xor(part.subarray(HEADER_BYTES), old.frame);
    next = old.nth + 1;
    return part;
  });
  return Buffer.concat([MARK, ...parts]);
}

/** Writes into `difference`. */
function applied(difference: Buffer, base: Buffer): Buffer {
  const olds = [...placedSpans(base)];
  const frames: Buffer[] = [];
  for (let [at, next] = [MARK.length, 0]; at < difference.length; at += HEADER_BYTES + frames.at(-1)!.length) {
    const skipped = difference.readInt32LE(at);
    const frame = difference.subarray(at + HEADER_BYTES, at + HEADER_BYTES + difference.readUInt32LE(at + 4));
    if (skipped !== UNLIKE) xor(frame, olds[(next += skipped + 1) - 1]!.frame);
    frames.push(frame);
  }
  return Buffer.concat(frames);
}

const baseOf = (db: StateDatabase, run: number): Buffer | undefined =>
  db.value("SELECT spans FROM open_bases WHERE run = ?", run);

/** The value for `open_spans` in a row of `runs`. `run` is undefined for a row that is new. */
export function packOpenSpans(db: StateDatabase, run: number | undefined, spans: Uint8Array): Buffer {
  if (run === undefined || spans.length < LARGE_BYTES) return pack(spans);
  const base = baseOf(db, run);
  const packed = base && pack(differenceOf(spans, unpack(base)), QUALITY);
  if (packed && packed.length <= MAX_SHARE * base.length) return packed;
  db.run("REPLACE INTO open_bases VALUES (?, ?)", run, pack(spans));
  return pack(differenceOf(spans, Buffer.from(spans)), QUALITY);
}

export function unpackOpenSpans(db: StateDatabase, run: number, packed: Buffer): Buffer {
  const spans = unpack(packed);
  return spans[0] === MARK[0] ? applied(spans, unpack(baseOf(db, run)!)) : spans;
}
