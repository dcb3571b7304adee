import { KIB } from "../limits.js";
import { Writer } from "../otlp/writer.js";
import type { StateDatabase } from "./database.js";
import { damage, pack, unpack } from "./packing.js";

/** Four fit one request. */
export const CHUNK_BYTES = 250 * KIB;
const MAX_FRESH_CHUNKS = 24;
const MAX_LIVE_CHUNKS = 64;
const LIVE_MILLIS = 60_000;
const MAX_SPARE_WRITERS = 10;

interface NewChunk {
  id: number;
  spanCount: number;
  storedAt: number;
  expiresAt: number;
}

/** The stored spans, compressed a chunk at a time. */
export class Chunks {
  readonly #db: StateDatabase;
  /** The latest chunks as they were written, which a sender that keeps up takes from here. */
  readonly #fresh = new Map<number, Writer>();
  /** When the latest chunks of runs under way were stored. */
  readonly #live = new Map<number, number>();
  readonly #spare: Writer[] = [];

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  /** An empty writer, to fill and give to `append`. */
  blank(): Writer {
    return this.#spare.pop() ?? new Writer(CHUNK_BYTES);
  }

  insert({ id, spanCount, storedAt, expiresAt }: NewChunk, spans: Uint8Array): void {
    this.#db.run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", id, spanCount, spans.length, storedAt, expiresAt);
    this.#db.run("INSERT INTO chunk_spans VALUES (?, ?)", id, pack(spans));
  }

  /** Inserts a chunk that is owed to the destinations. One that is rolled back is replaced when its id is used again. */
  append(chunk: NewChunk, spans: Writer, isLive: boolean): void {
    this.#live.delete(chunk.id);
    if (isLive) this.#live.set(chunk.id, performance.now());
    if (this.#live.size > MAX_LIVE_CHUNKS) this.#live.delete(this.#live.keys().next().value!);
    this.insert(chunk, spans.view());
    this.#fresh.set(chunk.id, spans);
    if (this.#fresh.size > MAX_FRESH_CHUNKS) this.#release(this.#fresh.keys().next().value!);
  }

  /** The chunks above this id that hold runs under way, and were stored a short while ago. */
  liveAfter(id: number): number[] {
    return [...this.#live].flatMap(([chunk, at]) =>
      chunk > id && performance.now() - at < LIVE_MILLIS ? [chunk] : [],
    );
  }

  read(id: number): Buffer | undefined {
    const packed = this.#db.value<Buffer>("SELECT spans FROM chunk_spans WHERE id = ?", id);
    return packed && unpack(packed);
  }

  /** Reads a chunk that is known to be stored, for delivery. The result is good until the next transaction. */
  take(id: number): Buffer {
    const fresh = this.#fresh.get(id);
    const spans = fresh ? fresh.buffer.subarray(0, fresh.length) : this.read(id);
    if (!spans) throw damage("stored spans are missing");
    if (fresh) this.#release(id);
    return spans;
  }

  dropSpares(): void {
    this.#spare.length = 0;
  }

  #release(id: number): void {
    const writer = this.#fresh.get(id)!;
    this.#fresh.delete(id);
    writer.length = 0;
    if (this.#spare.length < MAX_SPARE_WRITERS) this.#spare.push(writer);
  }
}
