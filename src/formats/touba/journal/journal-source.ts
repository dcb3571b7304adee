// Follows one journal, at a cost that does not depend on its history. A poll reads on in the open segments, and then lists
// the rows that are new. A large backlog is set aside for `pollHistory`, so that live runs need not wait for it. Rows that
// an archive took before they were listed are recorded as gaps, which reading that archive fills. Trouble with the file,
// such as a lock, ends this journal's poll and no other.
import { MIB } from "../../../limits.js";
import type { Checkpoint } from "../../../model/ledger.js";
import { BARRIER, type PollMode, type Source, type Work } from "../../../model/source.js";
import { vanished } from "../../../model/verdicts.js";
import { FollowedSegments } from "./followed-segments.js";
import { filledBy } from "./gaps.js";
import { JournalFile } from "./journal-file.js";
import { SEGMENTS_PER_READ, type StoredSegment } from "./journal-queries.js";
import { JournalTrouble } from "./journal-trouble.js";
import { type Journal, JOURNAL_PATIENCE_MILLIS } from "./journal.js";
import { sizeOf } from "./paging.js";
import { doneWork, type RowOptions, RowReader } from "./row-reader.js";
import { type Listing, RowScan } from "./row-scan.js";

/** A poll that finds more than this sets it aside as history, and reads only this much of its open segments. */
const LIVE_BYTES = 4 * MIB;
/** Long enough for a commit of Touba's. Other sources wait meanwhile, so a journal that stays locked gets less. */
const LIVE_PATIENCE_MILLIS = 50;
const HISTORY_PATIENCE_MILLIS = 1000;
/** A lock that is held for less than this is no trouble. */
const BUSY_MILLIS = 1000;
const GAPS_PER_READ = 100;

export interface JournalOptions extends RowOptions {
  /** Their segments are passed over without a notice. */
  unwantedRunIds?: ReadonlySet<string> | undefined;
  /** How long a final poll waits for a lock. */
  patienceMillis?: number | undefined;
  /** Told when the gaps on record have changed. */
  onGaps?(): void;
}

export class JournalSource implements Source {
  readonly file: JournalFile;
  /** The bytes that count against Touba's limit on the journal's size. Undefined before the first poll. */
  storedBytes: number | undefined;
  /** The journal has never been listed to its end under this path, so it may be an archive of one that has. */
  isNew = false;
  /** `fillGaps` has run since the gaps on record last changed. */
  hasTriedGaps = false;
  readonly #identity: string;
  readonly #options: JournalOptions;
  readonly #followed = new FollowedSegments();
  readonly #rows: RowReader;
  #scan!: RowScan;
  #failure: { trouble: JournalTrouble; since: number } | undefined;
  #isDue = true;
  /** The last poll waited for a lock as long as it could. */
  #hasWaited = false;
  /** The rowids of the segments that the ledger did not know. Kept only while `isNew`, and if there are gaps to fill. */
  readonly #firstMet = new Set<number>();

