import { KIB, MIB } from "../limits.js";
import type { Level, Mappings } from "../model/mappings.js";
import { SpanCursor } from "../otlp/block.js";
import type { QuarantineEntry } from "../store/quarantine.js";
import { UNTIL_STOP } from "../store/span-log.js";
import type { Store } from "../store/store.js";
import { RequestError, runNotFound } from "./errors.js";
import { allowOnly, type Arguments, cursorOf, levelOf, limitOf, rangeOf, textOf } from "./queries.js";
import { type Page, runView, type RunView, traceView, type TraceView } from "./run-view.js";
import { MAX_AWAITED } from "./summarised.js";

const PAGE_SPANS = 1000;
const PAGE_BYTES = 512 * KIB;
const MAX_PARTS_PER_PAGE = 1000;
/** A run that was stored among others is spread over chunks, and each is loaded whole. */
const MAX_LOADED_BYTES = 8 * MIB;
const FIRST_PLACE = [-Infinity, 0];
/** A search looks at this many runs at most, then hands back a cursor: it shares a thread with export. */
const MAX_SCANNED_RUNS = 120_000;

const FILTERS: Record<string, string> = {
  run_id: "run_id = @run_id",
  entry: "entry = @entry",
  agent: "instr(agents, ' ' || @agent || ' ')",
  tool: "instr(tools, ' ' || @tool || ' ')",
  status: "(status = @status OR reason = @status OR (@status = 'error' AND error IS NOT NULL))",
};

interface Row {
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
}

export type FetchedRun = RunView & { trace: TraceView };

export interface SearchPage {
  /** Newest first. */
  runs: (RunView & { span_count: number })[];
  range: { since: string; until: string; since_ms: number; until_ms: number };
  limit: number;
  next_cursor: string | null;
}

export interface QuarantinePage {
  entries: QuarantineEntry[];
  total: number;
  next_cursor: string | null;
}

interface ReaderContext {
  mappings(): Mappings;
  now(): number;
  /** Runs that are retained for a session are gone once its daemon is. */
  isSessionLive(): boolean;
}

function viewOf(row: Row): RunView {
  const names = (list: string): string[] => list.split(" ").filter(Boolean);
  return runView(row.trace_id, row.format, {
    runId: row.run_id ?? undefined,
    entry: row.entry ?? undefined,
    status: row.status,
    reason: row.reason ?? undefined,
    error: row.error ?? undefined,
    start: row.started_at,
    end: row.ended_at,
    agents: names(row.agents),
    tools: names(row.tools),
  });
}

/** The one reader of stored runs, behind the HTTP API, the console and MCP. Every call is bounded. */
export class RunReader {
  readonly #store: Store;
  readonly #context: ReaderContext;

  constructor(store: Store, context: ReaderContext) {
    this.#store = store;
    this.#context = context;
  }

  search(given: Arguments): SearchPage {
    allowOnly(given, ["since", "until", "since_ms", "until_ms", "limit", "cursor", ...Object.keys(FILTERS)]);
    const { db } = this.#store;
    const { since, until } = rangeOf(given, Date.now());
    const limit = limitOf(given);
    const [beforeTime = Infinity, beforeId = Infinity] = cursorOf(given, 2) ?? [];
    const filters = Object.keys(FILTERS).filter((name) => textOf(given, name) !== undefined);
    const bounds = { since, top: Math.min(beforeTime, until), beforeId: beforeTime <= until ? beforeId : Infinity };
    const inRange = "started_at >= @since AND (started_at, id) < (@top, @beforeId)";
    const newestFirst = "ORDER BY started_at DESC, id DESC";
    type Key = Pick<Row, "started_at" | "id">;
    const edge = filters.length
      ? db.get<Key>(
          `SELECT started_at, id FROM retained WHERE ${inRange} ${newestFirst} LIMIT 1 OFFSET ${MAX_SCANNED_RUNS}`,
          bounds,
        )
      : undefined;
    const conditions = [
      inRange,
      "expires_at > @now AND expires_at <= @last",
      ...filters.map((name) => FILTERS[name]),
    ].join(" AND ");
    const rows = db.all<Row>(
      `SELECT found.*, trace_id, level FROM (SELECT * FROM retained WHERE ${conditions} ${newestFirst} LIMIT @limit + 1) AS found
       JOIN runs USING (id) ${newestFirst}`,
      {
        ...bounds,
        since: edge?.started_at ?? since,
        ...this.#lifetime(),
        limit,
        ...Object.fromEntries(filters.map((name) => [name, textOf(given, name)])),
      },
    );
    const next = rows.length > limit ? rows[limit - 1] : edge && { started_at: edge.started_at, id: 0 };
    return {
      runs: rows.slice(0, limit).map((row) => ({ ...viewOf(row), span_count: row.span_count })),
      range: {
        since: new Date(since).toISOString(),
        until: new Date(until).toISOString(),
        since_ms: since,
        until_ms: until,
      },
      limit,
      next_cursor: next ? `${next.started_at}_${next.id}` : null,
    };
  }

