import { openDatabase } from "../sqlite.js";
import { StateDatabase } from "./database.js";
import { checkStateFile } from "./state-file.js";

const FORMAT_1_SOURCES =
  "SELECT substr(key, 8) AS path FROM meta WHERE key GLOB 'anchor *' UNION SELECT path FROM files";

/** One item of a state file's metadata, and in format 1 all the sources that were read. It neither writes nor migrates. */
export function peekState<Value>(path: string, key: string): { value: Value | undefined; format1Sources: string[] } {
  const version = checkStateFile(path, false);
  if (!version) return { value: undefined, format1Sources: [] };
  const db = new StateDatabase(openDatabase(path, { readonly: true }));
  try {
    const sources = version === 1 ? db.all<{ path: string }>(FORMAT_1_SOURCES) : [];
    return { value: db.meta<Value>(key), format1Sources: sources.map((source) => source.path) };
  } finally {
    db.connection.close();
  }
}
