import { createRequire } from "node:module";
import type Sqlite from "better-sqlite3";

const require = createRequire(import.meta.url);

/** Loads the native driver at first use, so that converting a file does not wait for it. */
export function openDatabase(path: string, options: Sqlite.Options): Sqlite.Database {
  const Database = require("better-sqlite3") as typeof Sqlite;
  return new Database(path, options);
}
