import type { Database as Connection, Statement } from "better-sqlite3";

/** The state's connection, with its statements prepared at first use and kept. */
export class StateDatabase {
  readonly connection: Connection;
  readonly #statements = new Map<string, Statement>();
  #pageBytes: number | undefined;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  #statement(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = this.connection.prepare(sql)));
    return statement;
  }

  /** Returns the number of rows changed. */
  run(sql: string, ...parameters: unknown[]): number {
    return this.#statement(sql).run(...parameters).changes;
  }

  insert(sql: string, ...parameters: unknown[]): number {
    return Number(this.#statement(sql).run(...parameters).lastInsertRowid);
  }

  get<Row>(sql: string, ...parameters: unknown[]): Row | undefined {
    return this.#statement(sql).get(...parameters) as Row | undefined;
  }

  all<Row>(sql: string, ...parameters: unknown[]): Row[] {
    return this.#statement(sql).all(...parameters) as Row[];
  }

  /** The first column of the first row. */
  value<Value>(sql: string, ...parameters: unknown[]): Value | undefined {
    return (
      (this.#statement(sql)
        .pluck()
        .get(...parameters) as Value | null | undefined) ?? undefined
    );
  }

  /** All of `change` is stored, or none of it. Inside another transaction it is simply part of that one. */
  transaction<T>(change: () => T): T {
    if (this.connection.inTransaction) return change();
    this.run("BEGIN IMMEDIATE");
    try {
      const result = change();
      this.run("COMMIT");
      return result;
    } finally {
      if (this.connection.inTransaction) this.run("ROLLBACK");
    }
  }

  /** Reads that see one state of the store, whatever another process writes meanwhile. */
  snapshot<T>(read: () => T): T {
    return this.connection.transaction(read).deferred();
  }

  /** With the pages that are free. */
  get fileBytes(): number {
    return this.#bytesOf("PRAGMA page_count");
  }

  get usedBytes(): number {
    return this.fileBytes - this.#bytesOf("PRAGMA freelist_count");
  }

  #bytesOf(pageCount: string): number {
    return this.value<number>(pageCount)! * (this.#pageBytes ??= this.value<number>("PRAGMA page_size")!);
  }

  /** Changes only when another connection, such as that of `replay`, has written. */
  get dataVersion(): number {
    return this.value<number>("PRAGMA data_version")!;
  }

  meta<Value>(key: string): Value | undefined {
    const text = this.value<string>("SELECT value FROM meta WHERE key = ?", key);
    return text === undefined ? undefined : (JSON.parse(text) as Value);
  }

  setMeta(key: string, value: unknown): void {
    this.run("REPLACE INTO meta VALUES (?, ?)", key, JSON.stringify(value));
  }
}
