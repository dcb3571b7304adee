import type { Row } from "../../analysis/outline.js";
import { priceText } from "../../analysis/prices.js";
import type { Placed } from "../../analysis/span-tree.js";
import type { Story, StorySegment } from "../../analysis/story-types.js";
import { counted, formatDuration } from "../../text.js";
import { fitted, type Screen, widthOf } from "./screen.js";
import { waitText } from "./story-text.js";

const MIN_BAR = 8;
const MAX_BAR = 60;
export const TIME_WIDTH = 8;

export const durationText = (timed: boolean, millis: number): string =>
  (timed ? formatDuration(millis) : "-").padStart(TIME_WIDTH);

const costText = ({ price }: Row): string => (price ? priceText(price) : "");

/** A run's segments on one scale, end to end: a wait of hours would leave no room for the work. */
export function waterfall(story: Story, rowsOfSegments: Placed<Row>[][], screen: Screen): string[] {
  const most = (rows: Placed<Row>[], measure: (row: Placed<Row>) => number): number =>
    rows.reduce((max, row) => Math.max(max, measure(row)), -Infinity);
  const all = rowsOfSegments.flat();
  const costWidth = most(all, (row) => (row.price ? costText(row).length + 1 : 0));
  const room = screen.width - TIME_WIDTH - 1 - costWidth;
  const indentOf = (depth: number): string => " ".repeat(Math.min(2 * depth, Math.max(0, Math.floor(room / 3))));
  const longest = most(all, ({ name, depth }) => indentOf(depth).length + widthOf(name));
  const hasBar = room >= 4 * MIN_BAR;
  const nameWidth = Math.max(1, Math.min(longest, hasBar ? Math.floor(0.65 * room) : room));
  const barWidth = hasBar ? Math.min(MAX_BAR, room - nameWidth - 1) : 0;
  let length = 0;
  /** For each segment, the time that would stand at the left edge. */
  const origins = rowsOfSegments.map((rows) => {
    const origin = -most(rows, ({ start }) => -start) - length;
    length = most(rows, ({ end }) => end) - origin;
    return origin;
  });

  const barOf = ({ start, end }: Row, origin: number): string => {
    const at = (time: number): number => Math.round((barWidth * (time - origin)) / (length || 1));
    const bar = " ".repeat(Math.min(barWidth - 1, at(start))) + ("█".repeat(at(end) - at(start)) || "▏");
    return ` ${bar.padEnd(barWidth)}`;
  };
  const linesOf = (row: Placed<Row>, { status }: StorySegment, origin: number): string[] => {
    const isOpen = row.isIncomplete && status === "running";
    const style = isOpen ? "yellow" : row.error === undefined ? undefined : "red";
    const below = `${indentOf(row.depth)}  `;
    return [
      screen.line(
        [fitted(indentOf(row.depth) + row.name, nameWidth), style],
        [hasBar ? barOf(row, origin) : "", style ?? "cyan"],
        ` ${durationText(story.timed, row.end - row.start)}`,
        costText(row).padStart(costWidth),
      ),
      ...(style ? [screen.line([below + (isOpen ? "… still open" : `✗ ${row.error}`), style])] : []),
      ...screen.wrapped(row.notes, `${below}◆ `, "yellow"),
    ];
  };
  const lines = story.segments.flatMap((segment, nth) => {
    const wait = story.segments[nth - 1]?.wait;
    const resume = wait ? [waitText(wait, story.timed), `resumed as trace ${segment.trace_id}`] : [];
    return [
      ...(wait ? ["", ...screen.wrapped(resume, "", "yellow"), ""] : []),
      ...rowsOfSegments[nth]!.flatMap((row) => linesOf(row, segment, origins[nth]!)),
    ];
  });
  const hidden = story.span_count - all.length;
  const more = hidden > 0 ? [`${counted(hidden, "span")} not shown`, "--max-spans shows more"] : [];
  return [...lines, ...screen.wrapped(more, "", "dim")];
}
