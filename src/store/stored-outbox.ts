import { type Batch, type HeldBatch, type Hold, joinBlocks, type Outbox, rankOf } from "../delivery/outbox.js";
import { codeOf } from "../errors.js";
import { leadingSpans } from "../otlp/block.js";
import { Writer } from "../otlp/writer.js";
import type { StateDatabase } from "./database.js";
import { overtake } from "./overtaking.js";
import { pack, unpack } from "./packing.js";
import { nextSpanNumber } from "./span-log.js";
import { isDamage } from "./state-file.js";
import type { Store } from "./store.js";

/** The next span that a destination is owed. At the end of the log, `chunk` is the id that the next chunk will have. */
interface Cursor {
  chunk: number;
  offset: number;
  nextSpan: number;
}

/** What is left of a chunk from a cursor on. */
interface Stretch extends Cursor {
  block: Buffer;
  storedAt: number;
}

/** Where some spans came from. Both are null for spans that are sent a second time. */
interface Provenance {
  firstSpan: number | null;
  storedAt: number | null;
}

/** What was last peeked. `take` removes spans from its front, all at once. */
interface Peeked extends Provenance {
  take(bytes: number, count: number): void;
}

const MOVE = "UPDATE destinations SET (chunk, byte_offset, next_span) = (?, ?, ?) WHERE name = ?";

/** The rank of processed spans that have not been offered yet. They are a `ProcessedOutbox`'s queue. */
const READY = -1;
const MAX_FRESH_ROWS = 2;

type HeldRow = Omit<HeldBatch, "count" | "state"> & Provenance & { due: number };

/** One destination's view of the store. Its queue is the log from its cursor, and what it holds is in `parked`. */
export class StoredOutbox implements Outbox {
  readonly #store: Store;
  readonly #db: StateDatabase;
  readonly #name: string;
  readonly #joined = new Writer(0);
  #peeked: Peeked | undefined;
  /** The ready rows that were last added, as they were packed and unpacked. Most are sent at once. */
  readonly #fresh: { packed: Buffer; block: Buffer }[] = [];

  constructor(store: Store, name: string) {
    this.#store = store;
    this.#db = store.db;
    this.#name = name;
  }

  peek(maxBytes: number): Batch | undefined {
    return this.#peekLog(maxBytes);
  }

