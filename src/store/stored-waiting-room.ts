import type { Batch } from "../delivery/outbox.js";
import type { SegmentState, WaitingRoom } from "../delivery/processing/waiting-room.js";
import type { StateDatabase } from "./database.js";
import { pack, unpack } from "./packing.js";

/** A resend is decided apart from the queue. No destination's name has a space. */
export const resendRoomOf = (name: string): string => `${name} resend`;

/** A destination's undecided spans. They are copies, so they keep no chunk from being evicted. */
export class StoredWaitingRoom implements WaitingRoom {
  readonly #db: StateDatabase;
  readonly #room: string;

  constructor(db: StateDatabase, room: string) {
    this.#db = db;
    this.#room = room;
  }

  get cut(): string | undefined {
    return this.#db.value("SELECT segment FROM cut_segments WHERE room = ?", this.#room);
  }

  set cut(segment: string | undefined) {
    if (segment === undefined) this.#db.run("DELETE FROM cut_segments WHERE room = ?", this.#room);
    else this.#db.run("REPLACE INTO cut_segments VALUES (?, ?)", this.#room, segment);
  }

  state(segment: string): SegmentState | undefined {
    const sql = "SELECT state FROM segment_states WHERE room = ? AND segment = ?";
    const text = this.#db.value<string>(sql, this.#room, segment);
    return text === undefined ? undefined : (JSON.parse(text) as SegmentState);
  }

  save(segment: string, state: SegmentState | undefined): void {
    if (state) this.#db.run("REPLACE INTO segment_states VALUES (?, ?, ?)", this.#room, segment, JSON.stringify(state));
    else this.#db.run("DELETE FROM segment_states WHERE room = ? AND segment = ?", this.#room, segment);
  }

  add(segment: string, { block, count }: Batch): void {
    this.#db.run("INSERT INTO undecided VALUES (NULL, ?, ?, ?, ?)", this.#room, segment, count, pack(block));
  }

  *blocks(segment: string): Iterable<Buffer> {
    const sql = "SELECT id FROM undecided WHERE room = ? AND segment = ? ORDER BY id";
    for (const { id } of this.#db.all<{ id: number }>(sql, this.#room, segment))
      yield unpack(this.#db.value<Buffer>("SELECT spans FROM undecided WHERE id = ?", id)!);
  }

  clear(segment: string): void {
    this.#db.run("DELETE FROM undecided WHERE room = ? AND segment = ?", this.#room, segment);
  }

  /** Those that have spans waiting. */
  segments(): string[] {
    const sql = "SELECT DISTINCT segment FROM undecided WHERE room = ?";
    return this.#db.all<{ segment: string }>(sql, this.#room).map(({ segment }) => segment);
  }

  empty(): void {
    for (const table of ["undecided", "segment_states", "cut_segments"])
      this.#db.run(`DELETE FROM ${table} WHERE room = ?`, this.#room);
  }
}
