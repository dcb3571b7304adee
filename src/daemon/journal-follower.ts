import { statSync } from "node:fs";
import { JournalSegment, type SegmentRow } from "../formats/touba/journal/journal-segment.js";
import type { Level } from "../model/mappings.js";
import { batchesAfter, segmentJobs } from "../ingest/segment-jobs.js";
import { endedBefore } from "../ingest/since.js";
import type { Work, Works } from "../ingest/threads.js";
import { identityOf, signatureOf } from "../sources/file-entry.js";
import type { JournalQueries, StoredSegment } from "../formats/touba/journal/journal-queries.js";
import { JournalTrouble, requireJournal, troubleOf } from "../formats/touba/journal/journal-trouble.js";
import { Journal } from "../formats/touba/journal/journal.js";
import { sniff } from "../sources/sniff.js";
import type { Intake } from "./intake.js";
import { ScanAnchor } from "./scan-anchor.js";

const PATIENCE_MILLIS = 1000;
/** A file's times can miss a second change soon after the first, so it is read for this long after each. */
const SETTLE_MILLIS = 2000;
/** Segments that were given up on are looked at this often, so that old crashes do not slow each commit's reading. */
const DORMANT_MILLIS = 1000;
const ACTIVE_MILLIS = 60_000;
const IDS_PER_READ = 500;

interface Scan {
  lastRowid: number | undefined;
  isDone: boolean;
}

interface History {
  segments: number;
  events: number;
}

/** Follows one journal file, at a cost that does not depend on its history. */
export class JournalFollower {
  readonly path: string;
  /** Why it could not be read at the last poll. */
  trouble: JournalTrouble | undefined;
  /** Its path no longer leads to it. It gets one more reading, through the connection that is still open. */
  hasMoved = false;
  /** The open segments, with the number of events seen and when that last changed. */
  readonly watched = new Map<string, { eventCount: number; changedAt: number }>();
  /** It has never been read to its end under this path, so it may be an archive of a journal that has. */
  isNew: boolean;
  /** While it is new: whether it holds a segment that is known, and how many others are old enough to fill a gap. */
  #isCopy = false;
  #supplied = 0;
  readonly #identity: string;
  readonly #intake: Intake;
  #journal: Journal | undefined;
  readonly #anchor: ScanAnchor;
  #signature = NaN;
  #changeCounter = 0;
  #changedAt = 0;
  #isBehind = true;
  #dormantCheckedAt = 0;

  constructor(path: string, identity: string, intake: Intake) {
    this.path = path;
    this.#identity = identity;
    this.#intake = intake;
    this.#anchor = new ScanAnchor(intake.store.db, path, identity);
    this.isNew = !this.#anchor.hasMark;
  }

