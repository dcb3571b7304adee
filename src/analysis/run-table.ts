// Up to 2,048 runs in columns. A question reads only the columns that it needs, and goes through them without making an
// object, which is how a million runs are filtered and summed in a fraction of a second. The store keeps tables as they are.
import { REPEAT, timingOf } from "../model/figures.js";
import { labelOf, type Run, statusWordsOf } from "./run.js";
import { idsOf } from "./run-ids.js";
import type { Grouping } from "./stats-types.js";

export const TABLE_RUNS = 2048;
/** A word has the row of its run from this bit up, and its value below. */
export const ROW_SHIFT = 21;
export const VALUE_MASK: number = 2 ** ROW_SHIFT - 1;
const MAX_REPEATS = 2 ** ROW_SHIFT / REPEAT;

export const COLUMNS = ["start", "duration"] as const;
export const LIST_KINDS = ["entry", "version", "status", "agent", "tool", "model"] as const;
export type ListKind = Grouping | "status";

/**
 * What runs have to do with one name. By entry and version, a run counts as its own one call.
 * - `calls`: a timing in each word.
 * - `used`: they have the name, but no call to count.
 * - `unpriced`: some of their cost is not known.
 * - A currency: two words for each amount, the first with its high bits.
 */
export interface RunList {
  name: string;
  measure: "calls" | "used" | "unpriced" | (string & {});
  words: Uint32Array;
}

export interface RunTable {
  size: number;
  /** The earliest and the latest start. */
  first: number;
  last: number;
  /** A new mask, with 1 for each row that still holds. */
  rows(): Uint8Array;
  column(name: (typeof COLUMNS)[number]): Float64Array;
  lists(kind: ListKind): RunList[];
  /** Which lists there are, without their words. */
  outline(kind: ListKind): Omit<RunList, "words">[];
  /** A line for each row, with its ids in lower case, each between tabs. */
  ids(): Buffer;
}

export const isCurrency = (measure: string): boolean => measure.length === 3;
export const microsAt = (words: Uint32Array, at: number): number =>
  (words[at]! & VALUE_MASK) * 2 ** 32 + words[at + 1]!;

type Lists = Map<string, number[]>;

const wordsIn = (lists: Lists, name: string): number[] => lists.get(name) ?? lists.set(name, []).get(name)!;

class ListsBuilder {
  /** By measure first, since there are few measures and may be a name for each run. */
  readonly #calls: Lists = new Map();
  readonly #used: Lists = new Map();
  readonly #unpriced: Lists = new Map();
  readonly #costs: Record<string, Lists> = {};

  add(row: number, name: string, timings: number[], unpriced?: unknown, micros?: Record<string, number>): void {
    const place = row << ROW_SHIFT;
    const words = wordsIn(timings.length ? this.#calls : this.#used, name);
    if (!timings.length) words.push(place);
    for (let timing of timings) {
      for (; timing > VALUE_MASK; timing -= MAX_REPEATS * REPEAT)
        words.push(place | ((MAX_REPEATS - 1) * REPEAT + (timing % REPEAT)));
      words.push(place | timing);
    }
    if (unpriced) wordsIn(this.#unpriced, name).push(place);
    for (const currency in micros) {
      const amount = Math.min(micros[currency]!, Number.MAX_SAFE_INTEGER);
      wordsIn((this.#costs[currency] ??= new Map()), name).push(place | Math.floor(amount / 2 ** 32), amount | 0);
    }
  }

  /** The lists lie end to end in one buffer. */
  finish(): RunList[] {
    const measures = Object.entries({ calls: this.#calls, used: this.#used, unpriced: this.#unpriced, ...this.#costs });
    let length = 0;
    for (const [, byName] of measures) for (const words of byName.values()) length += words.length;
    const [all, lists] = [new Uint32Array(length), [] as RunList[]];
    let at = 0;
    for (const [measure, byName] of measures)
      byName.forEach((words, name) => {
        all.set(words, at);
        lists.push({ name, measure, words: all.subarray(at, (at += words.length)) });
      });
    return lists;
  }
}

const byKind = <Value>(valueOf: (kind: ListKind) => Value): Record<ListKind, Value> =>
  Object.fromEntries(LIST_KINDS.map((kind) => [kind, valueOf(kind)])) as Record<ListKind, Value>;

/** It holds no reference to a run, so runs are collected while they are young, which is cheap. */
export class TableBuilder {
  readonly #lists = byKind(() => new ListsBuilder());
  readonly #starts: number[] = [];
  readonly #durations: number[] = [];
  readonly #ids: string[] = [];

  /** Returns how many runs it has. */
  add(run: Run): number {
    const lists = this.#lists;
    const row = this.#starts.length;
    const isTimed = run.status !== "running" && run.segments[0]!.isTimed;
    const timings = [timingOf(isTimed ? run.duration : undefined, run.error !== undefined)];
    lists.entry.add(row, labelOf(run, "entry"), timings, run.isLowerBound, run.micros);
    lists.version.add(row, labelOf(run, "version"), timings, run.isLowerBound, run.micros);
    for (const word of statusWordsOf(run)) lists.status.add(row, word, []);
    for (const { calls } of run.segments)
      for (const each of calls) lists[each[0]].add(row, each[1], each[2], each[3], each[4]);
    this.#ids.push(`\t${idsOf(run).join("\t")}\t\n`);
    this.#durations.push(run.duration);
    return this.#starts.push(run.start);
  }

  finish(): RunTable {
    const columns = { start: new Float64Array(this.#starts), duration: new Float64Array(this.#durations) };
    const [size, lists] = [this.#starts.length, byKind((kind) => this.#lists[kind].finish())];
    const ids = this.#ids.join("");
    return {
      size,
      first: Math.min(...this.#starts),
      last: Math.max(...this.#starts),
      rows: () => new Uint8Array(size).fill(1),
      column: (name) => columns[name],
      lists: (kind) => lists[kind],
      outline: (kind) => lists[kind],
      ids: () => Buffer.from(ids.toLowerCase()),
    };
  }
}
