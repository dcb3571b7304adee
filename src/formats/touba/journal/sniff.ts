// Tells what a file is from its bytes, without SQLite. It takes no lock, and drops none that this process holds.
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { type Bytes, bytesOf } from "../../../sources/bytes.js";
import { isGzip } from "../../../sources/gzip.js";
import { lookAt } from "../../../sources/kept-files.js";
import { HEADER_BYTES, schemaOf } from "../../../sources/sqlite-tables.js";

const SQLITE_MAGIC = Buffer.from("SQLite format 3\0");
const JOURNAL_TABLES = ["touba_trace_storage", "touba_trace_segments", "touba_trace_events"];

const PLAINLY_OTHER = /^\..*\.tmp$|\.(?:sqlite3?|db)-(?:journal|wal|shm)$/;
const COMPANION = /-(?:journal|wal|shm)$/;

/** A temporary file, or one that SQLite keeps beside a database. */
export function isPlainlyOther(path: string): boolean {
  if (PLAINLY_OTHER.test(basename(path))) return true;
  const database = path.replace(COMPANION, "");
  if (database === path || !isDatabase(database)) return false;
  // "agent-journal" may be a journal in its own right. The others are not looked into: SQLite keeps locks on -shm.
  return !path.endsWith("-journal") || !isDatabase(path);
}

type Schema = "journal" | "foreign" | "empty" | "damaged";

export type Content =
  /** Nothing, or zeros: SQLite writes the first page of a large copy, such as an archive, last. */
  | { kind: "blank"; isEmpty: boolean }
  | { kind: "other"; mayBeJson: boolean; isGzip: boolean }
  | { kind: "sqlite"; schema: Schema; usesWal: boolean };

interface Header {
  usesWal: boolean;
  /** Rises with each commit, however coarse the file system's clock is. */
  changeCounter: number;
  schemaCookie: number;
}

export const beginsAsDatabase = (bytes: Bytes): boolean => bytes.read(0, SQLITE_MAGIC.length).equals(SQLITE_MAGIC);

function kindOfSchema(bytes: Bytes): Schema {
  const objects = schemaOf(bytes);
  if (!objects) return "damaged";
  const present = JOURNAL_TABLES.filter((table) => objects.includes(table)).length;
  if (present) return present === JOURNAL_TABLES.length ? "journal" : "damaged";
  return objects.length ? "foreign" : "empty";
}

function contentOf(bytes: Bytes): Content {
  const header = bytes.read(0, HEADER_BYTES);
  if (header.every((byte) => !byte)) return { kind: "blank", isEmpty: !header.length };
  if (header.length < HEADER_BYTES || !beginsAsDatabase(bytesOf(header)))
    return { kind: "other", mayBeJson: header.includes("{") || header.includes("["), isGzip: isGzip(header) };
  const schema = kindOfSchema(bytes);
  return { kind: "sqlite", schema, usesWal: header[18] === 2 };
}

export const sniff = (path: string): Content => lookAt(path, contentOf, ({ kind }) => kind === "other");

/** Cheaper than `sniff`, for a file that is known to have been a database. Undefined if it is none now. */
export function headerOf(path: string): Header | undefined {
  const header = lookAt(
    path,
    (bytes) => bytes.read(0, HEADER_BYTES),
    () => false,
  );
  if (header.length < HEADER_BYTES || !beginsAsDatabase(bytesOf(header))) return undefined;
  return { usesWal: header[18] === 2, changeCounter: header.readUInt32BE(24), schemaCookie: header.readUInt32BE(40) };
}

export const hasJournalName = (path: string): boolean => basename(path) === "traces.sqlite";

/** By content; by name only while the content cannot tell, because the file is blank, damaged or may not be read. */
export function isDatabase(path: string): boolean {
  try {
    const content = sniff(path);
    if (content.kind === "blank") return path.endsWith(".sqlite") || existsSync(`${path}-journal`);
    return content.kind === "sqlite" || (!content.mayBeJson && hasJournalName(path));
  } catch {
    return path.endsWith(".sqlite");
  }
}

/** Whether it is a database of something other than Touba's traces, and does not stand where a journal should. */
export function isForeignDatabase(path: string): boolean {
  try {
    const content = sniff(path);
    return content.kind === "sqlite" && (content.usesWal || content.schema === "foreign") && !hasJournalName(path);
  } catch {
    return false;
  }
}
