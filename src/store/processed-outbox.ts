// The outbox of a destination that does not get the spans as they are stored. A step takes spans from the log, and puts
// what comes of them in the waiting room or among the ready rows of `parked`. It is one transaction with the cursor's move,
// so a kill loses and doubles nothing. Each segment's spans are taken in order, since a decision needs the earlier ones.
import type { Batch, HeldBatch } from "../delivery/outbox.js";
import { Processor } from "../delivery/processing/processor.js";
import type { LeftOut } from "../delivery/processing/settings.js";
import { codeOf } from "../errors.js";
import type { Mappings } from "../model/mappings.js";
import { EMPTY_BLOCK } from "../otlp/block.js";
import { WireSpan } from "../otlp/wire-span.js";
import { CHUNK_BYTES } from "./chunks.js";
import { overtakeInOrder } from "./overtaking.js";
import type { ProcessingSetup } from "./processing-setup.js";
import { isDamage } from "./state-file.js";
import type { Store } from "./store.js";
import { StoredOutbox } from "./stored-outbox.js";
import { resendRoomOf, StoredWaitingRoom } from "./stored-waiting-room.js";

/** How long steps may keep the thread. */
const MAX_BUSY_MILLIS = 25;
const FULL_DISK_MILLIS = 1000;
/** A row fits one request. */
const READY_BYTES = 4 * CHUNK_BYTES;

interface Owner {
  mappings(): Mappings;
  onStep(leftOut: LeftOut): void;
}

export class ProcessedOutbox extends StoredOutbox {
  resumesInMillis: number | undefined;
  readonly #store: Store;
  readonly #name: string;
  readonly #setup: ProcessingSetup;
  readonly #owner: Owner;
  readonly #room: StoredWaitingRoom;
  #made: Buffer[] = [];
  #madeBytes = 0;
  #hasFlushed = false;
  /** When the spans that were last taken were stored. */
  #storedAt: number | null = null;

  constructor(store: Store, name: string, setup: ProcessingSetup, owner: Owner) {
    super(store, name);
    this.#store = store;
    this.#name = name;
    this.#setup = setup;
    this.#owner = owner;
    this.#room = new StoredWaitingRoom(store.db, name);
  }

  override peek(maxBytes: number): Batch | undefined {
    this.resumesInMillis = undefined;
    const ready = this.peekReady(maxBytes) ?? (this.#step() ? this.peekReady(maxBytes) : undefined);
    if (!ready && this.#hasWork()) this.resumesInMillis ??= 1;
    return ready && { ...ready, hasMore: ready.hasMore || this.#hasWork() };
  }

  override peekHeld(maxBytes: number): HeldBatch | undefined {
    return this.peekRefused(maxBytes);
  }

  #hasWork(): boolean {
    const sql = `SELECT 1 FROM chunks WHERE id >= (SELECT chunk FROM destinations WHERE name = @name)
      UNION ALL SELECT 1 FROM resends WHERE destination = @name UNION ALL SELECT 1 FROM cut_segments WHERE room = @name LIMIT 1`;
    return this.#store.db.value(sql, { name: this.#name }) === 1;
  }

  /** False if nothing was done. */
  #step(): boolean {
    if (!this.#hasWork()) return false;
    const until = performance.now() + MAX_BUSY_MILLIS;
    const processor = new Processor(this.#setup.processing, this.#owner.mappings(), this.#room, (span) =>
      this.#make(span),
    );
    [this.#made, this.#madeBytes, this.#hasFlushed] = [[], 0, false];
    try {
      this.#store.db.transaction(() => {
        this.#takeLiveRuns(processor);
        do if (!this.#takeFromLog(processor)) this.#takeFromResend();
        while (this.#madeBytes < READY_BYTES / 2 && !this.#hasFlushed && performance.now() < until && this.#hasWork());
        this.#flush();
      });
    } catch (error) {
      if (isDamage(error) || !codeOf(error)) throw error;
      this.resumesInMillis = FULL_DISK_MILLIS;
      return false;
    }
    this.#owner.onStep(processor.leftOut);
    return true;
  }

  #takeLiveRuns(processor: Processor): void {
    const from = Math.max(this.nextSpan, this.#setup.firstSpan);
    for (const { block, storedAt } of overtakeInOrder(this.#store, this.#name, from)) {
      this.#storedAt = storedAt;
      processor.addOutOfTurn(block);
    }
    if (this.#made.length) this.#flush();
  }

  #takeFromLog(processor: Processor): boolean {
    const taken = this.takeQueued(READY_BYTES);
    this.#storedAt = taken?.storedAt ?? null;
    let [block, number] = [taken?.block ?? EMPTY_BLOCK, taken?.firstSpan ?? 0];
    for (const span of WireSpan.of(block)) {
      if (number++ >= this.#setup.firstSpan) break;
      this.#make(span);
      block = block.subarray(span.frame.length);
    }
    processor.add(block, taken?.hasMore ?? false);
    return taken !== undefined;
  }

  /** What a resend leaves undecided belongs to runs under way, and waits in the queue's room too. */
  #takeFromResend(): void {
    const { db, resends } = this.#store;
    const room = new StoredWaitingRoom(db, resendRoomOf(this.#name));
    const send = (span: WireSpan): void => void (resends.isOwedAnyway(this.#name, span) || this.#make(span));
    resends.take(this.#name, ({ block }) => {
      const hasMore = resends.isUnderWay(this.#name);
      new Processor(this.#setup.processing, this.#owner.mappings(), room, send).add(block, hasMore);
      if (hasMore) return;
      room.empty();
      db.run("DELETE FROM resend_skips WHERE destination = ?", this.#name);
    });
  }

  #make({ frame }: WireSpan): void {
    if (this.#madeBytes + frame.length > READY_BYTES) this.#flush();
    this.#made.push(frame);
    this.#madeBytes += frame.length;
  }

  #flush(): void {
    if (this.#made.length)
      this.addReady({ block: Buffer.concat(this.#made), count: this.#made.length }, this.#storedAt);
    [this.#made, this.#madeBytes, this.#hasFlushed] = [[], 0, true];
  }
}
