import type { Fragment, ReadOptions, Refusal } from "../../../model/items.js";
import type { Ledger } from "../../../model/ledger.js";
import type { Output } from "../../../model/source.js";
import { JOURNAL_PATIENCE_MILLIS } from "../journal/journal.js";
import { PageSets } from "./page-sets.js";
import { ReferenceReader } from "./reference-reader.js";
import { refusalOf, type ToubaFragment } from "./referenced-segment.js";

/** A daemon tries again at its next poll, and its other sources wait meanwhile. */
const LIVE_PATIENCE_MILLIS = 20;

/** Makes segments of pages and references. Raw events wait here, and never in the state folder. */
export class Assembler {
  /** For each source whose references wait for a locked journal, the reason. */
  readonly obstacles = new Map<string, Refusal>();
  readonly #ledger: Ledger;
  readonly #journalsFor: ((source: string) => string[]) | undefined;
  readonly #pages = new PageSets();
  /** By source. */
  readonly #references = new Map<string, ToubaFragment[]>();

  constructor(ledger: Ledger, journalsFor: ((source: string) => string[]) | undefined) {
    this.#ledger = ledger;
    this.#journalsFor = journalsFor;
  }

  add(source: string, given: Fragment): void {
    const fragment = given as ToubaFragment;
    if (fragment.content.page) this.#pages.add(source, fragment);
    else (this.#references.get(source) ?? this.#references.set(source, []).get(source)!).push(fragment);
  }

  /** The sources that still have a fragment waiting. */
  sources(): Set<string> {
    return new Set([
      ...this.#references.keys(),
      ...this.#pages.all.flatMap(({ pages }) => pages.map(({ source }) => source)),
    ]);
  }

  forget(source: string): void {
    this.#references.delete(source);
    this.obstacles.delete(source);
    this.#pages.forget(source);
  }

  /** Reads the segments that are whole. A set of pages that stays incomplete for `patienceMillis` is refused. */
  async *complete(options: ReadOptions, patienceMillis: number, signal: AbortSignal): AsyncGenerator<Output> {
    yield* this.#completePages(options, patienceMillis);
    const startOf = ({ fragment }: { fragment: ToubaFragment }): number => fragment.content.reference.start_index;
    const references = [...this.#references].flatMap(([source, list]) =>
      list.map((fragment) => ({ source, fragment })),
    );
    this.#references.clear();
    this.obstacles.clear();
    const reader = new ReferenceReader(
      options,
      patienceMillis ? LIVE_PATIENCE_MILLIS : JOURNAL_PATIENCE_MILLIS,
      signal,
    );
    try {
      // In the order of a run's segments, so that a resume finds the pause before it.
      for (const { source, fragment } of references.sort((a, b) => startOf(a) - startOf(b))) {
        if (this.#isDone(source, fragment)) continue;
        const output = this.#journalsFor
          ? await reader.read(source, fragment, this.#journalsFor(source))
          : { source, item: refusalOf(fragment, fragment.code, fragment.message) };
        const isBlocked = output.item.kind === "refused" && /^Journal(?:Busy|Hot)$/.test(output.item.code);
        if (isBlocked) this.add(source, fragment);
        if (isBlocked && patienceMillis) this.obstacles.set(source, output.item as Refusal);
        else yield output;
      }
    } finally {
      reader.close();
    }
  }

  close(): void {
    this.#pages.clear();
  }

  /** A set that was refused stays, since a page may yet come or be mended. */
  *#completePages(options: ReadOptions, patienceMillis: number): Generator<Output> {
    for (const set of this.#pages.all) {
      const { source, fragment, changedAt } = set;
      if (this.#isDone(source, fragment)) this.#pages.remove(set);
      else if (changedAt !== undefined && (!set.gaps() || performance.now() - changedAt >= patienceMillis)) {
        set.changedAt = undefined;
        for (const item of set.read(options)) {
          if (item.kind !== "spans" && item.kind !== "refused") this.#pages.remove(set);
          yield { source, item: item.kind === "refused" ? { ...item, isProvisional: true } : item };
        }
      }
    }
    if (!this.#pages.all.length) this.#pages.clear();
  }

  #isDone(source: string, { content }: ToubaFragment): boolean {
    return this.#ledger.statesOf([content.reference.segment_id], source)[0] === "done";
  }
}
