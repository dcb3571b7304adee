// The rules by which a resume finds its run. Nothing in it names the segment before, so it goes by a key that it shares
// with the pause (see `Segment.resumes`), or by a run id that no other run can have.
import { RANDOM_ID } from "./run-keys.js";

/** A resume may be dated by another machine's clock. One that is older still is another run's, with the same counter. */
export const CLOCK_SKEW_MILLIS = 60_000;

interface Attempt {
  start: number;
  status: string;
}

/** A random run id also joins segments that share no key: a recovery after a crash, or those around a missing one. */
export const uniqueIdOf = (runId: string | undefined): string | undefined =>
  runId !== undefined && RANDOM_ID.test(runId) ? runId : undefined;

export const canFollow = (pausedAt: number, { start, isTimed }: { start: number; isTimed: boolean }): boolean =>
  !isTimed || pausedAt <= start + CLOCK_SKEW_MILLIS;

/** Whether two resumes with one key can be attempts at the same pause. The earlier one must have failed or died. */
export const isRetry = (a: Attempt, b: Attempt): boolean =>
  !/^(?:success|stopped)$/.test((a.start < b.start ? a : b).status);
