// In 0.1.0, projects could use the default state folder in turn. Such a folder is left as it is, and each of them gets
// a copy with all the progress, so that nothing is sent again, but only its own spans.
import { copyFileSync, existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { Journal, JournalTrouble } from "../formats/touba/journal/index.js";
import { copyStateShare } from "../store/shared-state.js";
import { statePath } from "../store/store.js";
import { isRelated, type Scope, scopeOf } from "./scope.js";

const BUSY_TIMEOUT_MILLIS = 5000;

async function segmentsIn(path: string): Promise<string[]> {
  const ids: string[] = [];
  let journal: Journal | undefined;
  try {
    journal = new Journal(path, BUSY_TIMEOUT_MILLIS);
    for (let after: number | undefined = 0; after !== undefined;) {
      const from: number = after;
      const rows = await journal.read((queries) => queries.segmentsAfter(from));
      ids.push(...rows.map(({ id }) => id));
      after = rows.at(-1)?.rowid;
    }
  } catch (error) {
    if (!(error instanceof JournalTrouble)) throw error;
  } finally {
    journal?.close();
  }
  return ids;
}

/** Copies a project's share of the state in `from` to the empty folder `to`. What is nobody's goes to the last user. */
export async function copyShare(from: string, to: string, scope: Scope, isLastUser: boolean): Promise<void> {
  // Clients have the token of the shared folder.
  if (existsSync(join(from, "token"))) copyFileSync(join(from, "token"), join(to, "token"));
  const isOwn = (source: string): boolean => (isAbsolute(source) ? isRelated(scopeOf([source]), scope) : isLastUser);
  await copyStateShare(statePath(from), statePath(to), { isOwn, segmentsIn, isLastUser });
}
