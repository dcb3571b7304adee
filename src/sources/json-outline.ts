// Finds where JSON values begin and end without parsing them. Streaming parsers are several times slower than
// JSON.parse, so this only marks boundaries, and JSON.parse still judges every byte that is used.
//
// It also recovers from damaged JSON Lines. A `{` that begins a line where no value may stand ends the broken value
// before it, so one cut line costs only itself. And it notes where `events` arrays can be split, to be parsed in batches.
import { MIB } from "../limits.js";
import type { Bytes } from "./bytes.js";
import { PIECE_BYTES } from "./json-pieces.js";

/** A server export's `segments[].trace.events`, in an array of exports, is the deepest. */
const MAX_EVENTS_DEPTH = 6;
const EVENTS_KEY = Buffer.from('"events"');
const [NEWLINE, SPACE, QUOTE, COMMA, COLON, BACKSLASH] = [10, 32, 34, 44, 58, 92];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];

export interface Outline {
  /** `broken` runs to the next line that starts an object, or after plain text a list; `cut` is a value that the input ends in. */
  state: "whole" | "broken" | "cut";
  start: number;
  end: number;
  /** For each `events` array: the offsets of its `[`, of some commas between its elements, and of its `]`. */
  eventLists: number[][];
}

class Outliner {
  readonly #bytes: Bytes;
  #value: Outline | undefined;
  #depth = 0;
  #inString = false;
  #escaped = false;
  #skipping = false;
  #atLineStart = false;
  /** The last byte outside strings that was not white space. */
  #previous = 0;
  #stringStart = 0;
  #stringEnd = 0;
  #list: number[] | undefined;
  #listDepth = 0;
  #lastCut = 0;
  /** The latest object that began a line inside the value: where it began, the depth around it, and where it ended. */
  #inner: { start: number; depth: number; end?: number } | undefined;
  #previousAt = 0;

  constructor(bytes: Bytes) {
    this.#bytes = bytes;
  }

  /** The values that end in this chunk. */
  scan(chunk: Buffer, base: number): Outline[] {
    const ended: Outline[] = [];
    for (let i = 0; i < chunk.length; i++) {
      if (this.#inString) {
        i = this.#passString(chunk, i);
        if (i === chunk.length) break;
        this.#inString = false;
        this.#stringEnd = base + i + 1;
        // No string holds a raw line break, so this line was cut short.
        if (chunk[i] === NEWLINE) this.#skipping = this.#atLineStart = true;
        continue;
      }
      const byte = chunk[i]!;
      if (byte <= SPACE) {
        if (byte !== 13) this.#atLineStart = byte === NEWLINE;
        continue;
      }
      const at = base + i;
      if (this.#atLineStart && byte === OPEN_OBJECT && this.#value) {
        if (this.#skipping || !this.#expectsValue()) ended.push(...this.#break(at));
        else this.#inner = { start: at, depth: this.#depth };
      }
      if (this.#atLineStart && byte === OPEN_LIST && this.#skipping && !this.#depth) ended.push(...this.#break(at));
      this.#atLineStart = false;
      if (this.#skipping) continue;
      if (!this.#value) {
        this.#value = { state: "cut", start: at, end: at, eventLists: [] };
        this.#skipping = byte !== OPEN_OBJECT && byte !== OPEN_LIST;
      }
      if (this.#skipping) continue;
      if (byte === QUOTE) {
        this.#inString = true;
        this.#stringStart = at;
      } else if (byte === COMMA) {
        if (this.#depth === this.#listDepth && at - this.#lastCut >= PIECE_BYTES)
          this.#list!.push((this.#lastCut = at));
      } else if (byte === OPEN_OBJECT) this.#depth++;
      else if (byte === OPEN_LIST) this.#openList(at);
      else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
        if (this.#depth === this.#listDepth) this.#closeList(at, byte);
        if (--this.#depth === 0) ended.push(this.#finish("whole", at + 1));
        else if (this.#depth === this.#inner?.depth) this.#inner.end ??= at + 1;
      }
      this.#previous = byte;
      this.#previousAt = at;
    }
    return ended;
  }

  /** `followsOthers`: the text is known to hold several values, so a whole last line is one of them. */
  rest(followsOthers: boolean): Outline[] {
    const { size } = this.#bytes;
    if (!this.#value) return [];
    const isBroken = this.#skipping || (followsOthers && this.#atLineStart && this.#swallowedLine());
    return isBroken ? this.#break(size) : [this.#finish("cut", size)];
  }

  /** The whole line that was taken for the next value of a line that was cut short before it. */
  #swallowedLine(): { start: number } | undefined {
    return !this.#skipping && this.#inner?.end === this.#previousAt + 1 ? this.#inner : undefined;
  }

  #break(at: number): Outline[] {
    const start = this.#swallowedLine()?.start;
    const broken = this.#finish("broken", start ?? at);
    if (start === undefined) return [broken];
    const line = { size: at, read: (from: number, to: number) => this.#bytes.read(from, Math.min(to, at)) };
    return [broken, ...[...outlines(line, start)].filter((outline) => outline !== undefined)];
  }

  /** The index of the closing quote or of a line break, or else the chunk's length. */
  #passString(chunk: Buffer, i: number): number {
    if (this.#escaped && chunk[i] !== NEWLINE) i++;
    this.#escaped = false;
    for (const { length } = chunk; i < length; i++) {
      const byte = chunk[i]!;
      if (byte > QUOTE && byte !== BACKSLASH) continue;
      if (byte === QUOTE || byte === NEWLINE) return i;
      if (byte !== BACKSLASH) continue;
      if (i + 1 === length) this.#escaped = true;
      else if (chunk[i + 1] !== NEWLINE) i++;
    }
    return chunk.length;
  }

  #expectsValue(): boolean {
    return this.#previous === COMMA || this.#previous === COLON || this.#previous === OPEN_LIST;
  }

  #openList(at: number): void {
    this.#depth++;
    if (this.#list || this.#previous !== COLON || this.#depth > MAX_EVENTS_DEPTH) return;
    if (this.#stringEnd - this.#stringStart !== EVENTS_KEY.length) return;
    if (!this.#bytes.read(this.#stringStart, this.#stringEnd).equals(EVENTS_KEY)) return;
    this.#list = [(this.#lastCut = at)];
    this.#listDepth = this.#depth;
  }

  /** A list that is closed by a brace is not noted, so that JSON.parse meets the fault. */
  #closeList(at: number, closer: number): void {
    if (closer === CLOSE_LIST) this.#value!.eventLists.push([...this.#list!, at]);
    this.#list = undefined;
    this.#listDepth = 0;
  }

  #finish(state: Outline["state"], end: number): Outline {
    const outline = { ...this.#value!, state, end };
    this.#value = this.#list = this.#inner = undefined;
    this.#depth = this.#listDepth = 0;
    this.#skipping = false;
    return outline;
  }
}

/** The top-level objects and arrays from `from` on. */
export function* outlines(bytes: Bytes, from: number, chunkBytes: number = MIB): Generator<Outline | undefined> {
  const outliner = new Outliner(bytes);
  let count = 0;
  for (let base = from; base < bytes.size; base += chunkBytes) {
    const ended = outliner.scan(bytes.read(base, base + chunkBytes), base);
    count += ended.length;
    yield* ended;
    // Lets the caller attend to other work in the middle of a long value.
    yield undefined;
  }
  yield* outliner.rest(count > 0);
}
