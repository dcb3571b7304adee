// A run for a coding agent to read: its story, and a line for each span.
import type { Row } from "../analysis/outline.js";
import { priceText } from "../analysis/prices.js";
import type { Placed } from "../analysis/span-tree.js";
import type { Story } from "../analysis/story-types.js";
import type { WholeRun } from "../query/answers.js";
import type { StoredStories } from "../query/stored-story.js";
import { formatDuration } from "../text.js";

/** Deeper spans give their depth as a number, since spaces would be most of the answer. */
const MAX_INDENT = 12;
/** However deep the spans that it must show are. */
const MAX_EXTRA_LINES = 100;

function lineOf({ name, depth, start, end, error, isIncomplete, price, notes }: Placed<Row>, story: Story): string {
  const isOpen = isIncomplete && story.outcome.status === "running";
  const facts = [
    ...(story.timed ? [formatDuration(end - start)] : []),
    ...(price ? [priceText(price)] : []),
    ...(isOpen ? ["still open"] : error === undefined ? [] : [`ERROR ${error}`]),
    ...notes,
  ];
  const indent = " ".repeat(Math.min(depth, MAX_INDENT)) + (depth > MAX_INDENT ? `(${depth}) ` : "");
  return indent + [name, ...facts].join(", ");
}

/** `maxSpans` is shared among the segments. */
export async function explanationOf(stories: StoredStories, run: WholeRun, maxSpans: number): Promise<object> {
  const story = await stories.story(run);
  const segments: object[] = [];
  let left = maxSpans;
  for (const [nth, segment] of story.segments.entries()) {
    const share = Math.max(Math.ceil(left / (story.segments.length - nth)), story.span_count <= maxSpans ? left : 0);
    const rows = await stories.outline(story, segment.trace_id, share);
    const shown = rows.slice(0, 2 * share + MAX_EXTRA_LINES);
    left -= Math.min(share, shown.length);
    const hidden = Math.max(0, segment.span_count - shown.length);
    segments.push({ ...segment, spans: shown.map((row) => lineOf(row, story)), spans_not_shown: hidden });
  }
  return { ...story, segments };
}
