// Chooses the live chunks that a destination is sent ahead of its backlog, and marks them so that its cursor passes them.
import { MAX_REQUEST_BYTES } from "../limits.js";
import type { Store } from "./store.js";

/** Spans that are nearer to the cursor than this will be sent soon enough. */
const OVERTAKE_SPANS = 500;

interface LiveChunk {
  id: number;
  count: number;
  bytes: number;
  storedAt: number;
}

export interface Overtaker {
  block: Buffer;
  count: number;
  storedAt: number;
}

/** Oldest first. */
function candidates({ db, chunks }: Store, name: string, nextSpan: number): LiveChunk[] {
  const live = chunks.liveAfter(nextSpan + OVERTAKE_SPANS);
  const sql = `SELECT id, span_count AS count, bytes, stored_at AS storedAt FROM chunks WHERE id IN (SELECT value FROM json_each(?))
    AND NOT EXISTS (SELECT 1 FROM overtaken WHERE chunk = id AND destination = ?) ORDER BY id`;
  return live.length ? db.all<LiveChunk>(sql, JSON.stringify(live), name) : [];
}

function take({ db, chunks }: Store, name: string, taken: LiveChunk[]): Overtaker {
  for (const { id } of taken) db.run("INSERT INTO overtaken VALUES (?, ?)", id, name);
  const block = Buffer.concat(taken.map(({ id }) => chunks.read(id)!));
  return { block, count: taken.reduce((sum, { count }) => sum + count, 0), storedAt: taken[0]!.storedAt };
}

/** Gives `keep` a request's worth of the newest, in one transaction. False if there are none. */
export function overtake(store: Store, name: string, nextSpan: number, keep: (spans: Overtaker) => void): boolean {
  let room = MAX_REQUEST_BYTES;
  const newest = candidates(store, name, nextSpan).reverse();
  const taken = newest.filter(({ bytes }) => (room -= bytes) > 0).reverse();
  if (taken.length) store.db.transaction(() => keep(take(store, name, taken)));
  return taken.length > 0;
}

/** Whether no segment in these chunks has earlier spans in the queue. That is known only of a segment that is retained. */
function isNextForItsSegments({ db }: Store, name: string, chunks: LiveChunk[]): boolean {
  const sql = `SELECT total(bytes) FROM parts AS own JOIN retained ON id = run WHERE chunk BETWEEN @first AND @last
    AND NOT EXISTS (SELECT 1 FROM parts WHERE run = own.run AND chunk < @first
      AND (chunk < 0 OR chunk >= (SELECT chunk FROM destinations WHERE name = @name))
      AND chunk NOT IN (SELECT chunk FROM overtaken WHERE destination = @name))`;
  const bytes = chunks.reduce((sum, chunk) => sum + chunk.bytes, 0);
  return db.value(sql, { name, first: chunks[0]!.id, last: chunks.at(-1)!.id }) === bytes;
}

/**
 * For processing, which needs each segment's spans in order and each commit's together. Call it within a transaction.
 * It gives about a request's worth, a commit at a time.
 */
export function* overtakeInOrder(store: Store, name: string, nextSpan: number): Generator<Overtaker> {
  const live = candidates(store, name, nextSpan);
  let room = MAX_REQUEST_BYTES;
  for (const time of new Set(live.map(({ storedAt }) => storedAt))) {
    const commit = live.filter(({ storedAt }) => storedAt === time);
    if (room <= 0 || !isNextForItsSegments(store, name, commit)) continue;
    const spans = take(store, name, commit);
    room -= spans.block.length;
    yield spans;
  }
}
