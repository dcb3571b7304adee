// Rows of a journal, as they come from SQLite, checked against their digests and fed to a segment reader.
import { hash } from "node:crypto";
import { objectOrEmpty } from "../../json.js";
import { LIMITS } from "../../limits.js";
import { formatBytes } from "../../text.js";
import type { Reading, ReadOptions } from "../format.js";
import { Violation } from "../violation.js";
import { SegmentReader } from "./segment-reader.js";

/** Joins the rows of a page. It cannot stand in JSON text. */
export const ROW_SEPARATOR = 0x1e;

export interface SegmentRow {
  id: string;
  runId: string;
  header: string;
  headerHash: string;
  startIndex: number;
  eventCount: number;
  bytes: number;
  closed: boolean;
}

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
}

const corrupt = (path: string, message: string): Violation => new Violation("TraceStorageCorrupt", path, message);

function parseStored(text: string, path: () => string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw corrupt(path(), "is not JSON");
  }
}

/** Reads one journal segment, page by page. Once it has given a refusal or a skip, it must not be fed again. */
export class JournalSegment {
  /** How many rows have been read. */
  position = 0;
  readonly #row: SegmentRow;
  readonly #reader: SegmentReader;
  #verdict: Reading | undefined;

  constructor(row: SegmentRow, modifiedAt: number, options: ReadOptions) {
    this.#row = row;
    this.#reader = new SegmentReader({ modifiedAt, segmentId: row.id }, options);
    this.#attempt(() => this.#readHeader());
  }

  /** True once the segment has been refused or passed over. */
  get isDecided(): boolean {
    return this.#verdict !== undefined;
  }

  feed(page: Page): void {
    this.#attempt(() => this.#readPage(page));
  }

  takeSpans(): Uint8Array {
    return this.#reader.takeSpans();
  }

  /** Call when all stored rows have been fed. Undefined for an open segment without events. */
  reading(closed: boolean, openSpansWithEvents: boolean = false): Reading | undefined {
    if (closed || this.#reader.sawTerminal) this.#attempt(() => this.#reader.end());
    return this.#verdict ?? this.#reader.progress(openSpansWithEvents);
  }

  #attempt(read: () => void): void {
    if (this.#verdict) return;
    try {
      read();
    } catch (error) {
      this.#verdict = this.#reader.refuse(error, this.#row.runId);
    }
  }

  #readHeader(): void {
    const { header: text, headerHash, runId, id } = this.#row;
    if (hash("sha256", text) !== headerHash) throw corrupt("$", "the header does not match its digest");
    const header = parseStored(text, () => "$");
    this.#reader.begin(header, "stream");
    const run = objectOrEmpty(objectOrEmpty(header).run);
    if (run.run_id !== runId || (run.segment_id ?? id) !== id) throw corrupt("$.run", "differs from the segment's row");
  }

  #readPage(page: Page): void {
    const path = (): string => `$.events[${this.position}]`;
    if (!page.bodies)
      throw new Violation("EventSizeLimitExceeded", path(), `is larger than ${formatBytes(LIMITS.eventBytes)}`);
    const bodies = Buffer.from(page.bodies.buffer, page.bodies.byteOffset, page.bodies.length);
    const { digests, kinds, eventIds } = page;
    let [bodyAt, kindAt, idAt] = [0, 0, 0];
    for (let row = 0; row < page.found; row++) {
      const next = bodies.indexOf(ROW_SEPARATOR, bodyAt);
      const body = bodies.toString("utf8", bodyAt, next < 0 ? bodies.length : next);
      bodyAt = next + 1;
      if (hash("sha256", body) !== digests.slice(65 * row, 65 * row + 64))
        throw corrupt(path(), "does not match its digest");
      const event = parseStored(body, path);
      const { sequence_index: index, kind, event_id: id, run_id: runId } = objectOrEmpty(event);
      if (index !== this.#row.startIndex + this.position)
        throw corrupt(path(), "is missing, or is stored under another index");
      kindAt = afterColumn(kinds, kindAt, kind);
      idAt = afterColumn(eventIds, idAt, id);
      if (kindAt < 0 || idAt < 0 || runId !== this.#row.runId) throw corrupt(path(), "differs from its row's columns");
      this.#reader.push(event);
      if (this.#reader.isAggregate) return void (this.#verdict = this.#reader.skip());
      this.position++;
    }
    if (page.found < page.expected) throw corrupt(path(), "is missing, though the segment counts it");
  }
}

/** Where the next value of a joined column begins, if the one at `at` is `value`; otherwise -1. */
function afterColumn(column: string, at: number, value: unknown): number {
  if (typeof value !== "string") return -1;
  const end = at + value.length;
  return column.slice(at, end) === value && (end === column.length || column.charCodeAt(end) === ROW_SEPARATOR)
    ? end + 1
    : -1;
}
