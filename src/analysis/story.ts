// A run's story, from those of its segments.
import { instantOf } from "../text.js";
import { millisBetween } from "./call-spans.js";
import type { FailureTrail } from "./failure-trail.js";
import { kindOf } from "./failures.js";
import { addPrice, noPrice } from "./prices.js";
import { costliestOf, slowestOf } from "./rankings.js";
import type { SegmentStory } from "./segment-story.js";
import type { Call, Failure, PricedCall, RepeatedFailure, Story, StorySegment, Wait } from "./story-types.js";

const MAX_RECOVERED = 10;

function waitBetween({ summary, timed, pausedAt }: SegmentStory, next: SegmentStory | undefined): Wait {
  const decided = summary.reason === "user_input_pending" ? undefined : next?.decided;
  return {
    reason: summary.reason ?? null,
    for: decided?.ref ?? pausedAt?.ref ?? null,
    since: instantOf(summary.end),
    // A resume may be dated by another machine's clock, or not at all.
    duration_ms: next ? (timed ? Math.max(0, millisBetween(summary.end, next.summary.start)) : 0) : null,
    decision: decided?.decision ?? null,
  };
}

/** A call that was restored from a checkpoint has its source line in the segment that made it. */
function failureOf({ failure, restoredRefs }: FailureTrail, earlier: SegmentStory[]): Failure {
  for (const ref of restoredRefs) {
    const source = earlier.findLast(({ pausedSites }) => pausedSites.has(ref))?.pausedSites.get(ref);
    if (source) return { ...failure, source };
  }
  return failure;
}

/** A resume that failed can be tried again, and the run has then gone on from that failure too. */
const outlived = (segment: SegmentStory, all: SegmentStory[]): { trail: FailureTrail; count: number }[] =>
  segment.cause && segment !== all.at(-1) ? [{ trail: segment.cause, count: 1 }] : [];

function recoveredIn(segments: SegmentStory[]): RepeatedFailure[] {
  const kinds = new Map<string, RepeatedFailure>();
  for (const [nth, segment] of segments.entries())
    for (const { trail, count } of [...segment.failures.recovered.values(), ...outlived(segment, segments)]) {
      const failure = failureOf(trail, segments.slice(0, nth));
      const known = kinds.get(kindOf(failure));
      if (known) known.count += count;
      else kinds.set(kindOf(failure), { ...failure, count });
    }
  return [...kinds.values()].sort((a, b) => b.count - a.count).slice(0, MAX_RECOVERED);
}

const sumOf = <Item>(items: Item[], amount: (item: Item) => number): number =>
  Math.round(items.reduce((sum, item) => sum + amount(item), 0) * 1000) / 1000;

/** `segments` are ended, and oldest first. */
export function storyOf(segments: SegmentStory[], isWaiting: boolean): Story {
  const [first, last] = [segments[0]!, segments.at(-1)!];
  const { status, reason, error, end } = last.summary;
  const price = noPrice();
  let slowest: Call[] = [];
  let costliest: PricedCall[] = [];
  const parts = segments.map((segment, nth): StorySegment => {
    const { traceId, summary, spans } = segment;
    addPrice(price, segment.price);
    for (const call of segment.slowest) slowest = slowestOf(slowest, call.duration_ms, () => call);
    for (const call of segment.costliest) costliest = costliestOf(costliest, call, () => call);
    return {
      trace_id: traceId,
      status: summary.status,
      reason: summary.reason ?? null,
      started_at: instantOf(summary.start),
      duration_ms: millisBetween(summary.start, summary.end),
      span_count: spans,
      ...segment.price,
      wait: segment !== last || isWaiting ? waitBetween(segment, segments[nth + 1]) : null,
    };
  });
  const timed = segments.every((segment) => segment.timed);
  // The cause comes first, for whoever reads the JSON from the top.
  return {
    trace_id: first.traceId,
    run_id: first.summary.runId ?? null,
    outcome: { ok: error === undefined, status, error: error ?? null },
    reason: reason ?? null,
    cause: last.cause ? failureOf(last.cause, segments.slice(0, -1)) : null,
    recovered: recoveredIn(segments),
    recovered_count: sumOf(segments, (each) => each.failures.recoveredCount + outlived(each, segments).length),
    open_calls: last.openCalls,
    open_call_count: last.openCallCount,
    slowest: timed ? slowest : [],
    costliest,
    format: first.format,
    entry: first.summary.entry ?? null,
    version: first.version ?? null,
    timed,
    started_at: instantOf(first.summary.start),
    last_event_at: instantOf(end),
    duration_ms: sumOf(parts, ({ duration_ms: millis }) => millis),
    waited_ms: sumOf(parts, ({ wait }) => wait?.duration_ms ?? 0),
    ...price,
    span_count: sumOf(parts, ({ span_count: spans }) => spans),
    lacks_beginning: first.isResume,
    segments: parts,
  };
}
