// A run is all the segments of one launch: see run-joiner.ts. People count, cost and search runs.
import { type CallKind, type Calls, type SegmentFigures, UNNAMED } from "../model/figures.js";
import { INCOMPLETE, PAUSE_REASONS, type Segment, type SegmentSummary } from "../model/items.js";

/** What a run's figures need of one segment. */
export interface SegmentFacts {
  traceId: string;
  format: string;
  runId: string | undefined;
  entry: string | undefined;
  version: string | undefined;
  status: string;
  reason: string | undefined;
  error: string | undefined;
  start: number;
  end: number;
  firstIndex: number;
  isTimed: boolean;
  calls: Calls[];
  spanCount: number;
  /** Its resume is known to have come, though it may not be at hand. */
  isResumed: boolean;
}

export interface Run<Part extends SegmentFacts = SegmentFacts> {
  /** In order. The first has the run's ids, entry and version. */
  segments: Part[];
  /** The outcome is that of the last segment. */
  status: string;
  reason: string | undefined;
  error: string | undefined;
  /** It has paused, and no resume has come. */
  isWaiting: boolean;
  start: number;
  end: number;
  /** Without the waits. */
  duration: number;
  /** By currency. */
  micros: Record<string, number>;
  isLowerBound: boolean;
}

type Described = Pick<SegmentSummary, "agents" | "tools" | "figures">;

/** An agent or a tool that has only begun, or only waited for its approval, has taken part without a call to count. */
export function figuresIn({
  figures,
  agents,
  tools,
}: Described): Pick<SegmentFacts, "version" | "firstIndex" | "isTimed" | "calls"> {
  const parsed = JSON.parse(figures ?? "[null,0,1]") as SegmentFigures;
  const calls = parsed.slice(3) as Calls[];
  const note = (kind: CallKind, name: string): unknown =>
    calls.some((each) => each[1] === name && each[0] === kind) || calls.push([kind, name, []]);
  for (const name of agents) note("agent", name);
  for (const name of tools) note("tool", name);
  return { version: parsed[0] ?? undefined, firstIndex: parsed[1], isTimed: parsed[2] === 1, calls };
}

/** An open segment that has been silent since before `silentSince` is incomplete, as a daemon would have found it. */
export function segmentFactsOf(
  traceId: string,
  { format, summary, waitsUntil = 0 }: Segment,
  silentSince: number = -Infinity,
): SegmentFacts {
  const { runId, entry, reason, start, end } = summary;
  const isGivenUp = summary.status === "running" && end < silentSince && waitsUntil < Date.now();
  const [status, error] = isGivenUp ? ["incomplete", INCOMPLETE] : [summary.status, summary.error];
  const { version, firstIndex, isTimed, calls } = figuresIn(summary);
  const own = { traceId, format, runId, entry, version, status, reason, error, start, end };
  return Object.assign(own, { firstIndex, isTimed, calls, spanCount: 0, isResumed: false });
}

/** The index goes first, since a resume may be dated by another machine's clock. Old resumes all start at 0. */
export const inRunOrder = (a: SegmentFacts, b: SegmentFacts): number =>
  a.firstIndex - b.firstIndex || a.start - b.start;

export function runOf<Part extends SegmentFacts>(parts: Part[]): Run<Part> {
  const segments = parts.length > 1 ? parts.toSorted(inRunOrder) : parts;
  const { status, reason, error, end, isResumed } = segments.at(-1)!;
  const micros: Record<string, number> = {};
  let [duration, isLowerBound] = [0, false];
  for (const segment of segments) {
    duration += segment.end - segment.start;
    for (const calls of segment.calls) {
      if (calls[0] !== "model") continue;
      if (calls[3]) isLowerBound = true;
      for (const currency in calls[4]) micros[currency] = (micros[currency] ?? 0) + calls[4][currency]!;
    }
  }
  const isPause = PAUSE_REASONS.has(reason);
  return {
    segments,
    status,
    reason: isPause && isResumed ? undefined : reason,
    error,
    isWaiting: isPause && !isResumed,
    start: segments[0]!.start,
    end,
    duration,
    micros,
    isLowerBound,
  };
}

/** The agents, tools or models that took part in any segment. */
export const namesIn = ({ segments }: Run, kind: CallKind): string[] => [
  ...new Set(segments.flatMap(({ calls }) => calls.flatMap(([each, name]) => (each === kind ? [name] : [])))),
];

export const labelOf = ({ segments }: Run, kind: "entry" | "version"): string => segments[0]![kind] ?? UNNAMED;

/** Every word that the filter `status` finds a run by. */
export function statusWordsOf({ status, reason, error, isWaiting }: Run): string[] {
  const words = [status];
  if (reason !== undefined) words.push(reason);
  if (error !== undefined) words.push("error", error);
  if (isWaiting) words.push("waiting");
  return words;
}
