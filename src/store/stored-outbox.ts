import { type Batch, type HeldBatch, type Hold, joinBlocks, type Outbox, rankOf } from "../delivery/outbox.js";
import { codeOf } from "../errors.js";
import { leadingSpans } from "../otlp/block.js";
import { Writer } from "../otlp/writer.js";
import type { StateDatabase } from "./database.js";
import { pack, unpack } from "./packing.js";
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

type HeldRow = Omit<HeldBatch, "count" | "state"> & Provenance & { due: number };

/** One destination's view of the store. Its queue is the log from its cursor, and what it holds is in `parked`. */
export class StoredOutbox implements Outbox {
  readonly #store: Store;
  readonly #db: StateDatabase;
  readonly #name: string;
  readonly #joined = new Writer(0);
  #peeked: Peeked | undefined;

  constructor(store: Store, name: string) {
    this.#store = store;
    this.#db = store.db;
    this.#name = name;
  }

  peek(maxBytes: number): Batch | undefined {
    const sql = "SELECT chunk, byte_offset AS offset, next_span AS nextSpan FROM destinations WHERE name = ?";
    const stretches: (Omit<Stretch, "block"> & { bytes: number; takenSpans: number })[] = [];
    const log = this.#stretchesFrom(this.#db.get<Cursor>(sql, this.#name)!, maxBytes);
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
      const move = "UPDATE destinations SET (chunk, byte_offset, next_span) = (?, ?, ?) WHERE name = ?";
      this.#db.run(move, ...place, nextSpan + count, this.#name);
    };
    this.#peeked = { firstSpan: stretches[0]!.nextSpan, storedAt: stretches[0]!.storedAt, take };
    return batch;
  }

  peekHeld(maxBytes: number): HeldBatch | undefined {
    const db = this.#db;
    const sql = `SELECT id, spans AS block, reason, strikes, due, first_span AS firstSpan, stored_at AS storedAt
      FROM parked JOIN parked_spans USING (id) WHERE destination = ? AND rank IS NOT NULL ORDER BY rank, id LIMIT 1`;
    let row = db.get<HeldRow>(sql, this.#name);
    if (!row?.due && this.#deferResend()) row = db.get<HeldRow>(sql, this.#name);
    if (!row) return undefined;
    const { id, reason, strikes, due, firstSpan, storedAt } = row;
    const block = unpack(row.block);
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

  /** Synced, so that a power cut cannot undo the record of a delivery, or of the reading that led to it. */
  deliver({ block, count }: Batch, rejected?: { count: number; reason: string }): void {
    this.#db.durably(() =>
      this.#db.transaction(() => {
        this.#peeked!.take(block.length, count);
        if (rejected) this.#store.losses.rejected(this.#name, rejected.count, rejected.reason);
      }),
    );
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

  #insert(held: Batch & Hold, { firstSpan, storedAt }: Provenance): number {
    const { block, count, reason, strikes, state } = held;
    const sql = `INSERT INTO parked (destination, span_count, reason, due, strikes, rank, first_span, stored_at)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;
    const [due, rank] = [Number(state === "deferred"), state === "final" ? null : rankOf(held)];
    const id = this.#db.insert(sql, this.#name, count, reason, due, strikes, rank, firstSpan, storedAt);
    this.#db.run("INSERT INTO parked_spans VALUES (?, ?)", id, pack(block));
    return id;
  }

  /** A resend is copied a request at a time, so that it takes no room from the history that it sends. */
  #deferResend(): boolean {
    try {
      return this.#store.resends.take(this.#name, (batch) =>
        this.#insert({ ...batch, reason: "", strikes: 0, state: "deferred" }, { firstSpan: null, storedAt: null }),
      );
    } catch (error) {
      // While the disk is full, the resend stays where it is.
      if (isDamage(error) || !codeOf(error)) throw error;
      return false;
    }
  }

  /** After the first, a chunk is read only if it fits whole, so that few are read twice. */
  *#stretchesFrom(from: Cursor, maxBytes: number): Generator<Stretch> {
    const sql = "SELECT id, bytes, stored_at AS storedAt FROM chunks WHERE id >= ? ORDER BY id LIMIT 1";
    for (let [id, room] = [from.chunk, maxBytes], isFirst = true; ; isFirst = false) {
      const row = this.#db.get<{ id: number; bytes: number; storedAt: number }>(sql, id);
      if (!row || (row.bytes > room && !isFirst)) return;
      const start = row.id === from.chunk ? from : { chunk: row.id, offset: 0, nextSpan: row.id };
      const block = this.#store.chunks.take(row.id).subarray(start.offset);
      yield { ...start, block, storedAt: row.storedAt };
      [id, room] = [row.id + 1, room - block.length];
    }
  }
}
