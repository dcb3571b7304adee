// Cuts one large JSON value into pieces that JSON.parse can take one at a time. It judges nothing but the brackets.
import { KIB } from "../limits.js";
import type { Bytes } from "./bytes.js";

/** A piece may be twice this. V8 maps fresh memory for each string of 128 KiB or more, which costs a fifth of reading. */
export const PIECE_BYTES = 48 * KIB;
/** A deeper value is not cut. */
const MAX_DEPTH = 32;
const [QUOTE, COMMA, COLON, BACKSLASH] = [34, 44, 58, 92];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];

/** Some members with the commas between them, or one large member. */
export interface Piece {
  start: number;
  end: number;
  /** Only of a large member: where its value begins, after its key and colon if it has them. */
  valueStart?: number;
}

/** An object or a list whose end has not been met yet. */
class Container {
  opener = 0;
  start = 0;
  pieces: Piece[] | undefined;
  #pieceStart = 0;
  #memberStart = 0;
  #valueStart = 0;

  open(opener: number, at: number): void {
    this.opener = opener;
    this.start = at;
    this.pieces = undefined;
    this.#pieceStart = this.#memberStart = this.#valueStart = at + 1;
  }

  endKey(at: number): void {
    if (this.opener === OPEN_OBJECT && this.#valueStart === this.#memberStart) this.#valueStart = at + 1;
  }

  endMember(at: number, isLast: boolean): void {
    if (at - this.#pieceStart > PIECE_BYTES || (isLast && this.pieces)) {
      const [pieces, start, memberStart] = [(this.pieces ??= []), this.#pieceStart, this.#memberStart];
      if (at - memberStart <= PIECE_BYTES) pieces.push({ start, end: at });
      else {
        if (memberStart > start) pieces.push({ start, end: memberStart - 1 });
        pieces.push({ start: memberStart, end: at, valueStart: this.#valueStart });
      }
      this.#pieceStart = at + 1;
    }
    this.#memberStart = this.#valueStart = at + 1;
  }
}

/** The pieces of each large object and list between these offsets, by where it begins, in one pass. */
export function piecesIn(bytes: Bytes, start: number, end: number): Map<number, Piece[]> {
  const found = new Map<number, Piece[]>();
  const open = Array.from({ length: MAX_DEPTH }, () => new Container());
  let state = { depth: -1, inString: false, i: 0 };
  const scan = (chunk: Buffer, base: number): void => {
    let { depth, inString, i } = state;
    for (; i < chunk.length; i++) {
      const byte = chunk[i]!;
      if (byte === QUOTE) inString = !inString;
      else if (inString) i += Number(byte === BACKSLASH);
      else if (byte === COMMA) open[depth]?.endMember(base + i, false);
      else if (byte === COLON) open[depth]?.endKey(base + i);
      else if (byte === OPEN_OBJECT || byte === OPEN_LIST) open[++depth]?.open(byte, base + i);
      else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
        const container = open[depth--];
        container?.endMember(base + i, true);
        // In ASCII, each closing bracket comes two after its opening one.
        if (container?.pieces && byte === container.opener + 2) found.set(container.start, container.pieces);
      }
    }
    // An escape may reach into the next chunk.
    state = { depth, inString, i: i - chunk.length };
  };
  for (let base = start; base < end; base += PIECE_BYTES)
    scan(bytes.read(base, Math.min(end, base + PIECE_BYTES)), base);
  return found;
}

/** Whether a string's text can be cut before this byte: not inside a character, an escape or a surrogate pair. */
function mayCut(text: Buffer, at: number): boolean {
  if (text[at] === BACKSLASH)
    return text[at - 1] !== BACKSLASH && !/^ud[c-f]/i.test(text.toString("latin1", at + 1, at + 4));
  return (text[at]! & 0xc0) !== 0x80 && !text.subarray(at - 5, at).includes(BACKSLASH);
}

/** The text between a string's quotes, in parts that are each the text of a string. */
export function* stringPieces(bytes: Bytes, start: number, end: number): Generator<Buffer> {
  for (let from = start + 1; from < end - 1;) {
    let text = bytes.read(from, Math.min(end - 1, from + PIECE_BYTES));
    if (text.length === PIECE_BYTES) {
      let cut = text.length - 4;
      while (cut > 5 && !mayCut(text, cut)) cut--;
      text = cut > 5 ? text.subarray(0, cut) : bytes.read(from, end - 1);
    }
    yield text;
    // A file that has shrunk gives nothing more.
    from += text.length || end;
  }
}
