// Where a segment goes: in a trace of its own, or in its caller's. That is settled before its first span is sent and kept
// in its record, so that every later span, and the link from its resume, agrees with what was sent.
import type { NamedCaller, Segment, SpanReference } from "../model/items.js";
import type { Pause, Placement, SegmentRecord } from "../model/ledger.js";
import { rootSpanId } from "../otlp/block.js";
import { FLAGS } from "../otlp/fields.js";
import { idSeedOf, traceFlagsUnder } from "../otlp/trace-context.js";

/** What whoever hands a run in knows of its place in another trace. */
export type Caller = Pick<Placement, "parent" | "link">;

export const isSameSpan = (a: SpanReference | undefined, b: SpanReference | undefined): boolean =>
  a !== undefined && a.traceId === b?.traceId && a.spanId === b.spanId;

/** A caller that was not sampled is in no backend, and a resume comes long after its caller has ended. */
const canBeParent = ({ span, isResume }: NamedCaller): boolean =>
  !isResume && ((span.traceFlags ?? 0) & FLAGS.sampled) !== 0;

/** Whether a link can still be added. A root is sent with its outcome, or when its segment is given up on. */
export const isRootUnsent = ({ hasOutcome, openedBefore }: SegmentRecord): boolean => !hasOutcome && !openedBefore;

/** Undefined for a trace of its own without a link. A parent that is given beats the one that the run names. */
export function placementOf(record: SegmentRecord, { caller }: Segment, given: Caller): Placement | undefined {
  if (!caller && !given.parent && !given.link) return record.placement;
  let { parent, named, link } = record.placement ?? {};
  // A record that was cut down when its segment finished has no position, and so is placed again as it was then.
  const isUnplaced = caller && record.closedBefore <= caller.knownAt && !record.openedBefore;
  if (isUnplaced) [parent, named] = canBeParent(caller) ? [caller.span, undefined] : [undefined, caller.span];
  // One that was begun in a trace of its own, by a version that knew no callers, stays there.
  else if (!parent && isRootUnsent(record)) named ??= caller?.span;
  if (given.parent) [parent, named] = [given.parent, isSameSpan(caller?.span, given.parent) ? undefined : caller?.span];
  if (isRootUnsent(record)) link ??= given.link;
  return parent || named || link ? { parent, named, link } : undefined;
}

/** The ids and flags that a segment's root is exported with. */
export const rootOf = ({
  traceId,
  placement: { parent } = {},
}: Pick<Pause, "traceId" | "placement">): SpanReference => ({
  traceId: parent?.traceId ?? traceId,
  spanId: rootSpanId(idSeedOf(traceId, parent)),
  traceFlags: traceFlagsUnder(parent),
  traceState: parent?.traceState,
});

/** A trigger's event id is only in a run's first segment, so a resume takes its caller from the segment before. */
export function resumedFrom({ placement: before }: Pause, own: Placement | undefined): Placement | undefined {
  const named = before?.named ?? before?.parent;
  return !named || own?.named || isSameSpan(named, own?.parent) ? own : { ...own, named };
}

/** The callers that a root links to, each once. */
export const linksOf = ({ named, link }: Placement): SpanReference[] =>
  [isSameSpan(named, link) ? undefined : named, link].filter((span) => span !== undefined);
