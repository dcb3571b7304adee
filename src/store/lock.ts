// The lock on a state folder is SQLite's lock on an empty database, which the system frees when its holder dies.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../errors.js";
import { openDatabase } from "../sqlite.js";

export interface Lock {
  release(): void;
}

const lockPath = (stateDir: string): string => join(stateDir, "daemon.lock");

function attempt(path: string, readonly: boolean, statement: string): Lock | undefined {
  // A taker waits a moment, because someone may only be looking.
  const db = openDatabase(path, { readonly, timeout: readonly ? 0 : 300 });
  try {
    db.exec(statement);
    return { release: () => db.close() };
  } catch (error) {
    db.close();
    if (codeOf(error).startsWith("SQLITE_BUSY")) return undefined;
    throw error;
  }
}

/** Undefined when another daemon holds it. */
export function takeLock(stateDir: string): Lock | undefined {
  return attempt(lockPath(stateDir), false, "PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
}

export function isLocked(stateDir: string): boolean {
  if (!existsSync(lockPath(stateDir))) return false;
  const look = attempt(lockPath(stateDir), true, "SELECT 1 FROM sqlite_schema");
  look?.release();
  return !look;
}
