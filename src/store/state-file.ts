import { closeSync, openSync, statSync } from "node:fs";
import type { Database } from "better-sqlite3";
import { causeOf, codeOf, OperatorError } from "../errors.js";
import { MIB } from "../limits.js";
import { openDatabase } from "../sqlite.js";
import { StateDatabase } from "./database.js";
import { fillOldFigures } from "./old-figures.js";
import { damage } from "./packing.js";
import { APPLICATION_ID, defineMigrationFunctions, MIGRATIONS } from "./schema.js";

/** A larger file would delay each start by seconds; damage in it is named when it is met. */
const MAX_CHECKED_BYTES = 256 * MIB;
/** The write-ahead log is copied into the file at this size. An index page is copied once, however often it has changed. */
const CHECKPOINT_BYTES = 32 * MIB;
const SMALLEST_PAGE_BYTES = 512;
const BUSY_MILLIS = 10_000;

const WAY_OUT =
  "It was left as it is. Restore it from a backup, or move the state folder away and start again with --since set to " +
  "the time of the last delivery: without --since, all that the journals still hold is sent a second time";

export const isDamage = (error: unknown): boolean =>
  /^SQLITE_(?:CORRUPT|NOTADB)/.test(codeOf(error)) || causeOf(error) === "damaged span data";

export function stateError(path: string, error: unknown): unknown {
  if (error instanceof OperatorError) return error;
  if (isDamage(error))
    return new OperatorError("StateDamaged", `the state file ${path} is damaged (${causeOf(error)}). ${WAY_OUT}`, {
      cause: error,
    });
  if (!codeOf(error)) return error;
  return new OperatorError(
    "StateUnusable",
    `cannot use the state file ${path}: ${causeOf(error)}. Check --state-dir, its permissions and its free space`,
    { cause: error },
  );
}

/** The file's format version, 0 if it is new. It is read through a connection that cannot alter it. */
export function checkStateFile(path: string, thorough: boolean, latest: number = MIGRATIONS.length): number {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  // SQLite would take these for new files, and write over them or delete their log.
  if (size ? size < SMALLEST_PAGE_BYTES : statSync(`${path}-wal`, { throwIfNoEntry: false })?.size)
    throw damage(size === undefined ? "it is missing, though its -wal file is there" : "it is cut short");
  if (!size) return 0;
  const db = openDatabase(path, { readonly: true, timeout: BUSY_MILLIS });
  try {
    db.pragma("cache_size = -512");
    const version = db.pragma("user_version", { simple: true }) as number;
    if (version === 0 && !db.prepare("SELECT 1 FROM sqlite_schema").get()) return 0;
    if (db.pragma("application_id", { simple: true }) !== APPLICATION_ID || version < 1) {
      throw new OperatorError(
        "StateForeign",
        `${path} is not a touba-otel state file. It was left as it is. Choose another --state-dir`,
      );
    }
    if (version > latest) {
      const found = `the state file ${path} has format version ${version}, from a newer release; this one reads up to ${latest}`;
      throw new OperatorError(
        "StateTooNew",
        `${found}. It was left as it is. Upgrade touba-otel, or choose another --state-dir`,
      );
    }
    const verdict = thorough && size <= MAX_CHECKED_BYTES ? db.pragma("quick_check(1)", { simple: true }) : "ok";
    if (verdict !== "ok") throw damage("it fails SQLite's integrity check");
    return version;
  } finally {
    db.close();
  }
}

/** The owner, who holds the folder's lock, creates and migrates the file. Anyone else needs it as this release writes it. */
export function openStateFile(path: string, isOwner: boolean, migrations: readonly string[] = MIGRATIONS): Database {
  let db: Database | undefined;
  try {
    const version = checkStateFile(path, isOwner, migrations.length);
    if (!isOwner && version < migrations.length) {
      const message = version
        ? `${path} is from an older release; start \`touba-otel watch\` once to migrate it`
        : `there is no state in ${path}: has \`touba-otel watch\` run with this --state-dir?`;
      throw new OperatorError("StateMissing", message);
    }
    if (version === 0) closeSync(openSync(path, "a", 0o600));
    const opened = (db = openDatabase(path, { timeout: BUSY_MILLIS }));
    if (version === 0) db.exec("PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
    const checkpointPages = CHECKPOINT_BYTES / (db.pragma("page_size", { simple: true }) as number);
    db.exec(`PRAGMA synchronous = NORMAL; PRAGMA cache_size = -2048; PRAGMA temp_store = MEMORY;
      PRAGMA wal_autocheckpoint = ${checkpointPages}; PRAGMA journal_size_limit = ${48 * MIB}`);
    if (version < migrations.length) {
      defineMigrationFunctions(db);
      const stamp = `PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${migrations.length}`;
      db.transaction(() => {
        opened.exec([...migrations.slice(version), stamp].join(";"));
        if (version === 1) fillOldFigures(new StateDatabase(opened));
      }).immediate();
    }
    return db;
  } catch (error) {
    db?.close();
    throw stateError(path, error);
  }
}
