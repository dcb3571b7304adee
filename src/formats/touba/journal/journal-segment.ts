import { hash } from "node:crypto";
import { objectOrEmpty } from "../../../json.js";
import { LIMITS } from "../../../limits.js";
import { formatBytes } from "../../../text.js";
import type { Reading, ReadOptions } from "../../../model/items.js";
import { Violation } from "../../violation.js";
import { type Page, PageRows } from "./page-rows.js";
import { BATCH_EVENTS, SegmentReader } from "../segment-reader.js";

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

const corrupt = (path: string, message: string): Violation => new Violation("TraceStorageCorrupt", path, message);

/** The header, held to its digest. This and the next two throw a `Violation`, and serve `audit` as well. */
export function verifiedHeader({ header, headerHash }: SegmentRow): unknown {
  if (hash("sha256", header) !== headerHash) throw corrupt("$", "the header does not match its digest");
  try {
    return JSON.parse(header);
  } catch {
    throw corrupt("$", "the header is not JSON");
  }
}

export function checkHeaderColumns(header: unknown, { runId, id }: SegmentRow): void {
  const run = objectOrEmpty(objectOrEmpty(header).run);
  if (run.run_id !== runId || (run.segment_id ?? id) !== id) throw corrupt("$.run", "differs from the segment's row");
}

/** The events of the page that begins at `position`, in batches, up to the first that fails its digest or its columns. */
export function* verifiedEvents(page: Page, { runId, startIndex }: SegmentRow, position: number): Generator<unknown[]> {
  if (!page.bodies)
    throw new Violation(
      "EventSizeLimitExceeded",
      `$.events[${position}]`,
      `is larger than ${formatBytes(LIMITS.eventBytes)}`,
    );
  const rows = new PageRows(page, page.bodies);
  for (let left = page.expected; left > 0; left -= BATCH_EVENTS) {
    const events = rows.events(Math.min(left, BATCH_EVENTS), runId, startIndex + position);
    yield events;
    position += events.length;
    if (rows.damage) throw corrupt(`$.events[${position}]`, rows.damage);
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
      const { runId, closed, startIndex, eventCount } = this.#row;
      this.#verdict = this.#reader.refuse(error, closed ? { index: startIndex + eventCount - 1 } : {}, runId);
    }
  }

  #readHeader(): void {
    const header = verifiedHeader(this.#row);
    this.#reader.begin(header, "stream");
    checkHeaderColumns(header, this.#row);
  }

  #readPage(page: Page): void {
    for (const events of verifiedEvents(page, this.#row, this.position)) {
      this.#reader.push(events);
      if (this.#reader.isPassedOver) return void (this.#verdict = this.#reader.skip());
      this.position += events.length;
    }
  }
}
