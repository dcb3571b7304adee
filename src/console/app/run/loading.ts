// Reads a run: its story, and then the spans of each segment. A later read fetches only what has been added.
import type { Story, StorySegment } from "../../../analysis/story-types.js";
import type { Mapping, Mappings } from "../../../model/mappings.js";
import type { Span } from "../../../otlp/decode.js";
import type { FetchedRun } from "../../../query/run-queries.js";
import type { Get } from "../api.js";

/** So many spans are read unasked, give or take a page, and as many again at each request. */
export const SPANS_AT_ONCE = 100_000;
const SHOW_EVERY_MILLIS = 1000;

/** What has been read of one segment. */
export interface SegmentSpans {
  spans: Span[];
  /** The cursor of the page to read next, and how many spans precede it. The last page is read again, as it may grow. */
  resume: { cursor: string | undefined; count: number };
  /** The segment as the story had it when its last page was read. */
  wholeAs: StorySegment | undefined;
  /** Only at level `full`, where it tells governance events from routine ones. */
  mapping: Mapping | undefined;
}

export interface LoadedRun {
  story: Story;
  /** By trace id. */
  segments: Map<string, SegmentSpans>;
  isLoading: boolean;
}

const NOTHING: SegmentSpans = {
  spans: [],
  resume: { cursor: undefined, count: 0 },
  wholeAs: undefined,
  mapping: undefined,
};

export const spanCount = ({ segments }: LoadedRun): number =>
  [...segments.values()].reduce((sum, { spans }) => sum + spans.length, 0);

/** Whether some segment has a page that was never read. */
export const isPartial = ({ story, segments }: LoadedRun): boolean =>
  story.segments.some(({ trace_id: traceId }) => !segments.get(traceId)?.wholeAs);

/** A running segment's count includes its open calls, so it does not show that one has ended. */
const isCurrent = ({ wholeAs }: SegmentSpans, segment: StorySegment): boolean =>
  wholeAs === segment ||
  (segment.status !== "running" && wholeAs?.status === segment.status && wholeAs.span_count === segment.span_count);

const isWhole = ({ story, segments, isLoading }: LoadedRun): boolean =>
  !isLoading && story.segments.every((segment) => isCurrent(segments.get(segment.trace_id) ?? NOTHING, segment));

async function withNextPage(get: Get, segment: StorySegment, loaded: SegmentSpans): Promise<SegmentSpans> {
  const { resume } = loaded;
  const { trace, format } = await get<FetchedRun>(`runs/${segment.trace_id}`, { cursor: resume.cursor });
  const spans = loaded.spans.slice(0, resume.count).concat(trace.spans);
  const lacksMapping = trace.level === "full" && !loaded.mapping;
  return {
    spans,
    resume: trace.next_cursor ? { cursor: trace.next_cursor, count: spans.length } : resume,
    wholeAs: trace.next_cursor ? undefined : segment,
    mapping: lacksMapping ? (await get<{ mappings: Mappings }>("mappings")).mappings[format] : loaded.mapping,
  };
}

interface Request {
  id: string;
  maxSpans: number;
  previous: LoadedRun | undefined;
  show(part: LoadedRun): void;
}

/** If a page fails, the ones before it have been shown. */
export async function loadRun(get: Get, { id, maxSpans, previous, show }: Request): Promise<LoadedRun> {
  const story = await get<Story>(`runs/${id}/story`);
  if (previous && isWhole(previous) && JSON.stringify(story) === JSON.stringify(previous.story)) return previous;
  const segments = new Map(previous?.segments);
  const soFar = (isLoading: boolean): LoadedRun => ({ story, segments: new Map(segments), isLoading });
  let shownAt = Date.now();
  try {
    for (const segment of story.segments) {
      let loaded = segments.get(segment.trace_id) ?? NOTHING;
      while (!isCurrent(loaded, segment) && spanCount(soFar(true)) < maxSpans) {
        segments.set(segment.trace_id, (loaded = await withNextPage(get, segment, loaded)));
        if (Date.now() - shownAt < SHOW_EVERY_MILLIS) continue;
        show(soFar(true));
        shownAt = Date.now();
      }
      if (!isCurrent(loaded, segment)) segments.set(segment.trace_id, { ...loaded, wholeAs: undefined });
    }
  } catch (error) {
    show(soFar(false));
    throw error;
  }
  return soFar(false);
}
