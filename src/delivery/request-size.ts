import { KIB } from "../limits.js";
import type { Batch } from "./outbox.js";

/** A backend that refuses this many small spans in a row, each alone, is not refusing them for their size or content. */
const MAX_LONE_REFUSALS = 4;
const SMALL_SPAN_BYTES = 16 * KIB;
const ACCEPTANCES_BEFORE_GROWTH = 8;

/** Finds the size of request that a backend takes, from its refusals and acceptances. */
export class RequestSize {
  /** The size that is known to work, or the largest allowed. */
  #kept = Infinity;
  /** A smaller size that is being tried. */
  #trial: number | undefined;
  #largestAccepted = 0;
  #acceptances = 0;
  #loneRefusals = 0;

  get maxBytes(): number {
    return this.#trial ?? this.#kept;
  }

  accepted({ block }: Batch): void {
    if (this.#trial !== undefined && !this.#loneRefusals) this.#kept = this.#trial;
    else if (2 * block.length > this.#kept && ++this.#acceptances % ACCEPTANCES_BEFORE_GROWTH === 0) this.#kept *= 2;
    this.#largestAccepted = Math.max(this.#largestAccepted, block.length);
    this.#trial = undefined;
    this.#loneRefusals = 0;
  }

  /** `halve`: try again with less. `span`: park this one span. `request`: the size is not the cause. */
  refused({ block, count }: Batch): "halve" | "span" | "request" {
    this.#acceptances = 0;
    if (this.#loneRefusals >= MAX_LONE_REFUSALS) {
      this.#loneRefusals = 0;
      return "request";
    }
    if (count > 1) {
      this.#trial = Math.floor(block.length / 2);
      return "halve";
    }
    // This one span was the cause, so the smaller sizes found on the way to it are not needed.
    this.#kept = Math.max(this.#kept, this.#largestAccepted);
    if (block.length <= Math.min(SMALL_SPAN_BYTES, this.#largestAccepted || Infinity)) this.#loneRefusals++;
    // The next span goes alone, to learn whether the backend takes any; after enough refusals, a whole request does.
    this.#trial = this.#loneRefusals && this.#loneRefusals < MAX_LONE_REFUSALS ? 0 : undefined;
    return "span";
  }
}