  /** What there is to send, within `--since`. */
  async history(): Promise<History> {
    const history = { segments: 0, events: 0 };
    const since = this.#intake.settings().since?.millis;
    await this.#attempt(async (journal) => {
      for (let after = 0; ;) {
        const [{ rowid, segments, events }, rows] = await journal.read(
          (queries) => [queries.countAfter(after), since === undefined ? [] : queries.segmentsAfter(after)] as const,
        );
        if (!segments) return;
        const early = await endedBefore(journal, rows, since);
        history.segments += segments - early.size;
        history.events += [...early].reduce((sum, { eventCount }) => sum - eventCount, events);
        after = rowid;
      }
    });
    return history;
  }

  /** Makes the next poll look at every segment again. */
  startOver(): void {
    this.#anchor.drop();
    this.#isBehind = true;
  }

  /** Reads what is new. With `thorough`, it does so even if the file looks unchanged. Returns the segments that vanished. */
  async poll(thorough: boolean, signal: AbortSignal): Promise<string[]> {
    const vanished: string[] = [];
    await this.#attempt(
      async (journal) => {
        this.#isBehind = true;
        const grown = await this.#grownSegments(journal, thorough || this.hasMoved, vanished, signal);
        if (grown.length && !(await this.#take(this.#jobs(journal, grown, 0, signal), signal))) return;
        this.#isBehind = !(await this.#readNew(journal, signal));
      },
      () => this.#mayHaveChanged() || thorough || this.#lacksReaders(),
    );
    return vanished;
  }

  close(): void {
    this.#journal?.close();
    this.#journal = undefined;
  }

  async #attempt(read: (journal: Journal) => Promise<void>, isNeeded: () => boolean = () => true): Promise<void> {
    try {
      if (!isNeeded() || (this.hasMoved && !this.#journal)) return;
      await read((this.#journal ??= new Journal(this.path, PATIENCE_MILLIS)));
      this.trouble = undefined;
    } catch (error) {
      if (!(error instanceof JournalTrouble)) throw error;
      this.trouble = error;
      this.#isBehind = true;
      if (error.code === "JournalBusy" || this.hasMoved) return;
      this.close();
      this.#anchor.drop();
    }
  }

  #lacksReaders(): boolean {
    const { open } = this.#intake;
    return (
      !this.trouble && [...open.runs.keys()].some((id) => open.lacksReader(id, this.watched.get(id)?.eventCount ?? 0))
    );
  }

  #mayHaveChanged(): boolean {
    const now = performance.now();
    try {
      const stats = statSync(this.path, { throwIfNoEntry: false });
      this.hasMoved = !stats || identityOf(stats) !== this.#identity;
      if (this.hasMoved) return true;
      const signature = signatureOf(stats!);
      const isPending = this.#isBehind && !this.trouble?.isInContent;
      if (signature === this.#signature) return isPending || now - this.#changedAt < SETTLE_MILLIS;
      [this.#signature, this.#changedAt] = [signature, now];
      const content = sniff(this.path);
      if (content.kind !== "sqlite") return true;
      // Another database may have been written over it. A schema that only looks damaged may be in mid-commit.
      if (content.usesWal || content.schema === "foreign") requireJournal(this.path, content);
      if (content.changeCounter === this.#changeCounter) this.#journal?.forgetPages();
      if (content.changeCounter < this.#changeCounter) this.#anchor.noteWrittenOver();
      this.#changeCounter = content.changeCounter;
      return true;
    } catch (error) {
      throw troubleOf(error);
    }
  }

  async #grownSegments(
    journal: Journal,
    all: boolean,
    vanished: string[],
    signal: AbortSignal,
  ): Promise<StoredSegment[]> {
    const now = performance.now();
    const withDormant = all || now - this.#dormantCheckedAt >= DORMANT_MILLIS;
    if (withDormant) this.#dormantCheckedAt = now;
    const ids: string[] = [];
    for (const [id, { changedAt }] of this.watched)
      if (withDormant || now - changedAt < ACTIVE_MILLIS || this.#intake.open.runs.has(id)) ids.push(id);
    const grown: StoredSegment[] = [];
    for (let from = 0; from < ids.length; from += IDS_PER_READ) {
      const some = ids.slice(from, from + IDS_PER_READ);
      const rows = await journal.read((queries) => some.map((id) => queries.segment(id)), signal);
      for (const [index, row] of rows.entries()) {
        if (!row && this.watched.delete(some[index]!)) vanished.push(some[index]!);
        if (!row) continue;
        const hasChanged = row.closed || row.eventCount !== this.watched.get(row.id)!.eventCount;
        if (hasChanged || this.#intake.open.lacksReader(row.id, row.eventCount)) grown.push(row);
      }
    }
    return grown;
  }

  /** Up to the last row that is there now, so that a busy writer cannot keep a scan going for ever. */
  async #readNew(journal: Journal, signal: AbortSignal): Promise<boolean> {
    const scan: Scan = { lastRowid: undefined, isDone: false };
    while (!scan.isDone) if (!(await this.#take(this.#newJobs(journal, scan, signal), signal))) return false;
    return true;
  }

  /** Runs ahead of the anchor, which moves as the runs are stored. It ends early if an archive takes its place away. */
  async *#newJobs(journal: Journal, scan: Scan, signal: AbortSignal): AsyncGenerator<Work> {
    for (let newest: StoredSegment | undefined; !scan.isDone;) {
      const rows = await journal.read((queries) => {
        scan.lastRowid ??= queries.lastRowid();
        this.#noteFullness(queries);
        if (newest && queries.idAt(newest.rowid) !== newest.id) return undefined;
        return queries.segmentsAfter(newest?.rowid ?? this.#anchor.check(queries));
      }, signal);
      if (!rows) return;
      newest = rows.at(-1);
      const isLast = (scan.isDone = !newest || newest.rowid >= scan.lastRowid!);
      if (!newest) return;
      yield* this.#jobs(journal, rows, batchesAfter(rows, scan.lastRowid!), signal);
      yield this.#onceStored(() => {
        const { store, vanishings } = this.#intake;
        store.db.transaction(() => {
          const missing = this.#anchor.advance(rows, isLast);
          if (missing) vanishings.note(this.path, missing);
          if (isLast && this.#isCopy && this.#supplied) vanishings.recover(this.#supplied);
        });
        this.isNew &&= !isLast;
        if (isLast) this.#supplied = 0;
      });
    }
  }

  #noteFullness(queries: JournalQueries): void {
    const { health, settings } = this.#intake;
    const stored = queries.storedBytes();
    const fullness = stored / settings().journalLimitBytes;
    health.journals.set(this.path, { path: this.path, stored_bytes: stored, fullness });
  }

  #take(works: Works, signal: AbortSignal): Promise<boolean> {
    return this.#intake.take(this.#intake.readers.read(works, signal), signal);
  }

  /** Work that only has an effect, once all before it is in the store. */
  #onceStored(effect: () => void): Work {
    return { outputs: [], bytes: 0, onTaken: () => this.#intake.recorder.onceStored(effect) };
  }

  async *#jobs(journal: Journal, rows: StoredSegment[], more: number, signal: AbortSignal): AsyncGenerator<Work> {
    const { store, settings } = this.#intake;
    const states = store.progress.statesOf(
      rows.map(({ id }) => id),
      this.path,
    );
    const unmet = rows.filter((_, index) => states[index] === "unmet");
    const early = await endedBefore(journal, unmet, settings().since?.millis);
    const gapAt = this.isNew ? store.losses.lastGapAt() : undefined;
    if (gapAt !== undefined) {
      this.#isCopy ||= unmet.length < rows.length;
      this.#supplied += Math.max(0, (await endedBefore(journal, unmet, gapAt)).size - early.size);
    }
    const followed = new Map<SegmentRow, JournalSegment>();
    const due = rows.filter((row, index) => {
      if (states[index] === "done" || early.has(row)) return false;
      const record = states[index] === "begun" ? store.progress.bySegmentId(row.id) : undefined;
      const isAsleep = record ? !record.openSpans && row.eventCount <= record.closedBefore : row.eventCount === 0;
      if (isAsleep && !row.closed) return false;
      if (record || !row.closed) followed.set(row, this.#readerOf(row, journal, record?.level));
      return true;
    });
    yield* segmentJobs(journal, { rows: due, followed, more }, signal);
    yield this.#onceStored(() => this.#watchOpen(rows));
  }

  /** A run goes on at the level that it began at. */
  #readerOf(row: SegmentRow, { modifiedAt }: Journal, level: Level | undefined): JournalSegment {
    const {
      open,
      readers: { options },
    } = this.#intake;
    const reader =
      open.readers.get(row.id) ?? new JournalSegment(row, modifiedAt, { ...options, level: level ?? options.level });
    open.readers.set(row.id, reader);
    return reader;
  }

  #watchOpen(rows: StoredSegment[]): void {
    for (const { id, closed, eventCount } of rows) {
      if (closed || this.#intake.store.progress.isDone(id, this.path)) this.watched.delete(id);
      else if (this.watched.get(id)?.eventCount !== eventCount)
        this.watched.set(id, { eventCount, changedAt: performance.now() });
    }
  }
}
