import { priceText } from "../../analysis/prices.js";
import type { Failure } from "../../analysis/story-types.js";
import { instantOf } from "../../text.js";
import type { InputRun } from "../input-runs.js";
import { SHORT_ID_LENGTH } from "../named-runs.js";
import { type Cell, fitted, type Screen } from "./screen.js";
import { instantText, styleOf } from "./story-text.js";
import { durationText, TIME_WIDTH } from "./waterfall.js";

/** On a narrower screen the run id gives way to the cause. The trace id names the run too. */
const WIDTH_FOR_RUN_ID = 160;

type Column = [title: string, width: number, cell: (run: InputRun, cause: Failure | null) => Cell];

function whyOf({ status, reason = "", error, segments }: InputRun, cause: Failure | null): string {
  if (cause) return `${cause.code} in ${cause.name}`;
  if (error !== undefined || status === "stopped") return error ?? reason;
  return segments.length > 1 ? `${segments.length} segments` : "";
}

/** In the order in which they are given up on a narrow screen, last first. */
const COLUMNS: Column[] = [
  ["TRACE", SHORT_ID_LENGTH, ({ segments }) => segments[0]!.traceId.slice(0, SHORT_ID_LENGTH)],
  [
    "STATUS",
    10,
    ({ status, error, isWaiting }) => [isWaiting ? "waiting" : status, styleOf({ ok: error === undefined, status })],
  ],
  ["ENTRY", 16, ({ segments }) => segments[0]!.entry ?? "-"],
  ["TIME", TIME_WIDTH, ({ segments, duration }) => durationText(segments[0]!.isTimed, duration)],
  ["STARTED (UTC)", 19, ({ segments, start }) => (segments[0]!.isTimed ? instantText(instantOf(start)) : "-")],
  [
    "COST",
    14,
    ({ micros, isLowerBound }) =>
      priceText({ cost_micros: micros, cost_is_lower_bound: isLowerBound }).replace("unknown", "?"),
  ],
  ["RUN", 40, ({ segments }) => segments[0]!.runId ?? "-"],
  ["REASON", 8, whyOf],
];

/** A run's line in the list, or without one the titles. */
export function listLine(run: InputRun | undefined, cause: Failure | null, screen: Screen): string {
  let left = screen.width + 1;
  const offered = COLUMNS.filter(([title]) => title !== "RUN" || screen.width >= WIDTH_FOR_RUN_ID);
  const columns = offered.filter(([, width], index) => (left -= width + 1) >= 0 || !index);
  return screen.line(
    ...columns.map(([title, width, cellOf], index): Cell => {
      const cell: Cell = run ? cellOf(run, cause) : [title === "TIME" ? title.padStart(width) : title, "dim"];
      const [text, style] = typeof cell === "string" ? [cell] : cell;
      return [index === columns.length - 1 ? text : `${fitted(text, width)} `, style];
    }),
  );
}
