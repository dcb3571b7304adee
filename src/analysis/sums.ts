import { BINS, millisOf, UNTIMED } from "../model/duration-bins.js";
import { FAILED, REPEAT } from "../model/figures.js";
import { microsAt, ROW_SHIFT, type RunList, VALUE_MASK } from "./run-table.js";
import type { Figures } from "./stats-types.js";

const REPEAT_SHIFT = Math.log2(REPEAT);
/** Up to so many timings are kept as they are. A program that is edited often has thousands of versions with a few runs each. */
const MAX_LISTED = 64;

const countIn = (timing: number): number => Math.floor(timing / REPEAT) + 1;

/** What some runs or calls add up to. Currencies are never added to each other. */
export class Sums {
  /** By currency: the amounts, and their squares, which tell how much they vary. */
  readonly costs: Record<string, { sum: number; squares: number }> = {};
  isLowerBound = false;
  readonly #listed: number[] = [];
  /** For the further timings: how many there are of each. */
  #counts: Uint32Array | undefined;

  /** Takes a list's words from `from` up to `to`, of the rows in the mask. */
  add({ measure, words }: RunList, mask: Uint8Array, from: number = 0, to: number = words.length): void {
    if (measure === "calls") this.#addCalls(words, mask, from, to);
    else if (measure === "unpriced")
      for (let at = from; at < to && !this.isLowerBound; at++) this.isLowerBound = mask[words[at]! >>> ROW_SHIFT] === 1;
    else if (measure !== "used") this.#addCosts(measure, words, mask, from, to);
  }

  /** How many have a duration in each bin. */
  histogram(): Float64Array {
    const histogram = new Float64Array(BINS);
    for (const timing of this.#timings()) histogram[timing % BINS]! += countIn(timing);
    return histogram.subarray(0, UNTIMED);
  }

  figures(): Figures {
    const timings = this.#timings().sort((a, b) => (a % BINS) - (b % BINS));
    let [count, errors, timed, total] = [0, 0, 0, 0];
    for (const timing of timings) {
      count += countIn(timing);
      if (timing % REPEAT >= FAILED) errors += countIn(timing);
      if (timing % BINS === UNTIMED) continue;
      timed += countIn(timing);
      total += countIn(timing) * millisOf(timing % BINS);
    }
    const percentile = (percent: number): number | null => {
      let left = Math.ceil((percent * timed) / 100);
      return timed ? millisOf(timings.find((timing) => (left -= countIn(timing)) <= 0)! % BINS) : null;
    };
    const currencies = Object.keys(this.costs).sort();
    return {
      count,
      errors,
      p50_ms: percentile(50),
      p95_ms: percentile(95),
      total_ms: total,
      cost_micros: Object.fromEntries(currencies.map((currency) => [currency, this.costs[currency]!.sum])),
      cost_is_lower_bound: this.isLowerBound,
    };
  }

  #timings(): number[] {
    const timings = [...this.#listed];
    this.#counts?.forEach((count, timing) => count && timings.push(timing + (count - 1) * REPEAT));
    return timings;
  }

  #addCalls(words: Uint32Array, mask: Uint8Array, from: number, to: number): void {
    for (; from < to && this.#listed.length < MAX_LISTED; from++)
      if (mask[words[from]! >>> ROW_SHIFT]) this.#listed.push(words[from]! & VALUE_MASK);
    if (from < to) countCalls((this.#counts ??= new Uint32Array(REPEAT)), words, mask, from, to);
  }

  #addCosts(currency: string, words: Uint32Array, mask: Uint8Array, from: number, to: number): void {
    let sum = 0;
    let squares = 0;
    let count = 0;
    for (let at = from; at < to; at += 2) {
      const isIn = mask[words[at]! >>> ROW_SHIFT]!;
      const micros = isIn * microsAt(words, at);
      sum += micros;
      squares += micros * micros;
      count += isIn;
    }
    if (!count) return;
    const known = (this.costs[currency] ??= { sum: 0, squares: 0 });
    known.sum += sum;
    known.squares += squares;
  }
}

/** Nearly all of a question's time is spent here, so it has no branch. */
function countCalls(counts: Uint32Array, words: Uint32Array, mask: Uint8Array, from: number, to: number): void {
  for (let at = from; at < to; at++) {
    const word = words[at]!;
    counts[word & (REPEAT - 1)]! += mask[word >>> ROW_SHIFT]! * (((word & VALUE_MASK) >>> REPEAT_SHIFT) + 1);
  }
}
