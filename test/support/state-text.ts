import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { unpack } from "../../src/store/packing.js";

/** Every byte in a state folder, and its spans as they are when decompressed. */
export function stateText(stateDir: string): string {
  const db = new Database(join(stateDir, "state.sqlite"), { readonly: true });
  const spans = db
    .prepare("SELECT spans FROM chunk_spans UNION ALL SELECT spans FROM parked_spans")
    .pluck()
    .all()
    .map(unpack);
  db.close();
  const files = readdirSync(stateDir, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => readFileSync(join(stateDir, name)));
  return Buffer.concat([...files, ...spans]).toString("latin1");
}
