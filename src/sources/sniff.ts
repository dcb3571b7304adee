import { existsSync } from "node:fs";
import { basename } from "node:path";
import { type Bytes, bytesOf, withFile } from "./bytes.js";

const SQLITE_MAGIC = Buffer.from("SQLite format 3\0");
const HEADER_BYTES = 100;

/** Touba's other databases hold business data, so they are not even opened. */
const OTHER_DATABASES =
  /^(?:native-traces|(?:approval|sandbox)-checkpoints|human-(?:requests|decisions)|triggers|trigger-queue|.*effect-journal)\.sqlite$/;
const PLAINLY_OTHER = /^\..*\.tmp$|\.(?:sqlite3?|db)-(?:journal|wal|shm)$/;

export const isPlainlyOther = (path: string): boolean =>
  PLAINLY_OTHER.test(basename(path)) || OTHER_DATABASES.test(basename(path));

type Content =
  /** Nothing, or zeros: SQLite writes the first page of a large copy, such as an archive, last. */
  | { kind: "blank" }
  | { kind: "other"; mayBeJson: boolean }
  /** `changeCounter` rises with each commit, however coarse the file system's clock is. */
  | { kind: "sqlite"; usesWal: boolean; changeCounter: number };

export const beginsAsDatabase = (bytes: Bytes): boolean => bytes.read(0, SQLITE_MAGIC.length).equals(SQLITE_MAGIC);

/** Never call this while a journal is being read: closing any descriptor of a file drops the process's locks on it. */
export function sniff(path: string): Content {
  const header = withFile(path, (bytes) => bytes.read(0, HEADER_BYTES));
  if (header.every((byte) => !byte)) return { kind: "blank" };
  if (header.length < HEADER_BYTES || !beginsAsDatabase(bytesOf(header)))
    return { kind: "other", mayBeJson: header.includes("{") || header.includes("[") };
  return { kind: "sqlite", usesWal: header[18] === 2, changeCounter: header.readUInt32BE(24) };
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
