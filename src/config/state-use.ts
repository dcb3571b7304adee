import type { Database } from "better-sqlite3";
import { type Report, REPORT_KEY } from "../query/report.js";
import { openDatabase } from "../sqlite.js";
import { checkStateFile } from "../store/state-file.js";
import { statePath } from "../store/store.js";
import { contains } from "./scope.js";

/** What a state says of the daemons that have used it. */
interface Use {
  /** Those that the last one watched; none if no daemon has reported. */
  paths: string[];
  /** The journals that it found there. */
  journals: string[];
  /** In a state of 0.1.0, which all projects shared: the journals and files that were read outside `paths`. */
  earlierSources: string[];
}

const SOURCES = "SELECT substr(key, 8) FROM meta WHERE key GLOB 'anchor *' UNION SELECT path FROM files";

/** It neither changes nor migrates the state. Undefined if the state cannot be read. */
export function lastUseOf(stateDir: string): Use | undefined {
  let db: Database | undefined;
  try {
    const version = checkStateFile(statePath(stateDir), false);
    if (!version) return { paths: [], journals: [], earlierSources: [] };
    db = openDatabase(statePath(stateDir), { readonly: true });
    const text = db.prepare<[string], string>("SELECT value FROM meta WHERE key = ?").pluck().get(REPORT_KEY);
    const { paths = [], journals = [] } = JSON.parse(text ?? "{}") as Partial<Report>;
    const sources = version === 1 ? db.prepare<[], string>(SOURCES).pluck().all() : [];
    return {
      paths,
      journals: journals.map(({ path }) => path),
      earlierSources: sources.filter((source) => !paths.some((path) => contains(path, source))),
    };
  } catch {
    return undefined;
  } finally {
    db?.close();
  }
}
