// The figures of the retained runs, rolled up into tables that answer quickly: see analysis/run-table.ts.
//
// A run is known by its key, the lowest id among its segments, and table N holds the keys from N × 2,048 on. A commit
// only writes each segment's figures into its row. Tables are made later, once their keys have all been given out. When
// a run changes after that, a trigger lists it as stale. Stale runs, and those beyond the last table, are read from their rows.
import type { StateDatabase } from "./database.js";

export const KEYS_PER_ROLLUP = 2048;
/** The latest runs may still be under way, and would be stale at once. */
const SETTLING_KEYS = 512;
/** A stale run is read from its rows by every query, which costs some microseconds. */
const MAX_STALE_RUNS = 1024;

export interface Rollup {
  number: number;
  size: number;
  first: number;
  last: number;
  /** The earliest and the latest time at which one of its runs expires. */
  first_expiry: number;
  last_expiry: number;
}

export interface RollupPart {
  /** JSON that says what the bytes hold. */
  layout: string | null;
  bytes: Buffer;
}

/** An array, since reading objects would take twice as long. */
export type SegmentRow = [
  key: number,
  expiresAt: number,
  traceId: string,
  format: string,
  runId: string | null,
  entry: string | null,
  status: string,
  reason: string | null,
  error: string | null,
  start: number,
  end: number,
  spanCount: number,
  isResumed: number,
  agents: string,
  tools: string,
  figures: string | null,
];

const SEGMENT = `expires_at, trace_id, format, run_id, entry, status, reason, error, started_at, ended_at, span_count,
  is_resumed, agents, tools, figures FROM retained CROSS JOIN runs USING (id)`;

/** In the order of their keys. Nothing can be written until the last has been taken. */
const segmentsWhere = (db: StateDatabase, condition: string, parameters: object): Iterable<SegmentRow> =>
  db.connection
    .prepare<object, SegmentRow>(
      `SELECT retained.id AS key, ${SEGMENT} WHERE key ${condition} AND run_key IS NULL
       UNION ALL SELECT run_key, ${SEGMENT} WHERE run_key ${condition} ORDER BY key`,
    )
    .raw()
    .iterate(parameters);

/** All keys below it are in a table, or stale. */
export const rolledBelow = (db: StateDatabase): number => db.value<number>("SELECT below FROM rolled_up")!;

export const markStale = (db: StateDatabase, key: number): void =>
  void db.run("INSERT OR IGNORE INTO stale_runs VALUES (?)", key);

export const rollups = (db: StateDatabase): Rollup[] => db.all("SELECT * FROM rollups");

export const rollupPart = (db: StateDatabase, number: number, name: string): RollupPart =>
  db.get("SELECT layout, bytes FROM rollup_parts WHERE rollup = ? AND name = ?", number, name)!;

export const rollupLayout = (db: StateDatabase, number: number, name: string): string =>
  db.value("SELECT layout FROM rollup_parts WHERE rollup = ? AND name = ?", number, name)!;

export const staleKeys = (db: StateDatabase): number[] =>
  db.all<{ key: number }>("SELECT key FROM stale_runs").map(({ key }) => key);

/** The segments of the runs whose keys are from `from` up to `to`. */
export const segmentsBetween = (db: StateDatabase, from: number, to: number): Iterable<SegmentRow> =>
  segmentsWhere(db, "BETWEEN @from AND @to - 1", { from, to });

export const segmentsOf = (db: StateDatabase, keys: number[]): Iterable<SegmentRow> =>
  segmentsWhere(db, "IN (SELECT value FROM json_each(@keys))", { keys: JSON.stringify(keys) });

export const keyOfTrace = (db: StateDatabase, traceId: string): number | undefined =>
  db.value("SELECT coalesce(run_key, id) FROM runs JOIN retained USING (id) WHERE trace_id = ?", traceId);

export const lastKey = (db: StateDatabase): number => db.value<number>("SELECT max(id) FROM retained") ?? 0;

/**
 * The table that should be made next, or made again, if any. Runs are evicted oldest first, and cost a query next to
 * nothing once they are gone. So the table that they are leaving is not made again until all have left.
 */
export function dueRollup(db: StateDatabase): number | undefined {
  return db.value(
    `SELECT CASE
      WHEN (SELECT max(id) FROM retained) >= below + ${KEYS_PER_ROLLUP + SETTLING_KEYS} THEN below / ${KEYS_PER_ROLLUP}
      WHEN oldest_stale < oldest / ${KEYS_PER_ROLLUP} THEN oldest_stale
      WHEN (SELECT count(*) FROM stale_runs WHERE key >= oldest) > ${MAX_STALE_RUNS}
        THEN (SELECT key / ${KEYS_PER_ROLLUP} FROM stale_runs WHERE key >= oldest GROUP BY 1 ORDER BY count(*) DESC LIMIT 1)
    END FROM rolled_up, (SELECT coalesce((SELECT min(id) FROM retained), ${Number.MAX_SAFE_INTEGER}) AS oldest,
      (SELECT min(key) FROM stale_runs) / ${KEYS_PER_ROLLUP} AS oldest_stale)`,
  );
}

/** A table without runs is removed. */
export function saveRollup(db: StateDatabase, rollup: Rollup, parts: Record<string, RollupPart>): void {
  const [from, to] = [rollup.number * KEYS_PER_ROLLUP, (rollup.number + 1) * KEYS_PER_ROLLUP];
  db.run("DELETE FROM rollups WHERE number = ?", rollup.number);
  db.run("DELETE FROM rollup_parts WHERE rollup = ?", rollup.number);
  db.run("DELETE FROM stale_runs WHERE key >= ? AND key < ?", from, to);
  db.run("UPDATE rolled_up SET below = max(below, ?)", to);
  if (!rollup.size) return;
  db.run("INSERT INTO rollups VALUES (@number, @size, @first, @last, @first_expiry, @last_expiry)", rollup);
  for (const [name, { layout, bytes }] of Object.entries(parts))
    db.run("INSERT INTO rollup_parts VALUES (?, ?, ?, ?)", rollup.number, name, layout, bytes);
}
