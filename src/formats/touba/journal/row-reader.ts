// Turns rows of a journal's segments table into work. The ledger says which need reading. A closed segment becomes jobs
// for any thread, and one that is open or partly published is followed, with a reader that stays on this thread.
import type { Output, PollMode, Work } from "../../../model/source.js";
import type { ReadOptions } from "../../../model/items.js";
import type { Ledger } from "../../../model/ledger.js";
import { BEFORE_SINCE, vanished } from "../../../model/verdicts.js";
import type { FollowedSegments } from "./followed-segments.js";
import type { StoredSegment } from "./journal-queries.js";
import type { Journal } from "./journal.js";
import { endedBefore } from "./paging.js";
import { segmentWork } from "./segment-jobs.js";

const IDS_PER_READ = 2000;

export interface RowOptions {
  ledger: Ledger;
  read: ReadOptions;
  sinceMillis: number | undefined;
}

/** Work that needs no job. */
export const doneWork = (source: string, items: Output["item"][]): Work => ({
  outputs: items.map((item) => ({ source, item })),
  bytes: 0,
});

export class RowReader {
  readonly #followed: FollowedSegments;
  readonly #options: RowOptions;
  readonly #onUnmet: (rows: StoredSegment[]) => void;

  /** `onUnmet` is told of the rows whose segments the ledger does not know. */
  constructor(followed: FollowedSegments, options: RowOptions, onUnmet: (rows: StoredSegment[]) => void) {
    this.#followed = followed;
    this.#options = options;
    this.#onUnmet = onUnmet;
  }

  /** Reads on in the followed segments that have changed. Without `all`, those that have long been silent may wait. */
  async *readFollowed(journal: Journal, mode: PollMode, all: boolean, signal: AbortSignal): AsyncGenerator<Work> {
    const due = this.#followed.due(all);
    for (let from = 0; from < due.length; from += IDS_PER_READ) {
      const some = due.slice(from, from + IDS_PER_READ);
      const changed = await journal.read((queries) => this.#followed.check(queries, some), signal);
      const gone = changed.filter((each) => typeof each === "string");
      if (gone.length) yield doneWork(journal.path, gone.map(vanished));
      const rows = changed.filter((each) => typeof each !== "string");
      yield* this.read(journal, rows, mode, 0, signal);
    }
  }

  /** `more` is about how many times as many rows are still to come. */
  async *read(
    journal: Journal,
    rows: StoredSegment[],
    mode: PollMode,
    more: number,
    signal: AbortSignal,
  ): AsyncGenerator<Work> {
    if (!rows.length) return;
    const { ledger, read, sinceMillis } = this.#options;
    const ids = rows.map(({ id }) => id);
    const states = ledger.statesOf(ids, journal.path);
    const unmet = rows.filter((_, nth) => states[nth] === "unmet");
    const early = await endedBefore(journal, unmet, sinceMillis, signal);
    const skips = [...early].map(() => ({ kind: "skipped", reason: BEFORE_SINCE }) as const);
    if (skips.length) yield doneWork(journal.path, skips);
    this.#onUnmet(unmet);
    const begun: StoredSegment[] = [];
    const due = rows.filter((row, nth) => {
      if (states[nth] === "done" || early.has(row)) return (this.#followed.forget(row.id), false);
      const record = states[nth] === "begun" && !this.#followed.readerOf(row) ? ledger.bySegmentId(row.id) : undefined;
      if (!record && !this.#followed.has(row.id) && (row.closed || mode === "final")) return true;
      begun.push(row);
      return this.#followed.begin(row, record, journal.modifiedAt, read);
    });
    try {
      const bytesAfter = more * due.reduce((sum, { bytes }) => sum + bytes, 0);
      yield* segmentWork(journal, due, (row) => this.#followed.readerOf(row), bytesAfter, signal);
    } finally {
      for (const row of begun) this.#followed.end(row);
    }
  }
}
