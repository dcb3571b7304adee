// What can be told of a journal's segments without reading them through.
import { traceIdsOf } from "../identity.js";
import type { JournalQueries, StoredSegment } from "./journal-queries.js";
import { Journal, JOURNAL_PATIENCE_MILLIS } from "./journal.js";
import { segmentsOf } from "./paging.js";

/** A few milliseconds of holding the journal's lock. */
const ROWS_PER_READ = 100;

export interface ListedSegment {
  runId: string;
  /** Infinity while it is open, and NaN without a time. */
  end: number;
  /** Those that it could get, if they were asked for. Undefined also where it is too damaged to tell. */
  traceIds: string[] | undefined;
}

function traceIdsAt(row: StoredSegment, firstEvent: string | undefined): string[] | undefined {
  try {
    return traceIdsOf(JSON.parse(row.header), JSON.parse(firstEvent!), row.id);
  } catch {
    return undefined;
  }
}

/** Rejects with a `JournalTrouble`. */
export async function* listSegments(path: string, hasTraceIds: boolean): AsyncGenerator<ListedSegment> {
  const journal = new Journal(path, JOURNAL_PATIENCE_MILLIS);
  const look = (queries: JournalQueries, row: StoredSegment): [StoredSegment, number, string | undefined] => [
    row,
    row.closed ? queries.lastEventTime(row) : Infinity,
    hasTraceIds ? queries.firstEvent(row) : undefined,
  ];
  async function* listed(rows: StoredSegment[]): AsyncGenerator<ListedSegment> {
    for (const [row, end, firstEvent] of await journal.read((queries) => rows.map((each) => look(queries, each))))
      yield { runId: row.runId, end, traceIds: hasTraceIds ? traceIdsAt(row, firstEvent) : undefined };
  }
  try {
    const rows: StoredSegment[] = [];
    for await (const row of segmentsOf(journal)) if (rows.push(row) === ROWS_PER_READ) yield* listed(rows.splice(0));
    yield* listed(rows);
  } finally {
    journal.close();
  }
}
