import { inTreeOrder } from "../../analysis/span-tree.js";
import { INCOMPLETE, type SegmentSummary } from "../../model/items.js";
import { counted, formatDuration } from "../../text.js";
import { totalOf } from "./cost-text.js";
import type { Row, RunOutline } from "./run-outline.js";
import { type Cell, fitted, type Screen, type Style, widthOf } from "./screen.js";

/** Enough of a trace id to choose a run by. */
export const SHORT_ID_LENGTH = 8;
const MIN_BAR = 8;
const MAX_BAR = 60;
const TIME_WIDTH = 8;
const RUN_ID_WIDTH = 40;

export const hasFailed = ({ status, error }: SegmentSummary): boolean => status !== "running" && error !== undefined;

const styleOf = (summary: SegmentSummary): Style =>
  hasFailed(summary) ? "red" : /^(?:running|stopped)$/.test(summary.status) ? "yellow" : "green";
const instantOf = (millis: number): string => new Date(millis).toISOString().slice(0, 19).replace("T", " ");
const durationOf = ({ timed }: SegmentSummary, millis: number): string => (timed ? formatDuration(millis) : "-");

function headingOf({ traceId, summary, spans, costs }: RunOutline, screen: Screen): string[] {
  const { runId, status, reason, start, end, timed } = summary;
  const cost = totalOf(costs);
  const facts = [
    ...(timed ? [`${instantOf(start)} UTC`, formatDuration(end - start)] : ["no timestamps: the order alone is real"]),
    counted(spans, "span"),
    ...(cost ? [`cost ${cost}`] : []),
    `trace ${traceId}`,
  ];
  return [
    screen.line([status + (reason ? ` (${reason})` : ""), styleOf(summary)], "  ", [runId ?? "", "bold"]),
    ...screen.wrapped(facts, "", "dim"),
  ];
}

export function waterfall(outline: RunOutline, screen: Screen): string[] {
  const { rows, summary } = outline;
  const most = (measure: (row: Row) => number): number =>
    rows.reduce((max, row) => Math.max(max, measure(row)), -Infinity);
  const [start, end] = [-most((row) => -row.start), most((row) => row.end)];
  const costWidth = most(({ cost }) => (cost ? cost.length + 1 : 0));
  const room = screen.width - TIME_WIDTH - 1 - costWidth;
  const indentOf = (depth: number): string => " ".repeat(Math.min(2 * depth, Math.max(0, Math.floor(room / 3))));
  const ordered = inTreeOrder(rows);
  const longest = ordered.reduce((max, { name, depth }) => Math.max(max, indentOf(depth).length + widthOf(name)), 0);
  const hasBar = room >= 4 * MIN_BAR;
  const nameWidth = Math.max(1, Math.min(longest, hasBar ? Math.floor(0.65 * room) : room));
  const barWidth = hasBar ? Math.min(MAX_BAR, room - nameWidth - 1) : 0;
  const barOf = (row: Row): string => {
    const at = (time: number): number => (barWidth * (time - start)) / (end - start || 1);
    const from = Math.min(barWidth - 1, Math.round(at(row.start)));
    const length = Math.round(at(row.end)) - Math.round(at(row.start));
    return ` ${(" ".repeat(from) + (length ? "█".repeat(length) : "▏")).padEnd(barWidth)}`;
  };
  const lines = ordered.flatMap((row) => {
    const isOpen = row.error === INCOMPLETE && summary.status === "running";
    const style = isOpen ? "yellow" : row.error === null ? undefined : "red";
    const below = `${indentOf(row.depth)}  `;
    return [
      screen.line(
        [fitted(indentOf(row.depth) + row.name, nameWidth), style],
        [hasBar ? barOf(row) : "", style ?? "cyan"],
        ` ${durationOf(summary, row.end - row.start).padStart(TIME_WIDTH)}`,
        row.cost && row.cost.padStart(costWidth),
      ),
      ...(style ? [screen.line([below + (isOpen ? "… still open" : `✗ ${row.error}`), style])] : []),
      ...screen.wrapped(row.notes, `${below}◆ `, "yellow"),
    ];
  });
  const hidden = outline.spans - rows.length;
  const more = hidden
    ? screen.wrapped([`${counted(hidden, "span")} not shown`, "--max-spans shows more"], "", "dim")
    : [];
  return [...headingOf(outline, screen), "", ...lines, ...more];
}

type Column = [title: string, width: number, cell: (outline: RunOutline) => Cell];

/** In the order in which they are given up on a narrow screen, last first. */
const COLUMNS: Column[] = [
  ["TRACE", SHORT_ID_LENGTH, ({ traceId }) => traceId.slice(0, SHORT_ID_LENGTH)],
  ["STATUS", 9, ({ summary }) => [summary.status, styleOf(summary)]],
  ["ENTRY", 16, ({ summary }) => summary.entry ?? "-"],
  ["TIME", TIME_WIDTH, ({ summary }) => durationOf(summary, summary.end - summary.start).padStart(TIME_WIDTH)],
  ["STARTED (UTC)", 19, ({ summary }) => (summary.timed ? instantOf(summary.start) : "-")],
  ["COST", 14, ({ costs }) => totalOf(costs).replace("unknown", "?")],
  ["RUN", RUN_ID_WIDTH, ({ summary }) => summary.runId ?? "-"],
  ["REASON", 8, ({ summary }) => (styleOf(summary) === "green" ? "" : (summary.error ?? summary.reason ?? ""))],
];

/** A run's line in the list, or without one the titles. The widths are fixed, so that lines can be printed as they come. */
export function listLine(outline: RunOutline | undefined, screen: Screen): string {
  let left = screen.width + 1;
  const columns = COLUMNS.filter(([, width], index) => (left -= width + 1) >= 0 || !index);
  return screen.line(
    ...columns.map(([title, width, cellOf], index): Cell => {
      const cell: Cell = outline ? cellOf(outline) : [title === "TIME" ? title.padStart(width) : title, "dim"];
      const [text, style] = typeof cell === "string" ? [cell] : cell;
      return [index === columns.length - 1 ? text : `${fitted(text, width)} `, style];
    }),
  );
}
