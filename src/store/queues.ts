import { describe, type Destination, takesLogs } from "../delivery/destination.js";
import type { StateDatabase } from "./database.js";
import { passAllSpans } from "./log-queues.js";
import { saveProcessing } from "./processing-setup.js";
import { noteMove } from "./sent-ranges.js";
import { nextSpanNumber } from "./span-log.js";
import { resendRoomOf, StoredWaitingRoom } from "./stored-waiting-room.js";

export interface QueueState {
  name: string;
  target: string;
  protocol: string;
  /** False when it is no longer configured but is still owed spans. */
  configured: boolean;
  queued_spans: number;
  /** Those of the queued spans that were refused, and will be offered again. */
  deferred_spans: number;
  deferred_reason: string | null;
  parked_spans: number;
  parked_reason: string | null;
  /** Spans that wait for their run's outcome. They are not among the queued. */
  undecided_spans: number;
  /** When the oldest queued span was stored. */
  oldest_queued_at: number | null;
}

/** The destinations' queues as a whole. */
export class Queues {
  readonly #db: StateDatabase;

  constructor(db: StateDatabase) {
    this.#db = db;
  }

  /** A known name keeps its queue, and a new one starts with what is retained. One that is gone keeps what it was owed. */
  configure(destinations: Destination[]): void {
    const db = this.#db;
    db.transaction(() => {
      const next = nextSpanNumber(db);
      db.run("UPDATE destinations SET removed_at_span = ? WHERE removed_at_span IS NULL", next);
      const first = db.value<number>("SELECT min(id) FROM chunks WHERE id >= 0") ?? next;
      for (const destination of destinations) {
        saveProcessing(db, destination);
        db.run(
          "INSERT INTO destinations VALUES (@name, '', '', @first, 0, @first, NULL, @first) ON CONFLICT DO UPDATE SET removed_at_span = NULL",
          { name: destination.name, first },
        );
        if (takesLogs(destination)) passAllSpans(db, destination.name);
        this.retarget(destination);
      }
    });
  }

  /** Of every destination that was ever configured. */
  names(): string[] {
    return this.#db.all<{ name: string }>("SELECT name FROM destinations").map(({ name }) => name);
  }

  /** Notes where a known name leads now. */
  retarget(destination: Destination): void {
    const protocol = destination.kind === "file" ? "file" : destination.protocol;
    const sql = "UPDATE destinations SET (target, protocol) = (?, ?) WHERE name = ?";
    this.#db.transaction(() => {
      noteMove(this.#db, destination.name, describe(destination));
      this.#db.run(sql, describe(destination), protocol, destination.name);
    });
  }

  /** Whether a configured destination is owed spans from behind its place in the log: deferred ones, or a resend. */
  owesEarlierSpans(): boolean {
    const sql = `SELECT 1 FROM destinations WHERE removed_at_span IS NULL
      AND (EXISTS (SELECT 1 FROM parked WHERE destination = name AND due = 1) OR EXISTS (SELECT 1 FROM resends WHERE destination = name)
        OR EXISTS (SELECT 1 FROM cut_segments WHERE room = name))`;
    return this.#db.value(sql) === 1;
  }

  /** Queues parked spans again, of one destination or of all. Returns how many. */
  requeueParked(name?: string): number {
    const chosen = "WHERE NOT due AND (@name IS NULL OR destination = @name)";
    return this.#db.transaction(() => {
      const count = this.#db.value<number>(`SELECT total(span_count) FROM parked ${chosen}`, { name: name ?? null })!;
      if (count) this.#db.run(`UPDATE parked SET due = 1, rank = 0, reason = '' ${chosen}`, { name: name ?? null });
      return count;
    });
  }

  /** Drops parked spans, and the queues of destinations that are no longer configured. Returns how many spans. */
  discard(name?: string): number {
    const db = this.#db;
    return db.transaction(() => {
      let count = 0;
      for (const queue of this.states().filter((state) => name === undefined || state.name === name)) {
        const chosen = `FROM parked WHERE destination = ? ${queue.configured ? "AND NOT due" : ""}`;
        db.run(`DELETE FROM parked_spans WHERE id IN (SELECT id ${chosen})`, queue.name);
        db.run(`DELETE ${chosen}`, queue.name);
        db.run(
          "UPDATE destinations SET (chunk, byte_offset, next_span) = (removed_at_span, 0, removed_at_span) WHERE name = ? AND removed_at_span IS NOT NULL",
          queue.name,
        );
        for (const table of queue.configured ? [] : ["resends", "overtaken", "resend_skips"])
          db.run(`DELETE FROM ${table} WHERE destination = ?`, queue.name);
        for (const room of queue.configured ? [] : [queue.name, resendRoomOf(queue.name)])
          new StoredWaitingRoom(db, room).empty();
        count += queue.parked_spans + (queue.configured ? 0 : queue.queued_spans + queue.undecided_spans);
      }
      return count;
    });
  }

  /** The number that the next span stored will have. */
  end(): number {
    return nextSpanNumber(this.#db);
  }

  /** Whether every configured destination has been sent, or has parked, all spans before this number. */
  isDeliveredBefore(span: number): boolean {
    const sql = `SELECT 1 FROM destinations WHERE removed_at_span IS NULL
      AND max(next_span, (SELECT min(id) FROM chunks WHERE id >= chunk)) < ?`;
    return !this.#db.value(sql, span) && !this.owesEarlierSpans();
  }

  states(): QueueState[] {
    const sql = `SELECT name, target, protocol, removed_at_span IS NULL AS configured,
        coalesce(removed_at_span, @next) - max(next_span, coalesce((SELECT min(id) FROM chunks WHERE id >= chunk), @next))
          - (SELECT total(span_count) FROM overtaken JOIN chunks ON id = overtaken.chunk WHERE destination = name AND id >= destinations.chunk)
          AS in_order,
        (SELECT total(span_count) FROM parked WHERE destination = name AND due = 1)
          + (SELECT total(span_count) FROM resends WHERE destination = name) AS due,
        (SELECT total(span_count) FROM parked WHERE destination = name AND due = 1 AND reason <> '') AS deferred_spans,
        (SELECT reason FROM parked WHERE destination = name AND due = 1 AND reason <> '' ORDER BY id DESC LIMIT 1) AS deferred_reason,
        (SELECT total(span_count) FROM parked WHERE destination = name AND due = 0) AS parked_spans,
        (SELECT reason FROM parked WHERE destination = name AND due = 0 ORDER BY id DESC LIMIT 1) AS parked_reason,
        (SELECT total(span_count) FROM undecided WHERE room = name) AS undecided_spans,
        coalesce(
          (SELECT min(stored_at) FROM parked WHERE destination = name AND due = 1),
          (SELECT stored_at FROM chunks WHERE id >= chunk ORDER BY id LIMIT 1)
        ) AS oldest_queued_at
      FROM destinations ORDER BY name`;
    type Row = Omit<QueueState, "configured" | "queued_spans"> & { configured: number; in_order: number; due: number };
    return this.#db
      .all<Row>(sql, { next: nextSpanNumber(this.#db) })
      .map(({ in_order: inOrder, due, ...row }) => ({
        ...row,
        configured: row.configured === 1,
        queued_spans: Math.max(0, inOrder) + due,
      }))
      .filter((queue) => queue.configured || queue.queued_spans || queue.parked_spans || queue.undecided_spans);
  }
}