  /** At the lower of the level asked for and the level recorded. */
  fetch(traceId: string, given: Arguments): FetchedRun {
    allowOnly(given, ["trace_level", "cursor", "limit"]);
    const [asked, limit] = [levelOf(given), limitOf(given, PAGE_SPANS, PAGE_SPANS)];
    const cursor = cursorOf(given, 2, 2 + MAX_AWAITED) ?? FIRST_PLACE;
    const found = this.#read(traceId.toLowerCase(), cursor, limit, PAGE_BYTES);
    if (!found) throw runNotFound();
    const { view, page } = found;
    return { ...view, trace: traceView(page, asked, this.#context.mappings()[view.format]!, cursor.slice(2)) };
  }

  /** A retained run, with as many of its first spans as fit. */
  beginning(traceId: string, maxBytes: number): { view: RunView; page: Page } | undefined {
    return this.#read(traceId, FIRST_PLACE, Infinity, maxBytes);
  }

  quarantine(given: Arguments): QuarantinePage {
    allowOnly(given, ["limit", "cursor"]);
    const { quarantine } = this.#store;
    const limit = limitOf(given);
    const entries = quarantine.list(limit + 1, cursorOf(given, 1)?.[0]);
    return {
      entries: entries.slice(0, limit),
      total: quarantine.count(),
      next_cursor: entries.length > limit ? String(entries[limit - 1]!.id) : null,
    };
  }

  #lifetime(): { now: number; last: number } {
    return { now: this.#context.now(), last: this.#context.isSessionLive() ? UNTIL_STOP : UNTIL_STOP - 1 };
  }

  #read(
    traceId: string,
    from: number[],
    maxSpans: number,
    maxBytes: number,
  ): { view: RunView; page: Page } | undefined {
    const { db } = this.#store;
    const sql = `SELECT retained.*, trace_id, level FROM runs JOIN retained USING (id)
      WHERE trace_id = @traceId AND expires_at > @now AND expires_at <= @last`;
    return db.snapshot(() => {
      const row = db.get<Row>(sql, { traceId, ...this.#lifetime() });
      if (!row) return undefined;
      const taken: Buffer[] = [];
      const next = this.#take(
        row.id,
        from,
        (span) => taken.length < maxSpans && (maxBytes -= span.length) >= 0 && taken.push(span) > 0,
      );
      return { view: viewOf(row), page: { block: Buffer.concat(taken), level: row.level, next } };
    });
  }

  /**
   * Offers a run's spans until one is turned down, and returns where to go on. That is a place in the store, so it
   * stays good while a live run grows.
   */
  #take(run: number, [fromChunk, fromOffset]: number[], accepts: (span: Buffer) => boolean): number[] | undefined {
    const { db, chunks } = this.#store;
    const sql = `SELECT chunk, byte_offset AS offset, bytes FROM parts WHERE run = @run AND chunk >= @fromChunk
      AND (chunk > @fromChunk OR byte_offset + bytes > @fromOffset) ORDER BY chunk, byte_offset LIMIT ${MAX_PARTS_PER_PAGE + 1}`;
    const parts = db.all<{ chunk: number; offset: number; bytes: number }>(sql, { run, fromChunk, fromOffset });
    let loadedBytes = 0;
    let spans: Buffer | undefined;
    for (const [nth, { chunk, offset, bytes }] of parts.entries()) {
      if (nth === MAX_PARTS_PER_PAGE || loadedBytes > MAX_LOADED_BYTES) return [chunk, offset];
      if (chunk !== parts[nth - 1]?.chunk) {
        spans = chunks.read(chunk);
        loadedBytes += spans?.length ?? 0;
      }
      if (!spans || offset + bytes > spans.length)
        throw new RequestError("store_corrupt", "a part of this run is missing from the store");
      const part = spans.subarray(offset, offset + bytes);
      for (const span = new SpanCursor(part); span.next();) {
        if (chunk === fromChunk && offset + span.start < fromOffset!) continue;
        if (!accepts(part.subarray(span.start, span.end))) return [chunk, offset + span.start];
      }
    }
    return undefined;
  }
}