  constructor(path: string, identity: string, options: JournalOptions) {
    this.file = new JournalFile(path, identity);
    this.#identity = identity;
    this.#options = options;
    this.#rows = new RowReader(this.#followed, options, (unmet) => {
      if (this.isNew && options.ledger.gaps().length) for (const { rowid } of unmet) this.#firstMet.add(rowid);
    });
    this.rewind();
  }

  /** Why the last poll could not read the journal. */
  get failure(): JournalTrouble | undefined {
    return this.#failure?.trouble;
  }

  /** The failure, unless it is a lock that has been too brief to report. */
  get trouble(): JournalTrouble | undefined {
    const isBrief =
      this.failure?.code === "JournalBusy" &&
      !this.#hasWaited &&
      performance.now() - this.#failure!.since < BUSY_MILLIS;
    return isBrief ? undefined : this.failure;
  }

  /** False after a failure, so that history waits until a poll gets through. */
  get hasHistory(): boolean {
    return this.#scan.history !== undefined && !this.#failure;
  }

  /** A journal can fill gaps only once it has been read to its end. */
  get mayFillGaps(): boolean {
    return !this.hasTriedGaps && !this.isNew && !this.#isDue && !this.#scan.history && !this.#failure;
  }

  follows(segmentId: string): boolean {
    return this.#followed.has(segmentId);
  }

  /** Goes back to what the ledger says. */
  rewind(): void {
    const mark = this.#options.ledger.mark(this.file.path);
    this.#scan = new RowScan(this.file.path, this.#identity, mark);
    this.#followed.rewind();
    [this.isNew, this.#isDue, this.hasTriedGaps] = [!mark, true, false];
  }

  /** Makes the next poll look at every segment again. */
  startOver(): void {
    this.#scan.startOver();
    this.#isDue = true;
  }

  async *poll(mode: PollMode, signal: AbortSignal): AsyncGenerator<Work> {
    if (this.isQuiet(mode)) return;
    const { patienceMillis = JOURNAL_PATIENCE_MILLIS } = this.#options;
    const patience = mode === "final" ? patienceMillis : this.trouble ? 0 : LIVE_PATIENCE_MILLIS;
    this.#hasWaited = mode === "final";
    yield* this.#attempt(patience, async function* (journal) {
      yield* this.#rows.readFollowed(journal, mode, mode !== "changes" || this.file.hasMoved, signal);
      yield* this.#readNew(journal, mode, signal);
      this.#isDue = false;
    });
  }

  /** Reads what `poll` has set aside. It may run beside `poll`. */
  pollHistory(signal: AbortSignal): AsyncGenerator<Work> {
    return this.#attempt(HISTORY_PATIENCE_MILLIS, async function* (journal) {
      for (let listing; (listing = await journal.read((queries) => this.#scan.listHistory(queries), signal));)
        yield* this.#readListing(journal, listing, "changes", signal);
    });
  }

  /** If this journal is an archive, takes the rows that it has supplied out of the gaps on record. */
  async *fillGaps(signal: AbortSignal): AsyncGenerator<Work> {
    this.hasTriedGaps = true;
    const gaps = this.#options.ledger.gaps();
    if (!gaps.length) return this.#firstMet.clear();
    yield* this.#attempt(LIVE_PATIENCE_MILLIS, async function* (journal) {
      while (gaps.length) {
        const some = gaps.splice(0, GAPS_PER_READ);
        const filled = await journal.read((queries) => filledBy(queries, some, this.#firstMet), signal);
        if (filled.length) yield* this.#changeGaps({ kind: "checkpoint", of: "archive", filled });
      }
    });
    if (this.#failure) this.hasTriedGaps = false;
    if (this.hasTriedGaps) this.#firstMet.clear();
  }

  /** What there is to read, leaving out what ended too early. A journal in trouble counts as empty. */
  async size(signal: AbortSignal): Promise<{ segments: number; events: number }> {
    try {
      const journal = this.file.open(LIVE_PATIENCE_MILLIS);
      if (journal) return await sizeOf(journal, this.#options.sinceMillis, signal);
    } catch (error) {
      if (!(error instanceof JournalTrouble)) throw error;
    }
    return { segments: 0, events: 0 };
  }

  close(): void {
    this.file.close();
  }

  /** Whether a poll would have nothing to do. Asking is cheaper than polling, among hundreds of journals. */
  isQuiet(mode: PollMode): boolean {
    try {
      const look = this.file.look();
      if (look === "older") this.#scan.noteWrittenOver();
      if (look !== "same" || mode !== "changes") this.#isDue = true;
    } catch (error) {
      this.#fail(error);
      return true;
    }
    return !this.#isDue;
  }

  /** Runs `read`, and keeps a `JournalTrouble` as the failure. A barrier then drops the segment that was broken off. */
  async *#attempt(
    patienceMillis: number,
    read: (this: JournalSource, journal: Journal) => AsyncGenerator<Work>,
  ): AsyncGenerator<Work> {
    const began = performance.now();
    let hasYielded = false;
    try {
      const journal = this.file.open(patienceMillis);
      for await (const work of journal ? read.call(this, journal) : []) {
        hasYielded = true;
        yield work;
        // The other poll may have run meanwhile.
        journal!.patienceMillis = patienceMillis;
      }
      if (journal) this.#failure = undefined;
    } catch (error) {
      this.#fail(error, hasYielded ? undefined : began);
      if (hasYielded) yield BARRIER;
    }
  }

  #fail(error: unknown, since: number = performance.now()): void {
    if (!(error instanceof JournalTrouble)) throw error;
    this.#failure = { trouble: error, since: this.#failure?.since ?? since };
    // Only a change to the file can mend what is wrong in it.
    this.#isDue = !error.isInContent;
    if (error.code === "JournalBusy" || this.file.hasMoved) return;
    this.file.close();
    this.#scan.startOver();
  }

  /** Up to the last row that is there now, so that a busy writer cannot keep a poll going for ever. */
  async *#readNew(journal: Journal, mode: PollMode, signal: AbortSignal): AsyncGenerator<Work> {
    for (let end: number | undefined, isDone = false; !isDone;) {
      const listing = await journal.read((queries) => {
        this.storedBytes = queries.storedBytes();
        return this.#scan.listNew(queries);
      }, signal);
      const { rows, lastRowid } = listing;
      const last = rows.at(-1)?.rowid ?? lastRowid;
      const isLarge = last < lastRowid || rows.reduce((sum, { bytes }) => sum + bytes, 0) > LIVE_BYTES;
      // A journal that has moved away is read at once, since it is about to be closed.
      if (isLarge && mode !== "final" && !this.file.hasMoved) return yield* this.#setAside(journal, signal);
      isDone = last >= (end ??= lastRowid);
      if (rows.length) yield* this.#readListing(journal, listing, mode, signal);
    }
  }

  /** Runs that are under way go ahead of the history around them, the newest first. */
  async *#setAside(journal: Journal, signal: AbortSignal): AsyncGenerator<Work> {
    const after = await journal.read((queries) => this.#scan.setAside(queries), signal);
    const open: StoredSegment[] = [];
    let room = LIVE_BYTES;
    for (let upTo = this.#scan.history?.last ?? 0; upTo > after && room > 0; upTo -= SEGMENTS_PER_READ) {
      for (const row of (await journal.read((queries) => queries.openUpTo(upTo, after), signal)).reverse())
        if (!this.#followed.has(row.id) && row.bytes <= LIVE_BYTES && (room -= row.bytes) > 0) open.unshift(row);
    }
    yield* this.#rows.read(journal, open, "changes", 0, signal);
  }

  async *#readListing(
    journal: Journal,
    { rows, lastRowid, advance, goneId }: Listing,
    mode: PollMode,
    signal: AbortSignal,
  ): AsyncGenerator<Work> {
    const [first, last] = [rows[0]?.rowid ?? lastRowid, rows.at(-1)?.rowid ?? lastRowid];
    const unfollowed = rows.filter(
      ({ id, runId }) => !this.#followed.has(id) && !this.#options.unwantedRunIds?.has(runId),
    );
    // An estimate from rowids, in which archives leave gaps.
    yield* this.#rows.read(journal, unfollowed, mode, (lastRowid - last) / (last - first + 1), signal);
    if (goneId !== undefined) yield doneWork(this.file.path, [vanished(goneId)]);
    const { gaps, mark } = advance();
    if (mark && mark.rowid >= lastRowid) this.isNew = false;
    const checkpoint = { kind: "checkpoint", of: "journal", mark, gaps } as const;
    if (gaps.length) yield* this.#changeGaps(checkpoint);
    else if (mark) yield doneWork(this.file.path, [checkpoint]);
  }

  /** The change must be committed before any journal is compared with the gaps. */
  *#changeGaps(checkpoint: Checkpoint): Generator<Work> {
    yield doneWork(this.file.path, [checkpoint]);
    yield BARRIER;
    this.#options.onGaps?.();
  }
}
