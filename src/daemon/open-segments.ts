import type { Segment } from "../model/items.js";
import type { Publication } from "../model/source.js";

/** The end of a call that has timed out is committed a little later. */
const TIMEOUT_GRACE_MILLIS = 60_000;

export interface OpenSegment {
  traceId: string;
  segmentId: string | undefined;
  /** Where it has got furthest. Undefined for one that is known only from the state, and has not been met in any source yet. */
  source: string | undefined;
  position: number;
  /** When it last grew, and when its last open call would time out, on the monotonic clock. */
  grewAt: number;
  waitsUntil: number;
  /** Its latest reading, if that ended no span and so was not stored. */
  unstored: Segment | undefined;
}

const onOurClock = (time: number): number => performance.now() + time - Date.now();
const sinceThen = (time: number): number => Math.min(onOurClock(time), performance.now());

/** The segments that have spans open, and how long each has been silent. */
export class OpenSegments {
  /** By segment id, or else by trace id. */
  readonly all = new Map<string, OpenSegment>();

  meet(traceId: string, segmentId: string | undefined, lastEventAt: number): OpenSegment {
    const open = {
      traceId,
      segmentId,
      source: undefined,
      position: 0,
      grewAt: sinceThen(lastEventAt),
      waitsUntil: -Infinity,
      unstored: undefined,
    };
    this.all.set(segmentId ?? traceId, open);
    return open;
  }

  /**
   * Silence counts from the last event's time when a segment is met in a source, and from then on by our own clock, which
   * never jumps.
   */
  note({ source, segment, record, hasWoken, blocks }: Publication): void {
    const { traceId, segmentId, openSpans } = record;
    // It may have been followed in a file before it was met in a journal.
    if (segmentId !== undefined) this.all.delete(traceId);
    if (!openSpans || !segment) return void this.all.delete(segmentId ?? traceId);
    const { position, summary, waitsUntil } = segment;
    const open = this.all.get(segmentId ?? traceId) ?? this.meet(traceId, segmentId, summary.end);
    if (position < open.position) return;
    open.unstored = blocks || position < record.closedBefore ? undefined : segment;
    if (position === open.position) return;
    open.grewAt =
      hasWoken || open.source === source ? performance.now() : Math.max(open.grewAt, sinceThen(summary.end));
    open.waitsUntil = waitsUntil === undefined ? -Infinity : open.grewAt + waitsUntil - summary.end;
    Object.assign(open, { source, position });
  }

  /** Those that had been silent for this long at a time of the monotonic clock, with no call still within its timeout. */
  silent(millis: number, at: number): OpenSegment[] {
    const grace = Math.min(millis, TIMEOUT_GRACE_MILLIS);
    const silent: OpenSegment[] = [];
    for (const open of this.all.values())
      if (open.grewAt + millis <= at && open.waitsUntil + grace <= at) silent.push(open);
    return silent;
  }
}
