import { BINS, millisOf, UNTIMED } from "../model/duration-bins.js";
import { FAILED, REPEAT } from "../model/figures.js";
import { microsAt, ROW_SHIFT, type RunList, VALUE_MASK } from "./run-table.js";
import type { Figures } from "./stats-types.js";

const REPEAT_SHIFT = Math.log2(REPEAT);

/** What some runs or calls add up to. Currencies are never added to each other. */
export class Sums {
  /** By currency: the amounts, and their squares, which tell how much they vary. */
  readonly costs: Map<string, { sum: number; squares: number }> = new Map();
  isLowerBound = false;
  /** How many have each timing. */
  readonly #counts = new Uint32Array(REPEAT);

  /** Takes a list's words from `from` up to `to`, of the rows in the mask. */
  add({ measure, words }: RunList, mask: Uint8Array, from: number = 0, to: number = words.length): void {
    if (measure === "calls") {
      const counts = this.#counts;
      for (let at = from; at < to; at++) {
        const word = words[at]!;
        counts[word & (REPEAT - 1)]! += mask[word >>> ROW_SHIFT]! * (((word & VALUE_MASK) >>> REPEAT_SHIFT) + 1);
      }
    } else if (measure === "unpriced") {
      for (let at = from; at < to && !this.isLowerBound; at++) this.isLowerBound = mask[words[at]! >>> ROW_SHIFT] === 1;
    } else if (measure !== "used") this.#addCosts(measure, words, mask, from, to);
  }

  /** How many have a duration in each bin. */
  histogram(): Uint32Array {
    return this.#counts.subarray(0, UNTIMED).map((count, bin) => count + this.#counts[FAILED + bin]!);
  }

  figures(): Figures {
    const sum = (counts: Uint32Array): number => counts.reduce((a, b) => a + b, 0);
    const histogram = this.histogram();
    const timed = sum(histogram);
    const percentile = (share: number): number | null => {
      let left = Math.ceil(share * timed);
      return timed ? millisOf(histogram.findIndex((count) => (left -= count) <= 0)) : null;
    };
    return {
      count: sum(this.#counts),
      errors: sum(this.#counts.subarray(BINS)),
      p50_ms: percentile(0.5),
      p95_ms: percentile(0.95),
      total_ms: histogram.reduce((total, count, bin) => (count ? total + count * millisOf(bin) : total), 0),
      cost_micros: Object.fromEntries([...this.costs.keys()].sort().map((key) => [key, this.costs.get(key)!.sum])),
      cost_is_lower_bound: this.isLowerBound,
    };
  }

  #addCosts(currency: string, words: Uint32Array, mask: Uint8Array, from: number, to: number): void {
    let [sum, squares, isFound] = [0, 0, false];
    for (let at = from; at < to; at += 2) {
      if (!mask[words[at]! >>> ROW_SHIFT]) continue;
      const micros = microsAt(words, at);
      sum += micros;
      squares += micros * micros;
      isFound = true;
    }
    if (!isFound) return;
    const known = this.costs.get(currency) ?? this.costs.set(currency, { sum: 0, squares: 0 }).get(currency)!;
    known.sum += sum;
    known.squares += squares;
  }
}
