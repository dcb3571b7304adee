// A destination's log records have a queue of their own, as a destination with its own name. They never enter the log of
// spans: they go straight to its held lane, as deferred, in the commit that holds the progress which produced them.
import { takesLogs } from "../delivery/destination.js";
import { leadingSpans } from "../otlp/block.js";
import { CHUNK_BYTES } from "./chunks.js";
import type { StateDatabase } from "./database.js";
import { pack } from "./packing.js";

/** Such a queue's cursor. No chunk is owed to it, or kept for it. */
const BEYOND_ALL_SPANS = 2 ** 52;
/** A row is one request. */
const ROW_BYTES = 3 * CHUNK_BYTES;

export function passAllSpans(db: StateDatabase, name: string): void {
  const sql = "UPDATE destinations SET (chunk, next_span, target_since) = (@end, @end, @end) WHERE name = @name";
  db.run(sql, { name, end: BEYOND_ALL_SPANS });
}

/** Queues log records within one transaction. Call `flush` before it commits. */
export class LogQueues {
  readonly #db: StateDatabase;
  #blocks: Buffer[] = [];
  #bytes = 0;

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  add(records: Buffer): void {
    this.#blocks.push(records);
    if ((this.#bytes += records.length) >= 4 * ROW_BYTES) this.flush();
  }

  flush(): void {
    if (!this.#bytes) return;
    const db = this.#db;
    const queues = db
      .all<{ name: string }>("SELECT name FROM destinations WHERE removed_at_span IS NULL")
      .filter(takesLogs);
    const sql = "INSERT INTO parked (destination, span_count, reason, due, stored_at) VALUES (?, ?, '', 1, ?)";
    let rest: Buffer = Buffer.concat(this.#blocks);
    [this.#blocks, this.#bytes] = [[], 0];
    while (rest.length) {
      const { block, count } = leadingSpans(rest, ROW_BYTES);
      const packed = pack(block);
      for (const { name } of queues)
        db.run("INSERT INTO parked_spans VALUES (?, ?)", db.insert(sql, name, count, Date.now()), packed);
      rest = rest.subarray(block.length);
    }
  }
}
