import type { LogFile, LogLedger, Sighting } from "../model/logs.js";
import type { StateDatabase } from "./database.js";

/** Many files may hold one equal response each, and every one that is tried costs a look at the disk. */
const MAX_CANDIDATES = 32;

interface RunRow {
  reading: number;
  offset: number;
  traceId: Buffer;
}

const keyOf = (content: string): bigint => BigInt.asIntN(64, BigInt(`0x${content}`));

export class Logs implements LogLedger {
  readonly writing: (write: () => void) => void;
  readonly #db: StateDatabase;

  /** `writing` counts what is written as progress, which is kept for good. */
  constructor(db: StateDatabase, writing: (write: () => void) => void) {
    this.#db = db;
    this.writing = writing;
  }

  get isEmpty(): boolean {
    return !this.#db.value("SELECT 1 FROM log_files LIMIT 1");
  }

  fileAt(path: string, realPath: string): LogFile | undefined {
    return this.#files("path = ? OR real_path = ?", 1, path, realPath)[0];
  }

  filesBeginning(content: string): LogFile[] {
    return this.#files("first_content = ?", MAX_CANDIDATES, keyOf(content));
  }

  filesOf(log: number): LogFile[] {
    return this.#files("log = ?", MAX_CANDIDATES, log);
  }

  nextReading(): number {
    return (this.#db.value<number>("SELECT max(reading) FROM log_files") ?? 0) + 1;
  }

  saveFile({ reading, log, path, realPath, hasEnded, ...rest }: LogFile): void {
    const values = [reading, log, path, realPath, keyOf(rest.head[0]!.content), Number(hasEnded), JSON.stringify(rest)];
    this.#db.run("REPLACE INTO log_files VALUES (?, ?, ?, ?, ?, ?, ?)", ...values);
  }

  deleteFile({ reading }: LogFile): void {
    this.#db.run("DELETE FROM log_files WHERE reading = ?", reading);
  }

  endFile(path: string): void {
    this.#db.run("UPDATE log_files SET has_ended = 1 WHERE path = ? AND NOT has_ended", path);
  }

  claim({ content, log, reading, offset }: Sighting, mayHaveMoved: boolean): string | undefined {
    const key = keyOf(content);
    const find = (condition: string, ...parameters: number[]): RunRow | undefined =>
      this.#db.get<RunRow>(
        `SELECT reading, byte_offset AS offset, trace_id AS traceId FROM log_runs
         WHERE content = ? AND log = ? AND ${condition} ORDER BY reading, byte_offset LIMIT 1`,
        key,
        log,
        ...parameters,
      );
    const row =
      find("reading = ? AND byte_offset = ?", reading, offset) ??
      (mayHaveMoved ? find("reading < ?", reading) : find("reading < ? AND byte_offset = ?", reading, offset));
    if (row && row.reading !== reading) {
      const sql = `UPDATE log_runs SET reading = ?, byte_offset = ?
        WHERE content = ? AND log = ? AND reading = ? AND byte_offset = ?`;
      this.#db.run(sql, reading, offset, key, log, row.reading, row.offset);
    }
    return row?.traceId.toString("hex");
  }

  takeId(traceId: string): boolean {
    return this.#db.run("INSERT OR IGNORE INTO log_ids VALUES (?)", keyOf(traceId.slice(0, 16))) === 1;
  }

  add({ content, log, reading, offset }: Sighting, traceId: string): void {
    const values = [keyOf(content), log, reading, offset, Buffer.from(traceId, "hex")];
    this.#db.run("INSERT INTO log_runs VALUES (?, ?, ?, ?, ?)", ...values);
  }

  #files(condition: string, most: number, ...parameters: unknown[]): LogFile[] {
    const sql = `SELECT reading, log, path, real_path AS realPath, has_ended AS hasEnded, details FROM log_files
      WHERE ${condition} ORDER BY reading DESC LIMIT ${most}`;
    return this.#db
      .all<{ hasEnded: number; details: string }>(sql, ...parameters)
      .map(
        ({ details, hasEnded, ...row }) => ({ ...row, ...JSON.parse(details), hasEnded: hasEnded === 1 }) as LogFile,
      );
  }
}
