// The governance record as text. A format needs no look at the rows ahead, so a record of any length streams.
import type { GovernanceEvent, SegmentEvents } from "../../analysis/record.js";
import type { AttributeValue } from "../../otlp/fields.js";
import { printable } from "../../text.js";

const COLUMNS = [
  "time",
  "run_id",
  "sequence_index",
  "kind",
  "entry",
  "air_digest",
  "trace_id",
  "span_id",
  "target",
] as const;

type Cell = AttributeValue | null;
type Head = Record<(typeof COLUMNS)[number], Cell>;

interface RowFormat {
  header: string[];
  line(event: GovernanceEvent, segment: SegmentEvents): string;
}

function headOf(event: GovernanceEvent, { summary, airDigest }: SegmentEvents): Head {
  return {
    // Spans need times, so a trace without any is given some. A record must not show those as facts.
    time: summary.timed ? new Date(event.millis).toISOString() : null,
    run_id: summary.runId ?? null,
    sequence_index: event.index ?? null,
    kind: event.kind,
    entry: summary.entry ?? null,
    air_digest: airDigest ?? null,
    trace_id: event.traceId,
    span_id: event.spanId,
    target: event.target ?? null,
  };
}

/** A spreadsheet runs text that begins like a formula, unless an apostrophe comes first. No list item has a space. */
function csvCell(cell: Cell | undefined): string {
  if (cell === undefined || cell === null) return "";
  if (typeof cell === "number") return String(cell);
  const text = [cell]
    .flat()
    .join(" ")
    .replace(/^[=+\-@]/, "'$&");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const TABLE_WIDTHS = [24, 40, 5, 34, 0];

function tableLine(cells: Cell[]): string {
  const padded = cells.map((cell, column) => String(cell ?? "-").padEnd(TABLE_WIDTHS[column]!));
  return printable(padded.join("  ").trimEnd());
}

/** Each takes the keys of all the fields that its rows can have. */
export const ROW_FORMATS = {
  table: (): RowFormat => ({
    header: [tableLine(["TIME", "RUN", "INDEX", "KIND", "DETAILS"])],
    line(event, segment) {
      const { time, run_id: run, sequence_index: index, kind, target } = headOf(event, segment);
      const fields = Object.entries(event.fields).map(([key, value]) => `${key.replace(/^\w+\.\w+\./, "")}=${value}`);
      return tableLine([time, run ?? event.traceId, index, kind, [target ?? [], fields].flat().join(" ")]);
    },
  }),
  jsonl: (): RowFormat => ({
    header: [],
    line: (event, segment) => JSON.stringify({ ...headOf(event, segment), ...event.fields }),
  }),
  csv: (keys: string[]): RowFormat => ({
    header: [[...COLUMNS, ...keys].join(",")],
    line(event, segment) {
      const head = headOf(event, segment);
      return [...COLUMNS.map((name) => head[name]), ...keys.map((key) => event.fields[key])].map(csvCell).join(",");
    },
  }),
};
