// Looks up the runs that are retained. Every call is bounded, because the daemon answers on the thread that exports.
import { OperatorError } from "../errors.js";
import { MIB } from "../limits.js";
import type { Level } from "../model/mappings.js";
import { SpanCursor } from "../otlp/block.js";
import { nextSpanNumber, UNTIL_STOP } from "./span-log.js";
import type { Store } from "./store.js";

const MAX_PARTS_PER_PAGE = 1000;
/** A run that was stored among others is spread over chunks, and each is loaded whole. */
const MAX_LOADED_BYTES = 8 * MIB;
/** A search with a filter looks at this many runs at most, then says where to go on. */
const MAX_SCANNED_RUNS = 120_000;

const FILTERS = {
  run_id: "run_id = @run_id",
  entry: "entry = @entry",
  agent: "instr(agents, ' ' || @agent || ' ')",
  tool: "instr(tools, ' ' || @tool || ' ')",
  status: "(status = @status OR reason = @status OR (@status = 'error' AND error IS NOT NULL))",
};

const IS_UNEXPIRED = "expires_at > @now AND expires_at <= @last";
const IS_IN_RANGE = "started_at >= @since AND (started_at, id) < (@top, @beforeId)";
const NEWEST_FIRST = "ORDER BY started_at DESC, id DESC";

export interface RetainedRun {
  id: number;
  trace_id: string;
  level: Level;
  run_id: string | null;
  format: string;
  entry: string | null;
  status: string;
  reason: string | null;
  error: string | null;
  started_at: number;
  ended_at: number;
  span_count: number;
  agents: string;
  tools: string;
  expires_at: number;
  is_resumed: number;
  figures: string | null;
}

/** Which runs have not expired. Those retained for a session are gone once its daemon is. */
export interface Moment {
  now: number;
  isSessionLive: boolean;
}

export interface Search {
  since: number;
  until: number;
  filters: { [Name in keyof typeof FILTERS]?: string | undefined };
  /** The `next` of the page before: a run's start and its id. */
  before: number[] | undefined;
  limit: number;
}

export interface SpanRange {
  /** The `next` of the page before: a chunk and an offset in it, which stay good while a live run grows. */
  from: number[] | undefined;
  maxSpans: number;
  maxBytes: number;
}

/** The names in the column `agents` or `tools`, where each stands between spaces. */
export const namesListed = (list: string): string[] => (list.length > 2 ? list.trim().split(" ") : []);

const boundsOf = ({ now, isSessionLive }: Moment): object => ({
  now,
  last: isSessionLive ? UNTIL_STOP : UNTIL_STOP - 1,
});

export const isUnexpired = (expiresAt: number, { now, isSessionLive }: Moment): boolean =>
  expiresAt > now && (isSessionLive || expiresAt !== UNTIL_STOP);

/** Texts that change when runs are stored, grow or are evicted, and when the quarantine changes. */
export const revisions = ({ db }: Store): { runs: string; quarantine: string } =>
  db.get(
    `SELECT
    concat_ws('-', ?, (SELECT min(id) FROM chunks),
      (SELECT min(id) FROM retained), (SELECT max(id) FROM retained), (SELECT min(expires_at) FROM chunks)) AS runs,
    (SELECT concat_ws('-', count(*), max(id)) FROM quarantine WHERE state <> 'discarded') AS quarantine`,
    nextSpanNumber(db),
  )!;

export const newestRunStart = ({ db }: Store): number | undefined => db.value("SELECT max(started_at) FROM retained");

/** Newest first. */
export function searchRuns(
  { db }: Store,
  moment: Moment,
  { since, until, filters, before, limit }: Search,
): { runs: RetainedRun[]; next: number[] | undefined } {
  const [beforeTime = Infinity, beforeId = Infinity] = before ?? [];
  const range = { since, top: Math.min(beforeTime, until), beforeId: beforeTime <= until ? beforeId : Infinity };
  const conditions = Object.entries(FILTERS).flatMap(([name, sql]) =>
    filters[name as keyof typeof FILTERS] ? [sql] : [],
  );
  const scanEnd = conditions.length
    ? db.value<number>(
        `SELECT started_at FROM retained WHERE ${IS_IN_RANGE} ${NEWEST_FIRST} LIMIT 1 OFFSET ${MAX_SCANNED_RUNS}`,
        range,
      )
    : undefined;
  const where = [IS_IN_RANGE, IS_UNEXPIRED, ...conditions].join(" AND ");
  const runs = db.all<RetainedRun>(
    `SELECT found.*, trace_id, level FROM (SELECT * FROM retained WHERE ${where} ${NEWEST_FIRST} LIMIT @limit + 1) AS found
     JOIN runs USING (id) ${NEWEST_FIRST}`,
    { ...filters, ...range, ...boundsOf(moment), since: scanEnd ?? since, limit },
  );
  if (runs.length <= limit) return { runs, next: scanEnd === undefined ? undefined : [scanEnd, 0] };
  const last = runs[limit - 1]!;
  return { runs: runs.slice(0, limit), next: [last.started_at, last.id] };
}

/** A run with some of its spans, in the order in which they were stored. */
export function readRun(
  store: Store,
  moment: Moment,
  traceId: string,
  range: SpanRange,
): { run: RetainedRun; block: Buffer; next: number[] | undefined } | undefined {
  const sql = `SELECT retained.*, trace_id, level FROM runs JOIN retained USING (id) WHERE trace_id = @traceId AND ${IS_UNEXPIRED}`;
  return store.db.snapshot(() => {
    const run = store.db.get<RetainedRun>(sql, { traceId, ...boundsOf(moment) });
    if (!run) return undefined;
    const { spans, next } = readSpans(store, run.id, range);
    return { run, block: Buffer.concat(spans), next };
  });
}

function readSpans({ db, chunks }: Store, run: number, range: SpanRange): { spans: Buffer[]; next?: number[] } {
  const [fromChunk = -Infinity, fromOffset = 0] = range.from ?? [];
  const sql = `SELECT chunk, byte_offset AS offset, bytes FROM parts WHERE run = @run AND chunk >= @fromChunk
    AND (chunk > @fromChunk OR byte_offset + bytes > @fromOffset) ORDER BY chunk, byte_offset LIMIT ${MAX_PARTS_PER_PAGE + 1}`;
  const parts = db.all<{ chunk: number; offset: number; bytes: number }>(sql, { run, fromChunk, fromOffset });
  const spans: Buffer[] = [];
  let [loadedBytes, room] = [0, range.maxBytes];
  let loaded: Buffer | undefined;
  for (const [nth, { chunk, offset, bytes }] of parts.entries()) {
    if (nth === MAX_PARTS_PER_PAGE || loadedBytes > MAX_LOADED_BYTES) return { spans, next: [chunk, offset] };
    if (chunk !== parts[nth - 1]?.chunk) {
      loaded = chunks.read(chunk);
      loadedBytes += loaded?.length ?? 0;
    }
    if (!loaded || offset + bytes > loaded.length)
      throw new OperatorError("StateDamaged", "a part of this run is missing from the store");
    const part = loaded.subarray(offset, offset + bytes);
    for (const span = new SpanCursor(part); span.next();) {
      if (chunk === fromChunk && offset + span.start < fromOffset) continue;
      room -= span.end - span.start;
      if (spans.length >= range.maxSpans || room < 0) return { spans, next: [chunk, offset + span.start] };
      spans.push(part.subarray(span.start, span.end));
    }
  }
  return { spans };
}
