import type { Batch } from "../delivery/outbox.js";
import { SpanCursor } from "../otlp/block.js";
import { WireSpan } from "../otlp/wire-span.js";
import type { Chunks } from "./chunks.js";
import type { StateDatabase } from "./database.js";
import { unpack } from "./packing.js";
import { processingSetupOf } from "./processing-setup.js";
import { heldRanges, noteResend, type Range, rangesElsewhere } from "./sent-ranges.js";

const CHUNKS_PER_REQUEST = 4;

const keyOf = ({ traceId, id }: WireSpan): string => traceId + id;

const covers = (ranges: Range[], at: number): boolean => ranges.some(([first, end]) => first <= at && at < end);

/** Sends retained runs to a destination a second time. */
export class Resends {
  readonly #db: StateDatabase;
  readonly #chunks: Chunks;

  constructor(db: StateDatabase, chunks: Chunks) {
    this.#db = db;
    this.#chunks = chunks;
  }

  /**
   * Queues the retained runs that ended at `since` or later, without the spans that are still owed anyway. With
   * `onlyElsewhere`, it takes just the spans that went to another target. Returns how many spans.
   */
  request(name: string, since: number, onlyElsewhere: boolean, now: number): number {
    const db = this.#db;
    const next = db.value<number>("SELECT next_span FROM destinations WHERE name = ?", name)!;
    const sent: Range[] = onlyElsewhere ? rangesElsewhere(db, name) : [[-Infinity, next]];
    const isProcessed = processingSetupOf(db, name) !== undefined;
    const held = isProcessed ? [] : heldRanges(db, name);
    const sql = `SELECT chunk AS id, json_group_array(json_array(byte_offset, byte_offset + bytes)) AS parts
      FROM parts JOIN retained ON retained.id = run WHERE ended_at >= ? AND expires_at > ? GROUP BY chunk ORDER BY chunk`;
    const chunks = db.all<{ id: number; parts: string }>(sql, since, now);
    const owed = isProcessed ? db.snapshot(() => this.#heldSpans(name)) : [];
    let count = 0;
    const found: (() => void)[] = [];
    for (const { id, parts } of chunks) {
      // A copy that is kept only to be looked up has a negative id, and no numbers in the log.
      const isWanted = (nth: number): boolean =>
        id < 0 ? covers(sent, id) : covers(sent, id + nth) && !covers(held, id + nth);
      const ask = (): (() => number) => this.#requestChunk(name, id, JSON.parse(parts) as Range[], isWanted);
      // One transaction for each chunk, so that a running daemon is never kept waiting.
      if (!isProcessed) count += db.transaction(() => ask()());
      else {
        const save = ask();
        found.push(() => (count += save()));
      }
    }
    // Processing must not meet the end of a resend that is still being asked for.
    if (found.length)
      db.transaction(() => {
        for (const save of found) save();
        if (count) for (const span of owed) db.run("INSERT OR IGNORE INTO resend_skips VALUES (?, ?)", name, span);
      });
    noteResend(db, name, chunks.find(({ id }) => id >= 0)?.id ?? next);
    return count;
  }

  isUnderWay(name: string): boolean {
    return this.#db.value("SELECT 1 FROM resends WHERE destination = ? LIMIT 1", name) === 1;
  }

  /** Whether a processed span was still held when the resend was asked for. */
  isOwedAnyway(name: string, span: WireSpan): boolean {
    return this.#db.value("SELECT 1 FROM resend_skips WHERE destination = ? AND span = ?", name, keyOf(span)) === 1;
  }

  /** Hands `keep` the next request's worth of a resend, in the transaction that removes it. False if there is none. */
  take(name: string, keep: (batch: Batch) => void): boolean {
    const db = this.#db;
    if (!this.isUnderWay(name)) return false;
    const sql = `DELETE FROM resends WHERE destination = @name AND chunk IN
      (SELECT chunk FROM resends WHERE destination = @name ORDER BY chunk LIMIT ${CHUNKS_PER_REQUEST}) RETURNING chunk, span_count, slices`;
    db.transaction(() => {
      const rows = db.all<{ chunk: number; span_count: number; slices: string }>(sql, { name });
      rows.sort((a, b) => a.chunk - b.chunk);
      const slices = rows.flatMap((row) => {
        const spans = this.#chunks.read(row.chunk)!;
        return (JSON.parse(row.slices) as Range[]).map((slice) => spans.subarray(...slice));
      });
      if (rows.length)
        keep({ block: Buffer.concat(slices), count: rows.reduce((sum, row) => sum + row.span_count, 0) });
    });
    return true;
  }

  /** Joins what an earlier request has left of the chunk, so that asking twice sends nothing twice. Returns what saves that. */
  #requestChunk(name: string, id: number, parts: Range[], isWanted: (nth: number) => boolean): () => number {
    const earlier = this.#db.value<string>("SELECT slices FROM resends WHERE chunk = ? AND destination = ?", id, name);
    const asked = JSON.parse(earlier ?? "[]") as Range[];
    const slices: Range[] = [];
    let count = 0;
    for (let span = new SpanCursor(this.#chunks.read(id) ?? Buffer.alloc(0)), nth = 0; span.next(); nth++) {
      if (!covers(asked, span.start) && !(covers(parts, span.start) && isWanted(nth))) continue;
      if (slices.at(-1)?.[1] === span.start) slices.at(-1)![1] = span.end;
      else slices.push([span.start, span.end]);
      count++;
    }
    const sql = "REPLACE INTO resends SELECT id, ?, ?, ? FROM chunks WHERE id = ?";
    return () => count && count * this.#db.run(sql, name, count, JSON.stringify(slices), id);
  }

  /** Processed spans have no numbers in the log, and are known by their ids. */
  #heldSpans(name: string): string[] {
    const sql = `SELECT spans FROM parked JOIN parked_spans USING (id) WHERE destination = @name
      UNION ALL SELECT spans FROM undecided WHERE room = @name`;
    return this.#db
      .all<{ spans: Buffer }>(sql, { name })
      .flatMap(({ spans }) => Array.from(WireSpan.of(unpack(spans)), keyOf));
  }
}
