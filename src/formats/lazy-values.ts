// Objects whose large members stay in their file until they are asked for. Business data never is, and so costs no memory.
import { type JsonObject, LazyArray, LazyString } from "../json.js";
import { type Bytes, bytesOf } from "../sources/bytes.js";
import { type Piece, PIECE_BYTES, piecesIn, stringPieces } from "../sources/json-pieces.js";
import { decode, notJson, parse, parseBytes } from "./json-values.js";

const WHITE_SPACE = [9, 10, 13, 32];

interface Text {
  bytes: Bytes;
  start: number;
  end: number;
  /** The pieces of each large object and list in the text, by the offset at which it begins. */
  pieces: Map<number, Piece[]>;
  /** Its large lists and strings are a `LazyArray` and a `LazyString`. */
  isStreamed: boolean;
  /** The list of events that begins at an offset, if one does. */
  eventsAt?: ((offset: number) => LazyArray | undefined) | undefined;
}

const texts = new WeakMap<object, { text: Text; pieces: Piece[] }>();

function trimmed(text: Text): Text {
  let { start, end } = text;
  const isSpace = (at: number): boolean => start < end && WHITE_SPACE.includes(text.bytes.read(at, at + 1)[0]!);
  while (isSpace(start)) start++;
  while (isSpace(end - 1)) end--;
  return { ...text, start, end };
}

const memberOf = (text: Text, { valueStart, end }: Piece): unknown => valueOf({ ...text, start: valueStart!, end });

/** Parses some members as an object or a list of their own. An empty piece means a stray comma. */
function parsePiece({ bytes }: Text, { start, end }: Piece, brackets: string): object {
  const inner = decode(bytes.read(start, end));
  if (!inner.trim()) throw notJson(start);
  return parse(brackets[0] + inner + brackets[1], start - 1) as object;
}

function lazyObject(text: Text, pieces: Piece[]): JsonObject {
  const object: JsonObject = {};
  for (const piece of pieces) {
    const { start, valueStart } = piece;
    if (valueStart === undefined) {
      Object.defineProperties(object, Object.getOwnPropertyDescriptors(parsePiece(text, piece, "{}")));
      continue;
    }
    const [key] = Object.keys(parse(`{${decode(text.bytes.read(start, valueStart))}0}`, start - 1) as object);
    let value: unknown;
    const get = (): unknown => (value ??= memberOf(text, piece));
    Object.defineProperty(object, key!, { get, enumerable: true, configurable: true });
  }
  texts.set(object, { text, pieces });
  return object;
}

function valueOf(untrimmed: Text): unknown {
  const text = trimmed(untrimmed);
  const { bytes, start, end, isStreamed } = text;
  const events = text.eventsAt?.(start);
  if (events) return events;
  const [first, last] = [start, end - 1].map((at) => bytes.read(at, at + 1).toString());
  if (end - start > PIECE_BYTES && isStreamed && first === '"' && last === '"') {
    return new LazyString(function* () {
      for (const piece of stringPieces(bytes, start, end)) yield parse(`"${decode(piece)}"`, start, true) as string;
    });
  }
  const pieces = text.pieces.get(start);
  if (pieces?.at(-1)!.end !== end - 1) return parseBytes(bytes.read(start, end), start);
  if (first === "{") return lazyObject(text, pieces);
  const list = new LazyArray(function* () {
    for (const piece of pieces)
      yield piece.valueStart === undefined ? (parsePiece(text, piece, "[]") as unknown[]) : [memberOf(text, piece)];
  });
  return isStreamed ? list : [...list];
}

export const lazyValue = (text: Omit<Text, "pieces">): unknown =>
  valueOf({ ...text, pieces: piecesIn(text.bytes, text.start, text.end) });

/** The same object, for a reader that goes through all of it and knows a `LazyArray` and a `LazyString`. */
export function streamed(object: JsonObject): JsonObject {
  const known = texts.get(object);
  return known ? lazyObject({ ...known.text, isStreamed: true, eventsAt: undefined }, known.pieces) : object;
}

/** The JSON value in one of an object's strings, streamed if it is large. It throws if there is none. */
export function embeddedValue(object: JsonObject, key: string): unknown {
  const string = streamed(object)[key];
  if (!(string instanceof LazyString)) return JSON.parse(String(string));
  const { start, end } = texts.get(object)!.text;
  const buffer = Buffer.allocUnsafe(end - start);
  let size = 0;
  for (const part of string.parts()) size += buffer.write(part, size);
  return lazyValue({ bytes: bytesOf(buffer.subarray(0, size)), start: 0, end: size, isStreamed: true });
}
