// What the calls of one segment add up to. It is counted while spans are made, and travels and is stored as JSON text,
// which is cheap to pass between threads. The state holds this form, so a change needs a migration.
import { binOf, BINS, UNTIMED } from "./duration-bins.js";

export type CallKind = "agent" | "tool" | "model";

/** A timing is a duration's bin, plus `FAILED` for an error, plus `REPEAT` for each further call that was alike. */
export const FAILED: number = BINS;
export const REPEAT: number = 2 * BINS;

/** Stands for a name that a trace lacks, or that may not be exported. */
export const UNNAMED = "(unnamed)";

/** The calls of one name. A model has the cost of its requests, and an agent that of the requests that it made itself. */
export type Calls = [
  kind: CallKind,
  name: string,
  timings: number[],
  unpriced?: number,
  micros?: Record<string, number>,
];

/** A name may have several `Calls`. */
export type SegmentFigures = [version: string | null, firstIndex: number, isTimed: 0 | 1, ...Calls[]];

export interface RequestCost {
  micros: number | undefined;
  currency: string | undefined;
  /** Some of its cost is not known. */
  isUnpriced: boolean;
}

const KINDS = new Map<unknown, CallKind>([
  ["invoke_agent", "agent"],
  ["execute_tool", "tool"],
  ["chat", "model"],
]);
/** Further names of one kind in one segment count as unnamed. */
const MAX_NAMES = 1024;
/** Timings that are alike are merged whenever a name has gained this many. */
const MERGE_EVERY = 64;

export const kindOf = (operation: unknown): CallKind | undefined => KINDS.get(operation);

export const timingOf = (millis: number | undefined, hasFailed: boolean): number =>
  (millis === undefined ? UNTIMED : binOf(millis)) + (hasFailed ? FAILED : 0);

function merged(timings: number[]): number[] {
  const byCode = new Map<number, number>();
  for (const timing of timings) {
    const code = timing % REPEAT;
    const known = byCode.get(code);
    byCode.set(code, known === undefined ? timing : known + REPEAT + timing - code);
  }
  return [...byCode.values()];
}

/** Every name that it is given must have passed its guard. */
export class CallTally {
  readonly calls: Calls[] = [];
  readonly #byName: { [Kind in CallKind]?: Map<string, Calls> } = {};

  addCall(kind: CallKind, name: string | undefined, millis: number | undefined, hasFailed: boolean): void {
    const calls = this.#callsOf(kind, name);
    if (calls[2].push(timingOf(millis, hasFailed)) % MERGE_EVERY === 0) calls[2] = merged(calls[2]);
  }

  addCost(model: string | undefined, agent: string | undefined, { micros, currency, isUnpriced }: RequestCost): void {
    for (const calls of [this.#callsOf("model", model), this.#callsOf("agent", agent)]) {
      calls[3] = (calls[3] ?? 0) + Number(isUnpriced);
      if (micros === undefined || currency === undefined) continue;
      const sums = (calls[4] ??= {});
      sums[currency] = (sums[currency] ?? 0) + micros;
    }
  }

  /** `open` is what the requests that have not ended have cost so far. */
  encode(version: string | undefined, firstIndex: number, isTimed: boolean, open: Calls[] = []): string {
    return JSON.stringify([version ?? null, firstIndex, isTimed ? 1 : 0, ...this.calls, ...open]);
  }

  #callsOf(kind: CallKind, name: string = UNNAMED): Calls {
    const byName = (this.#byName[kind] ??= new Map());
    let calls = byName.get(name);
    if (calls) return calls;
    if (byName.size >= MAX_NAMES && name !== UNNAMED) return this.#callsOf(kind);
    byName.set(name, (calls = [kind, name, []]));
    this.calls.push(calls);
    return calls;
  }
}
