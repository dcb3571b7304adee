// `--run`: the runs of an input that an id, or a part of one, names.
import { FIT, fitOf, idsOf } from "../analysis/run-ids.js";
import { UsageError } from "../errors.js";
import { counted, instantOf } from "../text.js";
import type { InputRun, InputRuns } from "./input-runs.js";

/** Enough of a trace id to choose a run by. */
export const SHORT_ID_LENGTH = 8;
const MAX_CANDIDATES = 8;

function candidateText({ segments, status, start }: InputRun): string {
  const { traceId, runId = "-", entry = "-", isTimed } = segments[0]!;
  return [traceId.slice(0, SHORT_ID_LENGTH), runId, entry, status, ...(isTimed ? [instantOf(start)] : [])].join("  ");
}

/** `first` describes some of the `count` that there are to choose from. */
function ambiguity(problem: string, first: string[], count: number): UsageError {
  const shown = first.slice(0, MAX_CANDIDATES);
  const more = count > shown.length ? [`and ${count - shown.length} more`] : [];
  return new UsageError([`${problem}:`, ...shown, ...more].join("\n  "));
}

export class NamedRuns {
  readonly #id: string | undefined;
  readonly #reader: InputRuns;
  #fit: number = FIT.part;
  #runs: InputRun[] = [];
  #count = 0;

  /** Without an id, every run fits alike. */
  constructor(id: string | undefined, reader: InputRuns) {
    this.#id = id;
    this.#reader = reader;
  }

  get count(): number {
    return this.#count;
  }

  add(run: InputRun): void {
    const fit = this.#id === undefined ? FIT.part : Math.max(...idsOf(run).map((id) => fitOf(this.#id!, id)));
    if (fit < this.#fit) return;
    if (fit > this.#fit) [this.#fit, this.#runs, this.#count] = [fit, [], 0];
    if (!this.#count++ || fit === FIT.whole) this.#runs.push(this.#reader.keep(run));
    else if (this.#count <= MAX_CANDIDATES) this.#runs.push(run);
  }

  /** Oldest first. Several only where they have this very id, as each launch's `run-1` has. */
  all(): InputRun[] {
    if (this.#fit !== FIT.whole) this.one();
    return this.#runs.toSorted((a, b) => a.start - b.start);
  }

  /** `problem` says what is wrong with there being several. */
  one(
    problem: string = `--run: ${this.#id} fits ${counted(this.#count, "run")}. Give one's trace id`,
  ): InputRun | undefined {
    if (this.#count > 1) throw ambiguity(problem, this.#runs.map(candidateText), this.#count);
    return this.#runs[0];
  }
}

/** The one of these run ids that `given` names. Where it names none, it is returned as it is. */
export function runIdAmong(given: string, ids: Iterable<string>): string {
  const fits = Array.from(new Set(ids), (id) => ({ id, fit: fitOf(given, id) + Number(id === given) }));
  const best = fits.reduce((most: number, { fit }) => Math.max(most, fit), FIT.part);
  const named = fits.flatMap(({ id, fit }) => (fit === best ? [id] : []));
  if (named.length > 1) throw ambiguity(`--run: ${given} fits ${counted(named.length, "run id")}`, named, named.length);
  return named[0] ?? given;
}
