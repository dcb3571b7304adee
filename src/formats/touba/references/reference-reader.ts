import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { ReadOptions, Refusal } from "../../../model/items.js";
import type { SegmentRow } from "../journal/journal-segment.js";
import { intactBodies } from "../journal/page-rows.js";
import { type ToubaFragment, ReferencedSegment, refusalOf } from "./referenced-segment.js";
import { Spool } from "../../../sources/bytes.js";
import { JournalTrouble } from "../journal/journal-trouble.js";
import { Journal } from "../journal/journal.js";
import type { Output } from "../../../model/source.js";
import { pagesOf } from "../journal/paging.js";
import { nextTurn } from "../../../suspension.js";

/** Where Touba keeps the journal of the project that a file lies in. */
function nearestJournal(source: string): string[] {
  for (let folder = dirname(resolve(source)); ; folder = dirname(folder)) {
    const path = join(folder, ".touba", "traces.sqlite");
    if (existsSync(path)) return [path];
    if (folder === dirname(folder)) return [];
  }
}

/** The journals to look in, when none was named: those that are being read anyway, then the project's. */
export const likelyJournals = (source: string, known: Iterable<string>): string[] => [
  ...new Set([...known, ...nearestJournal(source)].map((path) => resolve(path))),
];

/** Reads the segments that references name. It keeps its journals open, but never locked, until it is closed. */
export class ReferenceReader {
  readonly #journals = new Map<string, Journal>();
  readonly #options: ReadOptions;
  readonly #patienceMillis: number;
  readonly #signal: AbortSignal;

  constructor(options: ReadOptions, patienceMillis: number, signal: AbortSignal) {
    this.#options = options;
    this.#patienceMillis = patienceMillis;
    this.#signal = signal;
  }

  /** An archive may hold a frozen copy of the segment, so the first journal in which it is closed is the one. */
  async read(source: string, fragment: ToubaFragment, paths: string[]): Promise<Output> {
    let trouble: Refusal | undefined;
    for (const path of paths) {
      try {
        const journal = this.#journals.get(path) ?? new Journal(path, this.#patienceMillis);
        this.#journals.set(path, journal);
        const row = await journal.read(
          (queries) => queries.segment(fragment.content.reference.segment_id),
          this.#signal,
        );
        const found = row?.closed ? await this.#readSegment(journal, row, fragment) : undefined;
        if (found) return { source, ...found };
      } catch (error) {
        if (!(error instanceof JournalTrouble)) throw error;
        if (paths.length === 1 || !error.isSomethingElse(path))
          trouble ??= refusalOf(fragment, error.code, `the journal ${path} ${error.message}`);
      }
    }
    const remedy = "give it with --journal, or beside the other inputs";
    const missing = paths.length
      ? refusalOf(
          fragment,
          "TraceSegmentMissing",
          `names a segment that ${paths.join(", ")} does not hold whole. If an archive does, ${remedy}`,
        )
      : refusalOf(fragment, fragment.code, `points into a journal, and no .touba/traces.sqlite is above it; ${remedy}`);
    return { source, item: trouble ?? missing };
  }

  close(): void {
    for (const journal of this.#journals.values()) journal.close();
    this.#journals.clear();
  }

  /** Undefined if an archive takes the segment away meanwhile. */
  async #readSegment(
    journal: Journal,
    row: SegmentRow,
    fragment: ToubaFragment,
  ): Promise<Omit<Output, "source"> | undefined> {
    const { start_index: start, event_count: count } = fragment.content.reference;
    if (row.startIndex !== start || row.eventCount !== count)
      return {
        item: refusalOf(
          fragment,
          "TraceReferenceMismatch",
          `differs from ${journal.path} in where the segment begins or ends`,
        ),
      };
    const segment = new ReferencedSegment(fragment, row.header, this.#options);
    let staged: Spool | undefined;
    try {
      for await (const { page } of pagesOf(journal, row, 0, this.#signal)) {
        this.#signal.throwIfAborted();
        if (!page) break;
        const bodies = intactBodies(page);
        const step = bodies
          ? segment.feed(bodies)
          : refusalOf(fragment, "TraceStorageCorrupt", `names a segment whose rows in ${journal.path} are damaged`);
        if (step.kind !== "spans") {
          const found = { item: step, staged };
          staged = undefined;
          return found;
        }
        (staged ??= new Spool(tmpdir())).add(step.block);
        await nextTurn();
      }
      return undefined;
    } finally {
      staged?.close();
    }
  }
}
