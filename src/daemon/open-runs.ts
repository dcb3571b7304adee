import type { Segment } from "../model/items.js";
import type { JournalSegment } from "../formats/touba/journal/journal-segment.js";

export interface OpenRun {
  traceId: string;
  segmentId: string | undefined;
  /** Where it has got furthest. Undefined for one that is known only from the state, and has not been seen in any source yet. */
  source: string | undefined;
  position: number;
  /** When it last grew, on the monotonic clock. */
  grewAt: number;
}

export const openKeyOf = ({ segmentId, traceId }: { segmentId?: string | null | undefined; traceId: string }): string =>
  segmentId ?? traceId;

const onOurClock = (time: number): number => performance.now() - Math.max(0, Date.now() - time);

/** The runs that have spans open: how long each has been silent, and the readers that follow them. */
export class OpenRuns {
  readonly runs = new Map<string, OpenRun>();
  /** By segment id. A reader is kept only while all that it has given out is in the store. */
  readonly readers = new Map<string, JournalSegment>();

  meet(traceId: string, segmentId: string | undefined, lastEventAt: number): OpenRun {
    const run = { traceId, segmentId, source: undefined, position: 0, grewAt: onOurClock(lastEventAt) };
    this.runs.set(openKeyOf(run), run);
    return run;
  }

  /**
   * Silence counts from the last event's time when a run is met in a source, and from then on by our own clock, which
   * never jumps. `woke` says that it had been given up on, and has just grown.
   */
  heard(source: string, traceId: string, { segmentId, position, summary }: Segment, woke: boolean): void {
    const run = this.runs.get(segmentId ?? traceId) ?? this.meet(traceId, segmentId, summary.end);
    if (position <= run.position) return;
    run.grewAt = woke || run.source === source ? performance.now() : Math.max(run.grewAt, onOurClock(summary.end));
    run.source = source;
    run.position = position;
  }

  end(key: string): void {
    this.runs.delete(key);
    this.readers.delete(key);
  }

  /** Whether a run has spans open that no reader holds, as after a reload or a failed commit. */
  lacksReader(segmentId: string, eventCount: number): boolean {
    return this.runs.has(segmentId) && (this.readers.get(segmentId)?.position ?? 0) < eventCount;
  }

  /** The runs that have not grown after this time of the monotonic clock. */
  silentSince(time: number): OpenRun[] {
    return [...this.runs.values()].filter(({ grewAt }) => grewAt <= time);
  }
}
