import { isAscii } from "node:buffer";
import { hash } from "node:crypto";
import { objectOrEmpty } from "../../../json.js";
import { KIB } from "../../../limits.js";
import { asBuffer } from "../../../otlp/block.js";

/** Joins the rows of a page. It cannot stand in JSON text. */
export const ROW_SEPARATOR = "\x1e";
const SEPARATOR_CODE = ROW_SEPARATOR.charCodeAt(0);
/** V8 maps fresh memory for each string of 128 KiB or more. */
const MAX_TEXT_BYTES = 120 * KIB;

/** Consecutive event rows, with each column joined: one value for each crosses from SQLite far faster than rows do. */
export interface Page {
  /** How many rows the segment's counters promise, and how many are there. */
  expected: number;
  found: number;
  /** Null when the one row of the page is past the size limit. */
  bodies: Uint8Array | null;
  digests: string;
  kinds: string;
  eventIds: string;
  /** Set by `intactRows`. */
  ends?: number[];
}

export const NO_ROWS: Page = { expected: 0, found: 0, bodies: new Uint8Array(0), digests: "", kinds: "", eventIds: "" };

/** Steps through a joined column. */
class Column {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  /** Moves past the next value, and says whether it was this one. */
  holds(value: unknown): boolean {
    if (typeof value !== "string") return false;
    const start = this.#at;
    const end = start + value.length;
    this.#at = end + 1;
    return (
      this.#text.indexOf(value, start) === start &&
      (end === this.#text.length || this.#text.charCodeAt(end) === SEPARATOR_CODE)
    );
  }
}

/** Where each row ends, as far as they match their digests. The page keeps the answer in place of its digests. */
export function intactRows(page: Page): number[] {
  if (page.ends || !page.bodies) return page.ends ?? [];
  const bytes = asBuffer(page.bodies);
  const { buffer, byteOffset, length } = bytes;
  const digests = new Column(page.digests);
  const ends: number[] = [];
  for (let start = 0; ends.length < page.found && start <= length;) {
    const isLast = ends.length === page.found - 1;
    const end = isLast ? length : Math.min(bytes.indexOf(SEPARATOR_CODE, start) >>> 0, length);
    if (!digests.holds(hash("sha256", new Uint8Array(buffer, byteOffset + start, end - start)))) break;
    ends.push(end);
    start = end + 1;
  }
  page.digests = "";
  return (page.ends = ends);
}

/** A page's events, held to their digests and columns as Touba's own reader holds them. */
export class PageRows {
  /** What is wrong with the row after the last one given. */
  damage: string | undefined;
  readonly #bytes: Buffer;
  readonly #isAscii: boolean;
  readonly #kinds: Column;
  readonly #eventIds: Column;
  readonly #found: number;
  readonly #ends: number[];
  #given = 0;
  #at = 0;

  constructor(page: Page, bodies: Uint8Array) {
    this.#bytes = asBuffer(bodies);
    this.#isAscii = isAscii(bodies);
    this.#kinds = new Column(page.kinds);
    this.#eventIds = new Column(page.eventIds);
    this.#found = page.found;
    this.#ends = intactRows(page);
  }

  /** The next `count` events, or fewer if there is `damage`. */
  events(count: number, ofRun: string, firstIndex: number): unknown[] {
    const events = this.#parsed(this.bodies(count));
    for (let i = 0; i < events.length; i++) {
      const { sequence_index: index, kind, event_id: id, run_id: runId } = objectOrEmpty(events[i]);
      const isInPlace = index === firstIndex + i;
      if (isInPlace && this.#kinds.holds(kind) && this.#eventIds.holds(id) && runId === ofRun) continue;
      this.damage = isInPlace ? "differs from its row's columns" : "is missing, or is stored under another index";
      return events.slice(0, i);
    }
    return events;
  }

  /** The same as text, held to their digests alone. */
  bodies(count: number): string[] {
    const ends = this.#ends.slice(this.#given, this.#given + count);
    const from = this.#at;
    // In ASCII, as pages nearly always are, offsets hold for the text too, and one call makes it for all the rows.
    const to = ends.at(-1) ?? from;
    const text = this.#isAscii && to - from < MAX_TEXT_BYTES ? this.#bytes.toString("latin1", from, to) : undefined;
    const bodies: string[] = [];
    for (const end of ends) {
      bodies.push(
        text?.slice(this.#at - from, end - from) ??
          this.#bytes.toString(this.#isAscii ? "latin1" : "utf8", this.#at, end),
      );
      this.#at = end + 1;
    }
    this.#given += ends.length;
    if (bodies.length < count)
      this.damage =
        this.#given < this.#found ? "does not match its digest" : "is missing, though the segment counts it";
    return bodies;
  }

  #parsed(bodies: string[]): unknown[] {
    const events: unknown[] = [];
    try {
      for (const body of bodies) events.push(JSON.parse(body));
    } catch {
      this.damage = "is not JSON";
    }
    return events;
  }
}

/** The rows' text, or undefined if any is missing or differs from its digest. */
export function intactBodies(page: Page): string[] | undefined {
  const bodies = page.bodies ? new PageRows(page, page.bodies).bodies(page.expected) : undefined;
  return bodies?.length === page.expected ? bodies : undefined;
}