  #peekLog(maxBytes: number): Batch | undefined {
    const stretches: (Omit<Stretch, "block"> & { bytes: number; takenSpans: number })[] = [];
    const log = this.#stretchesFrom(this.#cursor(), maxBytes);
    const batch = joinBlocks(log, maxBytes, this.#joined, ({ block, ...stretch }, part) =>
      stretches.push({ ...stretch, bytes: block.length, takenSpans: part.count }),
    );
    if (!batch) return undefined;
    const take = (bytes: number, count: number): void => {
      let last = 0;
      for (; bytes > stretches[last]!.bytes; last++) {
        bytes -= stretches[last]!.bytes;
        count -= stretches[last]!.takenSpans;
      }
      const { chunk, offset, nextSpan, bytes: all } = stretches[last]!;
      const place = bytes < all ? [chunk, offset + bytes] : [nextSpan + count, 0];
      this.#db.run(MOVE, ...place, nextSpan + count, this.#name);
      this.#passOvertaken();
    };
    this.#peeked = { firstSpan: stretches[0]!.nextSpan, storedAt: stretches[0]!.storedAt, take };
    return { ...batch, hasMore: stretches.at(-1)!.nextSpan + stretches.at(-1)!.takenSpans < nextSpanNumber(this.#db) };
  }

  peekHeld(maxBytes: number): HeldBatch | undefined {
    let row = this.#firstRow("rank >= 0");
    if (!row?.due && this.#deferMore()) row = this.#firstRow("rank >= 0");
    return row && this.#peekRow(row, maxBytes);
  }

  /** The held lane, with only what was refused. */
  protected peekRefused(maxBytes: number): HeldBatch | undefined {
    const row = this.#firstRow("rank >= 0");
    return row && this.#peekRow(row, maxBytes);
  }

  protected peekReady(maxBytes: number): Batch | undefined {
    const row = this.#firstRow(`rank = ${READY}`);
    if (!row) return undefined;
    const { block, count } = this.#peekRow(row, maxBytes);
    const sql = `SELECT total(span_count) FROM parked WHERE destination = ? AND rank = ${READY}`;
    return { block, count, hasMore: this.#db.value<number>(sql, this.#name)! > count };
  }

  protected get nextSpan(): number {
    return this.#cursor().nextSpan;
  }

  protected addReady(batch: Batch, storedAt: number | null): void {
    const provenance = { firstSpan: null, storedAt };
    this.#insert({ ...batch, reason: "", strikes: 0, state: "deferred" }, provenance, READY);
  }

  /** Moves the cursor past the log's next spans. */
  protected takeQueued(maxBytes: number): (Batch & Provenance) | undefined {
    const batch = this.#peekLog(maxBytes);
    if (!batch) return undefined;
    const { take, ...provenance } = this.#peeked!;
    take(batch.block.length, batch.count);
    return { ...batch, block: Buffer.from(batch.block), ...provenance };
  }

  #firstRow(condition: string): HeldRow | undefined {
    const sql = `SELECT id, spans AS block, reason, strikes, due, first_span AS firstSpan, stored_at AS storedAt
      FROM parked JOIN parked_spans USING (id) WHERE destination = ? AND ${condition} ORDER BY rank, id LIMIT 1`;
    return this.#db.get<HeldRow>(sql, this.#name);
  }

  #peekRow(row: HeldRow, maxBytes: number): HeldBatch {
    const db = this.#db;
    const { id, reason, strikes, due, firstSpan, storedAt } = row;
    const block = this.#fresh.find(({ packed }) => packed.equals(row.block))?.block ?? unpack(row.block);
    const take = (bytes: number, count: number): void => {
      if (bytes < block.length) {
        db.run("UPDATE parked SET span_count = span_count - @count, first_span = first_span + @count WHERE id = @id", {
          count,
          id,
        });
        db.run("UPDATE parked_spans SET spans = ? WHERE id = ?", pack(block.subarray(bytes)), id);
      } else for (const table of ["parked", "parked_spans"]) db.run(`DELETE FROM ${table} WHERE id = ?`, id);
    };
    this.#peeked = { firstSpan, storedAt, take };
    return { ...leadingSpans(block, maxBytes), id, reason, strikes, state: due ? "deferred" : "parked" };
  }

  deliver({ block, count }: Batch, rejected?: { count: number; reason: string }): void {
    this.#db.transaction(() => {
      this.#peeked!.take(block.length, count);
      if (rejected) this.#store.losses.rejected(this.#name, rejected.count, rejected.reason);
    });
  }

  sync({ hasMore }: Batch): Promise<void> | void {
    return hasMore ? this.#store.wal.sync() : this.#store.wal.syncNow();
  }

  hold(parts: (Batch & Hold)[]): number {
    const { firstSpan, storedAt, take } = this.#peeked!;
    return this.#db.transaction(() => {
      let [bytes, count, id] = [0, 0, 0];
      for (const part of parts) {
        id = this.#insert(part, { firstSpan: firstSpan === null ? null : firstSpan + count, storedAt });
        [bytes, count] = [bytes + part.block.length, count + part.count];
      }
      take(bytes, count);
      return id;
    });
  }

  #insert(held: Batch & Hold, { firstSpan, storedAt }: Provenance, turn = rankOf(held)): number {
    const { block, count, reason, strikes, state } = held;
    const sql = `INSERT INTO parked (destination, span_count, reason, due, strikes, rank, first_span, stored_at)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;
    const [due, rank] = [Number(state === "deferred"), state === "final" ? null : turn];
    const id = this.#db.insert(sql, this.#name, count, reason, due, strikes, rank, firstSpan, storedAt);
    const packed = pack(block);
    this.#db.run("INSERT INTO parked_spans VALUES (?, ?)", id, packed);
    if (turn === READY && this.#fresh.push({ packed, block }) > MAX_FRESH_ROWS) this.#fresh.shift();
    return id;
  }

  #cursor(): Cursor {
    return this.#db.get(
      "SELECT chunk, byte_offset AS offset, next_span AS nextSpan FROM destinations WHERE name = ?",
      this.#name,
    )!;
  }

  /**
   * Spans that are sent out of the log's order are copied to the held lane, a request at a time: those of runs under way,
   * ahead of a backlog, and else those of a resend.
   */
  #deferMore(): boolean {
    const defer = ({ block, count, storedAt = null }: Batch & { storedAt?: number | null }): number =>
      this.#insert({ block, count, reason: "", strikes: 0, state: "deferred" }, { firstSpan: null, storedAt });
    try {
      return overtake(this.#store, this.#name, this.nextSpan, defer) || this.#store.resends.take(this.#name, defer);
    } catch (error) {
      // While the disk is full, they stay where they are.
      if (isDamage(error) || !codeOf(error)) throw error;
      return false;
    }
  }

  /** The cursor never rests at a chunk that was overtaken. */
  #passOvertaken(): void {
    const sql = `DELETE FROM overtaken WHERE destination = @name AND chunk = (SELECT chunk FROM destinations WHERE name = @name)
      RETURNING chunk + (SELECT span_count FROM chunks WHERE id = chunk)`;
    for (let next; (next = this.#db.value<number>(sql, { name: this.#name })) !== undefined;)
      this.#db.run(MOVE, next, 0, next, this.#name);
  }

  /** After the first, a chunk is read only if it fits whole, so that few are read twice. */
  *#stretchesFrom(from: Cursor, maxBytes: number): Generator<Stretch> {
    const sql = `SELECT id, bytes, stored_at AS storedAt, EXISTS (SELECT 1 FROM overtaken WHERE chunk = id AND destination = ?) AS isOvertaken
      FROM chunks WHERE id >= ? ORDER BY id LIMIT 1`;
    for (let [id, room] = [from.chunk, maxBytes], isFirst = true; ; isFirst = false) {
      const row = this.#db.get<{ id: number; bytes: number; storedAt: number; isOvertaken: number }>(
        sql,
        this.#name,
        id,
      );
      if (!row || row.isOvertaken || (row.bytes > room && !isFirst)) return;
      const start = row.id === from.chunk ? from : { chunk: row.id, offset: 0, nextSpan: row.id };
      const block = this.#store.chunks.take(row.id).subarray(start.offset);
      yield { ...start, block, storedAt: row.storedAt };
      [id, room] = [row.id + 1, room - block.length];
    }
  }
}
