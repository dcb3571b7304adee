import { type Batch, joinBlocks, type Outbox } from "../delivery/outbox.js";
import { leadingSpans } from "../otlp/block.js";
import { Writer } from "../otlp/writer.js";
import type { Chunks } from "./chunks.js";
import type { StateDatabase } from "./database.js";
import { pack, unpack } from "./packing.js";
import type { Store } from "./store.js";

/** The next span that a destination is owed. At the end of the log, `chunk` is the id that the next chunk will have. */
interface Cursor {
  chunk: number;
  offset: number;
  nextSpan: number;
}

interface Chunk {
  id: number;
  block: Buffer;
}

/** One destination's view of the store: first its parked spans that are due again, then the log from its cursor. */
export class StoredOutbox implements Outbox {
  readonly #db: StateDatabase;
  readonly #chunks: Chunks;
  readonly #name: string;
  readonly #peeked = new Writer(0);
  /** Takes the peeked batch out of the queue. */
  #advance: () => void = () => undefined;

  constructor({ db, chunks }: Store, name: string) {
    this.#db = db;
    this.#chunks = chunks;
    this.#name = name;
  }

  peek(maxBytes: number): Batch | undefined {
    return this.#peekParked(maxBytes) ?? this.#peekLog(maxBytes);
  }

  settle({ block, count }: Batch, parkedBecause?: string): void {
    const db = this.#db;
    db.transaction(() => {
      this.#advance();
      if (parkedBecause === undefined) return;
      const id = db.insert(
        "INSERT INTO parked (destination, span_count, reason, due) VALUES (?, ?, ?, 0)",
        this.#name,
        count,
        parkedBecause,
      );
      db.run("INSERT INTO parked_spans VALUES (?, ?)", id, pack(block));
    });
  }

  #peekParked(maxBytes: number): Batch | undefined {
    const db = this.#db;
    const sql =
      "SELECT id, spans AS block FROM parked JOIN parked_spans USING (id) WHERE destination = ? AND due = 1 ORDER BY id LIMIT 1";
    const parked = db.get<Chunk>(sql, this.#name);
    if (!parked) return undefined;
    const block = unpack(parked.block);
    const batch = leadingSpans(block, maxBytes);
    const rest = block.subarray(batch.block.length);
    this.#advance = () => {
      if (rest.length) {
        db.run("UPDATE parked SET span_count = span_count - ? WHERE id = ?", batch.count, parked.id);
        db.run("UPDATE parked_spans SET spans = ? WHERE id = ?", pack(rest), parked.id);
      } else for (const table of ["parked", "parked_spans"]) db.run(`DELETE FROM ${table} WHERE id = ?`, parked.id);
    };
    return batch;
  }

  #peekLog(maxBytes: number): Batch | undefined {
    const db = this.#db;
    const from = db.get<Cursor>(
      "SELECT chunk, byte_offset AS offset, next_span AS nextSpan FROM destinations WHERE name = ?",
      this.#name,
    )!;
    let to = from;
    const batch = joinBlocks(this.#chunksFrom(from, maxBytes), maxBytes, this.#peeked, ({ id, block }, part) => {
      const start = id === from.chunk ? from : { offset: 0, nextSpan: id };
      const nextSpan = start.nextSpan + part.count;
      to =
        part.block.length < block.length
          ? { chunk: id, offset: start.offset + part.block.length, nextSpan }
          : { chunk: nextSpan, offset: 0, nextSpan };
    });
    const sql = "UPDATE destinations SET (chunk, byte_offset, next_span) = (?, ?, ?) WHERE name = ?";
    this.#advance = () => void db.run(sql, to.chunk, to.offset, to.nextSpan, this.#name);
    return batch;
  }

  /** After the first, a chunk is read only if it fits whole, so that few are read twice. */
  *#chunksFrom({ chunk, offset }: Cursor, maxBytes: number): Generator<Chunk> {
    const sql = "SELECT id, bytes FROM chunks WHERE id >= ? ORDER BY id LIMIT 1";
    for (let [id, room] = [chunk, maxBytes], isFirst = true; ; isFirst = false) {
      const row = this.#db.get<{ id: number; bytes: number }>(sql, id);
      if (!row || (row.bytes > room && !isFirst)) return;
      const block = this.#chunks.take(row.id).subarray(row.id === chunk ? offset : 0);
      yield { id: row.id, block };
      [id, room] = [row.id + 1, room - block.length];
    }
  }
}
