import { INCOMPLETE, type Segment } from "../model/items.js";
import type { SpanBlock } from "../model/source.js";
import { leadingSpans } from "../otlp/block.js";
import type { Writer } from "../otlp/writer.js";
import type { SegmentRecord } from "../model/ledger.js";
import { CHUNK_BYTES, type Chunks } from "./chunks.js";
import type { StateDatabase } from "./database.js";
import { markStale, rolledBelow } from "./rollups.js";
import { joinCopy } from "./run-links.js";

/** When a run stops being available: a time, or one of these. Its spans stay in any case until delivered. */
export const NOT_RETAINED = 0;
export const UNTIL_STOP: number = Number.MAX_SAFE_INTEGER;

/** It follows the last chunk, so that a commit has a page less to write. A trigger notes it when that chunk is removed. */
export const nextSpanNumber = (db: StateDatabase): number =>
  db.value(`SELECT max(coalesce((SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'next_span'), 0),
    coalesce((SELECT id + span_count FROM chunks ORDER BY id DESC LIMIT 1), 0))`)!;

interface Part {
  record: SegmentRecord;
  chunk: number;
  offset: number;
  bytes: number;
}

/** Appends spans to the store, within one transaction. Call `finish` before it commits. */
export class SpanLog {
  /** How many spans were added. */
  count = 0;
  readonly #db: StateDatabase;
  readonly #chunks: Chunks;
  readonly #now: number;
  readonly #isLive: boolean;
  readonly #firstNumber: number;
  #filling: Writer | undefined;
  #chunkStart = 0;
  #rolledBelow: number | undefined;
  #expiresAt = NOT_RETAINED;
  readonly #parts: Part[] = [];

  constructor(db: StateDatabase, chunks: Chunks, now: number, isLive: boolean = false) {
    this.#isLive = isLive;
    this.#db = db;
    this.#chunks = chunks;
    this.#now = now;
    this.#firstNumber = nextSpanNumber(db);
  }

  add({ block, count }: SpanBlock, record: SegmentRecord, expiresAt: number): void {
    if (expiresAt !== this.#expiresAt) this.#flush();
    this.#expiresAt = expiresAt;
    while (block.length) {
      const filled = this.#filling?.length ?? 0;
      const part = filled + block.length <= CHUNK_BYTES ? { block, count } : leadingSpans(block, CHUNK_BYTES - filled);
      if (filled + part.block.length > CHUNK_BYTES) this.#flush();
      const filling = (this.#filling ??= this.#chunks.blank());
      if (expiresAt !== NOT_RETAINED)
        this.#parts.push({ record, chunk: this.#chunkId, offset: filling.length, bytes: part.block.length });
      filling.bytes(part.block);
      this.count += part.count;
      [block, count] = [block.subarray(part.block.length), count - part.count];
    }
  }

  /** Keeps what a run is searched by. Only a new run gives `listUntil`: one is listed from its start or never, so none is partial. */
  describe(
    { id, openedBefore, closedBefore, hasOutcome }: SegmentRecord,
    { format, summary }: Segment,
    addedSpans: number,
    listUntil: number,
  ): void {
    const names = (list: string[]): string => ` ${list.join(" ")} `;
    // A run that has grown since it was given up on is running again.
    const [status, error] =
      !hasOutcome && openedBefore > 0 && openedBefore >= closedBefore
        ? ["incomplete", INCOMPLETE]
        : [summary.status, summary.error];
    const values = [
      summary.entry ?? null,
      status,
      summary.reason ?? null,
      error ?? null,
      summary.end,
      addedSpans,
      names(summary.agents),
      names(summary.tools),
      summary.figures ?? null,
      id,
    ];
    const columns = "entry, status, reason, error, ended_at, span_count, agents, tools, figures";
    if (listUntil === NOT_RETAINED)
      this.#db.run(
        `UPDATE retained SET (${columns}) = (?, ?, ?, ?, ?, span_count + ?, ?, ?, ?) WHERE id = ?`,
        ...values,
      );
    else {
      const sql = `INSERT INTO retained (${columns}, id, run_id, format, started_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
      this.#db.run(sql, ...values, summary.runId ?? null, format, summary.start, listUntil);
      if (id! < (this.#rolledBelow ??= rolledBelow(this.#db))) markStale(this.#db, id!);
    }
  }

  describeAbandoned({ id }: SegmentRecord, addedSpans: number): void {
    const sql = `UPDATE retained SET span_count = span_count + @addedSpans, error = iif(status = 'running', @error, error),
      status = iif(status = 'running', 'incomplete', status) WHERE id = @id`;
    this.#db.run(sql, { addedSpans, error: INCOMPLETE, id });
  }

  /** Retains a run that was delivered, or queued, without being retained. */
  keepCopy(record: SegmentRecord, run: Segment, blocks: Iterable<SpanBlock>, expiresAt: number): void {
    const db = this.#db;
    if (
      expiresAt === NOT_RETAINED ||
      db.value("SELECT 1 FROM retained WHERE id = ? AND expires_at > ?", record.id, this.#now)
    )
      return;
    db.run("DELETE FROM retained WHERE id = ?", record.id);
    db.run("DELETE FROM parts WHERE run = ?", record.id);
    const kept = [...blocks].filter(({ count }) => count);
    let chunk = Math.min(0, db.value<number>("SELECT min(id) FROM chunks") ?? 0) - kept.length;
    for (const { block } of kept) {
      this.#chunks.insert({ id: chunk, spanCount: 0, storedAt: this.#now, expiresAt }, block);
      this.#parts.push({ record, chunk: chunk++, offset: 0, bytes: block.length });
    }
    this.describe(
      record,
      run,
      kept.reduce((sum, { count }) => sum + count, 0),
      expiresAt,
    );
    joinCopy(db, run, record.traceId);
  }

  finish(): void {
    this.#flush();
    // Only now does every record have its id.
    for (const { record, chunk, offset, bytes } of this.#parts)
      this.#db.run("INSERT INTO parts VALUES (?, ?, ?, ?)", record.id, chunk, offset, bytes);
  }

  get #chunkId(): number {
    return this.#firstNumber + this.#chunkStart;
  }

  #flush(): void {
    if (!this.#filling) return;
    const spanCount = this.count - this.#chunkStart;
    this.#chunks.append(
      { id: this.#chunkId, spanCount, storedAt: this.#now, expiresAt: this.#expiresAt },
      this.#filling,
      this.#isLive,
    );
    [this.#filling, this.#chunkStart] = [undefined, this.count];
  }
}
