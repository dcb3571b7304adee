import { isAscii } from "node:buffer";
import { hash } from "node:crypto";
import { objectOrEmpty } from "../../../json.js";
import { asBuffer } from "../../../otlp/block.js";

/** Joins the rows of a page. It cannot stand in JSON text. */
export const ROW_SEPARATOR = 0x1e;
const SEPARATOR_TEXT = String.fromCharCode(ROW_SEPARATOR);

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
  intact?: number;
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
      (end === this.#text.length || this.#text.charCodeAt(end) === ROW_SEPARATOR)
    );
  }
}

/** How many rows, from the first on, match their digests. The page keeps the answer in place of its digests. */
export function intactRows(page: Page): number {
  if (page.intact !== undefined || !page.bodies) return page.intact ?? 0;
  const bytes = asBuffer(page.bodies);
  const { buffer, byteOffset, length } = bytes;
  const digests = new Column(page.digests);
  let count = 0;
  for (let start = 0; count < page.found && start <= length; count++) {
    const end = count === page.found - 1 ? length : Math.min(bytes.indexOf(ROW_SEPARATOR, start) >>> 0, length);
    if (!digests.holds(hash("sha256", new Uint8Array(buffer, byteOffset + start, end - start)))) break;
    start = end + 1;
  }
  page.digests = "";
  return (page.intact = count);
}

/** A page's events, held to their digests and columns as Touba's own reader holds them. */
export class PageRows {
  /** What is wrong with the row after the last one given. */
  damage: string | undefined;
  readonly #bytes: Buffer;
  /** A character for each byte. Rows are cut from it directly when all are ASCII, as they nearly always are. */
  readonly #text: string;
  readonly #isAscii: boolean;
  readonly #kinds: Column;
  readonly #eventIds: Column;
  readonly #found: number;
  readonly #intact: number;
  #given = 0;
  #at = 0;

  constructor(page: Page, bodies: Uint8Array) {
    this.#bytes = asBuffer(bodies);
    this.#text = this.#bytes.toString("latin1");
    this.#isAscii = isAscii(bodies);
    this.#kinds = new Column(page.kinds);
    this.#eventIds = new Column(page.eventIds);
    this.#found = page.found;
    this.#intact = intactRows(page);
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
    const { length } = this.#bytes;
    const bodies: string[] = [];
    for (; bodies.length < count && this.#given < this.#intact; this.#given++) {
      const start = this.#at;
      const end = this.#given === this.#found - 1 ? length : this.#text.indexOf(SEPARATOR_TEXT, start);
      this.#at = end + 1;
      bodies.push(this.#isAscii ? this.#text.slice(start, end) : this.#bytes.toString("utf8", start, end));
    }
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
