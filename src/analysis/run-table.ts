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
  ids(): string;
}

export const isCurrency = (measure: string): boolean => measure.length === 3;
export const microsAt = (words: Uint32Array, at: number): number =>
  (words[at]! & VALUE_MASK) * 2 ** 32 + words[at + 1]!;

type Measures = Record<string, number[]>;

class ListsBuilder {
  readonly #byName = new Map<string, Measures>();

  add(row: number, name: string, timings: number[], unpriced: unknown, micros?: Record<string, number>): void {
    let lists = this.#byName.get(name);
    if (!lists) this.#byName.set(name, (lists = { calls: [], used: [], unpriced: [] }));
    const place = row << ROW_SHIFT;
    for (let timing of timings) {
      for (; timing > VALUE_MASK; timing -= MAX_REPEATS * REPEAT)
        lists.calls!.push(place | ((MAX_REPEATS - 1) * REPEAT + (timing % REPEAT)));
      lists.calls!.push(place | timing);
    }
    if (!timings.length) lists.used!.push(place);
    if (unpriced) lists.unpriced!.push(place);
    for (const currency in micros) {
      const amount = Math.min(micros[currency]!, Number.MAX_SAFE_INTEGER);
      (lists[currency] ??= []).push(place | Math.floor(amount / 2 ** 32), amount | 0);
    }
  }

  finish(): RunList[] {
    return [...this.#byName].flatMap(([name, lists]) =>
      Object.entries(lists).flatMap(([measure, words]) =>
        words.length ? [{ name, measure, words: new Uint32Array(words) }] : [],
      ),
    );
  }
}

function listsOf(runs: Run[]): Record<ListKind, RunList[]> {
  const builders = Object.fromEntries(LIST_KINDS.map((kind) => [kind, new ListsBuilder()]));
  runs.forEach((run, row) => {
    const isTimed = run.status !== "running" && run.segments[0]!.isTimed;
    const timings = [timingOf(isTimed ? run.duration : undefined, run.error !== undefined)];
    builders.entry!.add(row, labelOf(run, "entry"), timings, run.isLowerBound, run.micros);
    builders.version!.add(row, labelOf(run, "version"), timings, run.isLowerBound, run.micros);
    for (const word of statusWordsOf(run)) builders.status!.add(row, word, [], false);
    for (const { calls } of run.segments)
      for (const each of calls) builders[each[0]]!.add(row, each[1], each[2], each[3], each[4]);
  });
  return Object.fromEntries(LIST_KINDS.map((kind) => [kind, builders[kind]!.finish()])) as Record<ListKind, RunList[]>;
}

/** It keeps nothing of the runs themselves. */
export function tableOf(runs: Run[]): RunTable {
  const columns = {
    start: new Float64Array(runs.map(({ start }) => start)),
    duration: new Float64Array(runs.map(({ duration }) => duration)),
  };
  const [size, lists] = [runs.length, listsOf(runs)];
  const ids = runs.map((run) => `\t${idsOf(run).join("\t")}\t\n`).join("");
  return {
    size,
    first: Math.min(...columns.start),
    last: Math.max(...columns.start),
    rows: () => new Uint8Array(size).fill(1),
    column: (name) => columns[name],
    lists: (kind) => lists[kind],
    outline: (kind) => lists[kind],
    ids: () => ids.toLowerCase(),
  };
}
