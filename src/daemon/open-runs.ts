import type { Run } from "../formats/format.js";
import type { JournalSegment } from "../formats/touba/journal-pages.js";

export interface OpenRun {
  traceId: string;
  segmentId: string | undefined;
  /** Undefined for one that is known only from the state, and has not been seen in any source yet. */
  source: string | undefined;
  position: number;
  /** When it last grew, on the monotonic clock. */
  grewAt: number;
}

export const openKeyOf = ({ segmentId, traceId }: { segmentId?: string | null | undefined; traceId: string }): string =>
  segmentId ?? traceId;

/** The runs that have spans open: how long each has been silent, and the readers that follow them. */
export class OpenRuns {
  readonly runs = new Map<string, OpenRun>();
  /** By segment id. A reader is kept only while all that it has given out is in the store. */
  readonly readers = new Map<string, JournalSegment>();

  /** Silence first counts from the last event's time, and from then on by our own clock, which never jumps. */
  meet(traceId: string, segmentId: string | undefined, lastEventAt: number): OpenRun {
    const run = {
      traceId,
      segmentId,
      source: undefined,
      position: 0,
      grewAt: performance.now() - Math.max(0, Date.now() - lastEventAt),
    };
    this.runs.set(openKeyOf(run), run);
    return run;
  }

  /** `woke` says that it had been given up on, and has just grown. */
  heard(source: string, traceId: string, { segmentId, position, summary }: Run, woke: boolean): void {
    let run = this.runs.get(segmentId ?? traceId);
    const grew = run?.source === undefined ? woke : position > run.position;
    if (run?.source === undefined) run = this.meet(traceId, segmentId, summary.end);
    if (grew) run.grewAt = performance.now();
    run.source = source;
    run.position = Math.max(run.position, position);
  }

  end(key: string): void {
    this.runs.delete(key);
    this.readers.delete(key);
  }

  silentFor(millis: number): OpenRun[] {
    const now = performance.now();
    return [...this.runs.values()].filter(({ grewAt }) => now - grewAt >= millis);
  }
}
