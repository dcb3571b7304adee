import { uniqueIdOf } from "../../../model/resumes.js";

/** Counts the runs among the audited segments. It goes by their run ids, since a broken segment counts too. */
export class RunTally {
  /** By run id, the segments that resume no other. */
  readonly #launches = new Map<string | undefined, number>();

  noteSegment(runId: string | undefined): void {
    this.#launches.set(runId, (this.#launches.get(runId) ?? 0) + 1);
  }

  /** For a segment that has been noted, at most once. */
  noteResume(runId: string | undefined): void {
    this.#launches.set(runId, (this.#launches.get(runId) ?? 1) - 1);
  }

  /** Each launch of a counter such as `run-1` is a run, and so are resumes whose launch is elsewhere. */
  get count(): number {
    let count = 0;
    for (const [runId, launches] of this.#launches) count += uniqueIdOf(runId) ? 1 : Math.max(1, launches);
    return count;
  }
}
