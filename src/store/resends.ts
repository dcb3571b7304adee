import type { Batch } from "../delivery/outbox.js";
import { SpanCursor } from "../otlp/block.js";
import { WireSpan } from "../otlp/wire-span.js";
import type { Chunks } from "./chunks.js";
import type { StateDatabase } from "./database.js";
import { unpack } from "./packing.js";
import { processingSetupOf } from "./processing-setup.js";

/** Numbers of spans in the log, or bytes in a chunk: from the first, up to but not including the second. */
type Range = [first: number, end: number];

const CHUNKS_PER_REQUEST = 4;

/** Retained runs that went to a destination's earlier target, and not to its present one. */
export interface Elsewhere {
  runs: number;
  target: string;
  /** When the first of them ended. */
  since: number;
}

const keyOf = ({ traceId, id }: WireSpan): string => traceId + id;

const covers = (ranges: Range[], at: number): boolean => ranges.some(([first, end]) => first <= at && at < end);

/** Sends retained runs to a destination a second time, and knows which of them went to an earlier URL of it. */
export class Resends {
  readonly #db: StateDatabase;
  readonly #chunks: Chunks;

  constructor(db: StateDatabase, chunks: Chunks) {
    this.#db = db;
    this.#chunks = chunks;
  }

  /** Call before a destination's target changes. What it holds has not been sent, and will go to the new one. */
  noteMove(name: string, target: string): void {
    const db = this.#db;
    const sql = "SELECT target, target_since AS since, next_span AS next FROM destinations WHERE name = ?";
    const old = db.get<{ target: string; since: number; next: number }>(sql, name)!;
    if (old.target === target) return;
    const note = (to: string, first: number, end: number): void =>
      void (first < end && db.run("INSERT INTO sent_ranges VALUES (?, ?, ?, ?)", name, to, first, end));
    let from = old.since;
    for (const [first, end] of this.#heldRanges(name).filter(([first]) => first >= old.since)) {
      note(old.target, from, first);
      note(target, first, end);
      from = end;
    }
    note(old.target, from, old.next);
    db.run("UPDATE destinations SET target_since = next_span WHERE name = ?", name);
  }

  /** Undefined if there are none. */
  elsewhere(name: string, now: number): Elsewhere | undefined {
    const sql = `SELECT count(DISTINCT run) AS runs, max(sent.target) AS target, min(ended_at) AS since
      FROM destinations JOIN sent_ranges AS sent ON destination = name AND sent.target <> destinations.target
      JOIN chunks ON chunks.id < end_span AND chunks.id + chunks.span_count > first_span
      JOIN parts ON parts.chunk = chunks.id JOIN retained ON retained.id = run
      WHERE name = ? AND retained.expires_at > ?`;
    const found = this.#db.get<Elsewhere>(sql, name, now)!;
    return found.runs ? found : undefined;
  }

  /**
   * Queues the retained runs that ended at `since` or later, without the spans that are still owed anyway. With
   * `onlyElsewhere`, it takes just the spans that went to another target. Returns how many spans.
   */
  request(name: string, since: number, onlyElsewhere: boolean, now: number): number {
    const db = this.#db;
    const foreign = "destination = @name AND target <> (SELECT target FROM destinations WHERE name = @name)";
    const next = db.value<number>("SELECT next_span FROM destinations WHERE name = ?", name)!;
    const sent: Range[] = onlyElsewhere
      ? this.#ranges(`SELECT first_span AS first, end_span AS "end" FROM sent_ranges WHERE ${foreign}`, { name })
      : [[-Infinity, next]];
    const isProcessed = processingSetupOf(db, name) !== undefined;
    const held = isProcessed ? [] : this.#heldRanges(name);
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
    // From its first chunk on, the log is now owed to the present target.
    const from = { name, from: chunks.find(({ id }) => id >= 0)?.id ?? next };
    db.transaction(() => {
      db.run(
        `INSERT INTO sent_ranges SELECT @name, (SELECT target FROM destinations WHERE name = @name), max(first_span, @from), end_span
         FROM sent_ranges WHERE ${foreign} AND end_span > @from`,
        from,
      );
      db.run(`UPDATE sent_ranges SET end_span = @from WHERE ${foreign} AND end_span > @from`, from);
      db.run("DELETE FROM sent_ranges WHERE end_span <= first_span");
    });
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

  #heldRanges(name: string): Range[] {
    const sql = `SELECT first_span AS first, first_span + span_count AS "end" FROM parked
      WHERE destination = ? AND first_span IS NOT NULL ORDER BY first_span`;
    return this.#ranges(sql, name);
  }

  #ranges(sql: string, parameter: unknown): Range[] {
    return this.#db.all<{ first: number; end: number }>(sql, parameter).map(({ first, end }) => [first, end]);
  }
}
