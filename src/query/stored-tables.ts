// Tables of runs in the store: see store/rollups.ts. Only the daemon writes them, and no answer depends on its having done so.
import type { KeyedTable } from "../analysis/run-order.js";
import { COLUMNS, LIST_KINDS, type RunList, TABLE_RUNS, TableBuilder } from "../analysis/run-table.js";
import type { StateDatabase } from "../store/database.js";
import { isUnexpired, type Moment } from "../store/retained-runs.js";
import * as stored from "../store/rollups.js";
import { type StoredRun, storedRunsOf } from "./stored-runs.js";

type Layout = [name: string, measure: string, words: number][];

const layoutIn = (text: string): Layout => JSON.parse(text) as Layout;

const partOf = (array: Float64Array | Buffer): stored.RollupPart => ({
  layout: null,
  bytes: Buffer.from(array.buffer, array.byteOffset, array.byteLength),
});

/** The lists of a new table lie end to end in one buffer. */
const listsPart = (lists: RunList[]): stored.RollupPart => ({
  layout: JSON.stringify(lists.map(({ name, measure, words }) => [name, measure, words.length])),
  bytes: Buffer.from(lists[0]?.words.buffer ?? new ArrayBuffer(0)),
});

function listsIn({ layout, bytes }: stored.RollupPart): RunList[] {
  let at = bytes.byteOffset;
  return layoutIn(layout!).map(([name, measure, length]) => {
    const words = new Uint32Array(bytes.buffer, at, length);
    at += words.byteLength;
    return { name, measure, words };
  });
}

export function keyedTableOf(runs: Iterable<StoredRun>): KeyedTable & { expiries: number[] } {
  const [builder, keys, expiries] = [new TableBuilder(), [] as number[], [] as number[]];
  for (const run of runs) {
    builder.add(run);
    keys.push(run.key);
    expiries.push(run.expiresAt);
  }
  return { ...builder.finish(), keys: () => new Float64Array(keys), expiries };
}

function saveTable(db: StateDatabase, number: number): void {
  db.transaction(() => {
    const from = number * stored.KEYS_PER_ROLLUP;
    const table = keyedTableOf(storedRunsOf(stored.segmentsBetween(db, from, from + stored.KEYS_PER_ROLLUP)));
    const { size, first, last, expiries } = table;
    stored.saveRollup(
      db,
      { number, size, first, last, first_expiry: Math.min(...expiries), last_expiry: Math.max(...expiries) },
      {
        ...Object.fromEntries(COLUMNS.map((name) => [name, partOf(table.column(name))])),
        ...Object.fromEntries(LIST_KINDS.map((kind) => [kind, listsPart(table.lists(kind))])),
        key: partOf(table.keys()),
        expiry: partOf(new Float64Array(expiries)),
        ids: partOf(table.ids()),
      },
    );
  });
}

/** Makes the tables that are due, which mostly are none. */
export function rollUp(db: StateDatabase): void {
  for (let number; (number = stored.dueRollup(db)) !== undefined;) saveTable(db, number);
}

/** Its parts are read when they are asked for. Only the lists by entry, which most questions need twice, are kept. */
function storedTable(db: StateDatabase, rollup: stored.Rollup, stale: Set<number> | undefined, at: Moment): KeyedTable {
  const { number, size, first, last } = rollup;
  const numbers = (name: string): Float64Array => {
    const { bytes } = stored.rollupPart(db, number, name);
    return new Float64Array(bytes.buffer, bytes.byteOffset, size);
  };
  let entries: RunList[] | undefined;
  const lists = (kind: string): RunList[] => listsIn(stored.rollupPart(db, number, kind));
  return {
    size,
    first,
    last,
    rows() {
      const mask = new Uint8Array(size).fill(1);
      if (stale) numbers("key").forEach((key, row) => stale.has(key) && (mask[row] = 0));
      if (isUnexpired(rollup.first_expiry, at) && isUnexpired(rollup.last_expiry, at)) return mask;
      if (rollup.last_expiry <= at.now) return mask.fill(0);
      numbers("expiry").forEach((expiry, row) => isUnexpired(expiry, at) || (mask[row] = 0));
      return mask;
    },
    column: numbers,
    keys: () => numbers("key"),
    lists: (kind) => (kind === "entry" ? (entries ??= lists(kind)) : lists(kind)),
    outline: (kind) => layoutIn(stored.rollupLayout(db, number, kind)).map(([name, measure]) => ({ name, measure })),
    ids: () => stored.rollupPart(db, number, "ids").bytes,
  };
}

/** Every retained run, once. Call it, and use the tables, within one snapshot. */
export function storedTables(db: StateDatabase, moment: Moment): KeyedTable[] {
  const staleKeys = stored.staleKeys(db);
  const stale = new Set(staleKeys);
  const staleRollups = new Set(staleKeys.map((key) => Math.floor(key / stored.KEYS_PER_ROLLUP)));
  const tables = stored
    .rollups(db)
    .map((rollup) => storedTable(db, rollup, staleRollups.has(rollup.number) ? stale : undefined, moment));
  const add = (rows: Iterable<stored.SegmentRow>): unknown => tables.push(keyedTableOf(storedRunsOf(rows, moment)));
  for (let at = 0; at < staleKeys.length; at += TABLE_RUNS)
    add(stored.segmentsOf(db, staleKeys.slice(at, at + TABLE_RUNS)));
  const lastKey = stored.lastKey(db);
  for (let key = stored.rolledBelow(db); key <= lastKey; key += TABLE_RUNS)
    add(stored.segmentsBetween(db, key, key + TABLE_RUNS));
  return tables.filter(({ size }) => size);
}
