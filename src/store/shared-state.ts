// Cuts one project's share out of a state that several projects used in turn. All SQL here is for format 1.
import { closeSync, openSync } from "node:fs";
import { leadingSpans } from "../otlp/block.js";
import { decodeSpans } from "../otlp/decode.js";
import { openDatabase } from "../sqlite.js";
import { StateDatabase } from "./database.js";
import { unpack } from "./packing.js";

interface Share {
  isOwn: (source: string) => boolean;
  /** The ids of the segments that a journal holds now. */
  segmentsIn: (journal: string) => Promise<string[]>;
  /** The project used the state last, and so gets the latest runs that no journal accounts for. */
  isLastUser: boolean;
}

/**
 * The trace ids of the project's runs. The state does not record where a run came from, so the journals are asked.
 * A run that none holds goes with the next that is known, since each turn ended at the anchor of its journal.
 */
async function ownRuns(db: StateDatabase, { isOwn, segmentsIn, isLastUser }: Share): Promise<Set<string>> {
  const known = new Map<string | null, boolean>();
  const anchors = "SELECT substr(key, 8) AS path, value ->> 'id' AS id FROM meta WHERE key GLOB 'anchor *'";
  for (const { path, id } of db.all<{ path: string; id: string }>(anchors)) {
    const isOwnJournal = isOwn(path);
    for (const segment of [id, ...(await segmentsIn(path))]) known.set(segment, isOwnJournal || !!known.get(segment));
  }
  const own = new Set<string>();
  let isOwnTurn = isLastUser;
  const runs = "SELECT trace_id AS trace, segment_id AS segment FROM runs ORDER BY id DESC";
  for (const { trace, segment } of db.all<{ trace: string; segment: string | null }>(runs))
    if ((isOwnTurn = known.get(segment) ?? isOwnTurn)) own.add(trace);
  return own;
}

/** Queues count spans by their numbers, so the chunks and cursors below a dropped chunk move up to close its gap. */
function keepChunks(db: StateDatabase, isKept: (id: number) => boolean): void {
  type Cursor = { name: string; chunk: number; end: number | null };
  const cursors = db.all<Cursor>("SELECT name, chunk, removed_at_span AS end FROM destinations");
  const chunks = db.all<{ id: number; count: number }>("SELECT id, span_count AS count FROM chunks ORDER BY id DESC");
  const dropped: typeof chunks = [];
  let gap = 0;
  for (const { id, count } of chunks) {
    if (!isKept(id)) {
      db.run("DELETE FROM retained WHERE id IN (SELECT run FROM parts WHERE chunk = ?)", id);
      db.run("DELETE FROM parts WHERE chunk = ?", id);
      db.run("DELETE FROM chunks WHERE id = ?", id);
      db.run("DELETE FROM chunk_spans WHERE id = ?", id);
      db.run("UPDATE destinations SET (byte_offset, next_span) = (0, chunk) WHERE chunk = ?", id);
      dropped.push({ id, count });
      gap += count;
    } else if (id >= 0 && gap) {
      db.run("UPDATE parts SET chunk = ? WHERE chunk = ?", id + gap, id);
      db.run("UPDATE chunks SET id = ? WHERE id = ?", id + gap, id);
      db.run("UPDATE chunk_spans SET id = ? WHERE id = ?", id + gap, id);
    }
  }
  const gapFrom = (span: number): number => dropped.reduce((sum, { id, count }) => sum + (id >= span ? count : 0), 0);
  const sql = `UPDATE destinations SET (chunk, next_span, removed_at_span) = (chunk + @gap, next_span + @gap, @end)
    WHERE name = @name`;
  for (const { name, chunk, end } of cursors)
    db.run(sql, { name, gap: gapFrom(chunk), end: end === null ? null : end + gapFrom(end) });
}

function dropOthers(db: StateDatabase, runs: Set<string>, isOwn: (source: string) => boolean): void {
  // One daemon wrote all of a block, so its first span speaks for the rest.
  const holdsOwn = (table: string, id: number): boolean => {
    const { block } = leadingSpans(unpack(db.value<Buffer>(`SELECT spans FROM ${table} WHERE id = ?`, id)!), 1);
    return decodeSpans(block).some(({ trace_id: trace }) => runs.has(trace));
  };
  keepChunks(db, (id) => holdsOwn("chunk_spans", id));
  for (const { id } of db.all<{ id: number }>("SELECT id FROM parked")) {
    if (holdsOwn("parked_spans", id)) continue;
    db.run("DELETE FROM parked WHERE id = ?", id);
    db.run("DELETE FROM parked_spans WHERE id = ?", id);
  }
  for (const { trace } of db.all<{ trace: string }>("SELECT trace_id AS trace FROM runs WHERE open_spans IS NOT NULL"))
    if (!runs.has(trace)) db.run("UPDATE runs SET open_spans = NULL WHERE trace_id = ?", trace);
  for (const { source } of db.all<{ source: string }>("SELECT DISTINCT source FROM quarantine"))
    if (!isOwn(source)) db.run("DELETE FROM quarantine WHERE source = ?", source);
}

/** Copies the state file `from` to the new file `to`, with all its progress but only the share's spans. */
export async function copyStateShare(from: string, to: string, share: Share): Promise<void> {
  closeSync(openSync(to, "wx", 0o600));
  const shared = openDatabase(from, { readonly: true });
  try {
    shared.prepare("VACUUM INTO ?").run(to);
  } finally {
    shared.close();
  }
  const db = new StateDatabase(openDatabase(to, {}));
  try {
    const runs = await ownRuns(db, share);
    db.transaction(() => dropOthers(db, runs, share.isOwn));
    db.connection.exec("PRAGMA incremental_vacuum; PRAGMA journal_mode = WAL");
  } finally {
    db.connection.close();
  }
}
