// The end of the migration to format 2: what format 1 retained gets its figures, from its spans, and is joined into runs.
import { type CallKind, CallTally, kindOf } from "../model/figures.js";
import { PAUSE_REASONS } from "../model/items.js";
import { uniqueIdOf } from "../model/resumes.js";
import { SpanCursor } from "../otlp/block.js";
import { type Attributes, decodeSpans } from "../otlp/decode.js";
import { type SkimmedSpan, Skimmer } from "../otlp/skim.js";
import type { StateDatabase } from "./database.js";
import { unpack } from "./packing.js";
import type { RetainedRun } from "./retained-runs.js";
import { joinRuns, markResumed } from "./run-links.js";

const PAGE_ROWS = 1000;
const NAME_KEYS = { agent: "gen_ai.agent.name", tool: "gen_ai.tool.name", model: "gen_ai.request.model" };
const KEYS =
  `gen_ai.operation.name error.type touba.cost.micros touba.cost.currency touba.cost.unsettled touba.span.incomplete
  touba.event.time_source pilotage.step.t_ms touba.entry.ref touba.run.status touba.air.digest touba.run.segment_id
  touba.sequence.first touba.sequence.last touba.provider.attempts touba.payload.decision touba.count.tool_execution_status`.split(
    /\s+/,
  );

type Row = RetainedRun & { open_spans: Buffer | null };

/** A segment that may belong with others. */
interface Link {
  row: Pick<Row, "trace_id" | "run_id" | "reason" | "started_at">;
  root: Attributes;
  /** The trace id that its root links to. */
  paused: string | undefined;
}

const hasTime = ({ attributes }: SkimmedSpan): boolean =>
  !attributes["touba.event.time_source"] || "pilotage.step.t_ms" in attributes;

/** Format 1 has a call's span also for a request that was never sent, and for a tool that only waited for its approval. */
function wasCalled(kind: CallKind, { attributes, events }: SkimmedSpan): boolean {
  if (kind === "model") return attributes["touba.provider.attempts"] !== 0;
  const last = kind === "tool" ? events.at(-1) : undefined;
  if (!last || "touba.count.tool_execution_status" in attributes) return true;
  return /_(?:resumed|authorized)$/.test(last.name) || last.attributes["touba.payload.decision"] === "approved";
}

function figuresOf(spans: SkimmedSpan[], root: Attributes): string {
  const tally = new CallTally();
  for (const span of spans) {
    const values = span.attributes as Record<string, string | undefined>;
    const kind = kindOf(values["gen_ai.operation.name"]);
    if (!kind || !wasCalled(kind, span)) continue;
    const [name, micros] = [values[NAME_KEYS[kind]], span.attributes["touba.cost.micros"] as number | undefined];
    const isUnpriced = micros === undefined || "touba.cost.unsettled" in values;
    if (kind === "model")
      tally.addCost(name, values[NAME_KEYS.agent], { micros, currency: values["touba.cost.currency"], isUnpriced });
    if (!values["touba.span.incomplete"])
      tally.addCall(kind, name, hasTime(span) ? span.end_ms - span.start_ms : undefined, "error.type" in values);
  }
  const version = root["touba.air.digest"] as string | undefined;
  return tally.encode(version, Number(root["touba.sequence.first"] ?? 0), spans.some(hasTime));
}

function pauseLinkedIn(block: Buffer): string | undefined {
  const at = block.lastIndexOf("resumes");
  const cursor = new SpanCursor(block);
  while (at >= 0 && cursor.next() && cursor.end <= at);
  const [span] = at < 0 ? [] : decodeSpans(block.subarray(cursor.start, cursor.end));
  return span?.links.find(({ attributes }) => attributes["touba.link.type"] === "resumes")?.trace_id;
}

/** A resume that was read before its pause, or is still open, has no link, and goes by its id and its first index. */
function joinAll(db: StateDatabase, links: Link[]): void {
  const earlier = new Map<string | undefined, string>();
  for (const { row, root, paused } of links.sort((a, b) => a.row.started_at - b.row.started_at)) {
    const place = (index: number): string => `${row.run_id} ${String(root["touba.air.digest"])} ${index}`;
    const [first, id] = [Number(root["touba.sequence.first"] ?? 0), uniqueIdOf(row.run_id ?? undefined)];
    const isResume = first > 0 || "touba.run.segment_id" in root;
    const before = paused ?? (isResume ? (earlier.get(place(first)) ?? earlier.get(id)) : undefined);
    if (before !== undefined) joinRuns(db, before, row.trace_id);
    if (before !== undefined) markResumed(db, before);
    if (id !== undefined) earlier.set(id, row.trace_id);
    if (PAUSE_REASONS.has(row.reason)) earlier.set(place(Number(root["touba.sequence.last"]) + 1), row.trace_id);
  }
  db.run(
    `INSERT OR IGNORE INTO waits SELECT key, trace_id, 1, pauses.ended_at, '', entry, reason
     FROM pauses JOIN runs USING (trace_id) JOIN retained USING (id) WHERE reason IN (?, ?) AND NOT is_resumed`,
    ...PAUSE_REASONS,
  );
}

export function fillOldFigures(db: StateDatabase): void {
  const skimmer = new Skimmer([...KEYS, ...Object.values(NAME_KEYS)], "_approval_");
  const links: Link[] = [];
  let loaded: { id: number; spans: Buffer } | undefined;
  const partOf = ({ chunk: id, start, bytes }: { chunk: number; start: number; bytes: number }): Buffer => {
    if (loaded?.id !== id) loaded = { id, spans: unpack(db.value("SELECT spans FROM chunk_spans WHERE id = ?", id)!) };
    return loaded.spans.subarray(start, start + bytes);
  };
  const page = `SELECT retained.*, trace_id, open_spans FROM runs CROSS JOIN retained USING (id) WHERE runs.id > ? ORDER BY runs.id LIMIT ${PAGE_ROWS}`;
  const parts = "SELECT chunk, byte_offset AS start, bytes FROM parts WHERE run = ?";
  for (let rows, after = 0; (rows = db.all<Row>(page, after)).length; after = rows.at(-1)!.id)
    for (const row of rows) {
      const blocks = db.all<Parameters<typeof partOf>[0]>(parts, row.id).map(partOf);
      const spans = [...blocks, ...(row.open_spans ? [unpack(row.open_spans)] : [])].flatMap((block) =>
        skimmer.spansOf(block),
      );
      const root = spans.find(({ attributes }) => "touba.run.status" in attributes)?.attributes ?? {};
      db.run("UPDATE retained SET figures = ? WHERE id = ?", figuresOf(spans, root), row.id);
      const paused = blocks.map(pauseLinkedIn).find(Boolean);
      const isLoose = paused || root["touba.sequence.first"] || !/^(?:success|failure)$/.test(row.status);
      if (isLoose && row.format === "touba") links.push({ row, root, paused });
    }
  joinAll(db, links);
}
