import { tmpdir } from "node:os";
import type { ReadOptions, Refusal, Step } from "../../../model/items.js";
import { type ToubaFragment, ReferencedSegment, refusalOf } from "./referenced-segment.js";
import { canonicalDigest } from "../../../canonical-json.js";
import { Spool } from "../../../sources/bytes.js";

const MAX_NAMED_RANGES = 5;

/** Sequence indexes, both included. */
type Range = [first: number, last: number];

interface HeldPage {
  source: string;
  range: Range;
  /** Where its header and events stand in the spool, one to a line. */
  bytes: [start: number, end: number];
}

function inWords(ranges: Range[]): string {
  const named = ranges
    .slice(0, MAX_NAMED_RANGES)
    .map(([first, last]) => (first === last ? first : `${first} to ${last}`));
  const more = ranges.length - named.length;
  return `sequence index ${named.join(", ")}${more ? ` and ${more} more stretches` : ""}`;
}

/** The pages that have been met of one segment. */
export class PageSet {
  /** Messages name the file in which the first page was met. */
  source: string;
  fragment: ToubaFragment;
  pages: HeldPage[] = [];
  /** When its pages last changed, on the monotonic clock. Undefined once they have been refused as they are. */
  changedAt: number | undefined;
  readonly #spool: Spool;

  constructor(source: string, fragment: ToubaFragment, spool: Spool) {
    this.source = source;
    this.fragment = fragment;
    this.#spool = spool;
  }

  /** Undefined when no event is missing. */
  gaps(): Refusal | undefined {
    const { gaps } = this.#coverage();
    if (!gaps.length) return undefined;
    const remedy = `give all the pages together; \`touba trace read --store JOURNAL --reference-json REFERENCE --after ${gaps[0]![0] - 1}\` prints the next`;
    return refusalOf(this.fragment, "TracePagesIncomplete", `no page holds ${inWords(gaps)}; ${remedy}`);
  }

  /** Pages may overlap, as when one was fetched twice, if they agree. */
  *read(options: ReadOptions): Generator<Step> {
    const gaps = this.gaps();
    if (gaps) return yield gaps;
    const { overlaps } = this.#coverage();
    const overlap = { code: "TracePagesOverlap", message: `more than one page holds ${inWords(overlaps)}` };
    if (overlaps.length && options.strict) return yield refusalOf(this.fragment, overlap.code, overlap.message);
    const conflict = this.#conflict();
    if (conflict) return yield refusalOf(this.fragment, "TracePagesConflict", `two pages disagree about ${conflict}`);
    let segment: ReferencedSegment | undefined;
    for (const page of this.pages) {
      const [header, ...bodies] = this.#lines(page);
      segment ??= new ReferencedSegment(this.fragment, header!, options);
      const step = segment.feed(
        bodies.slice(this.fragment.content.reference.start_index + segment.position - page.range[0]),
      );
      if (step.kind === "segment" && overlaps.length) step.notices.push({ ...overlap, count: 1, path: "$.events" });
      yield step;
      if (step.kind !== "spans") return;
    }
  }

  #lines({ bytes }: HeldPage): string[] {
    return this.#spool
      .read(...bytes)
      .toString()
      .split("\n");
  }

  #coverage(): { gaps: Range[]; overlaps: Range[] } {
    const { start_index: start, event_count: count } = this.fragment.content.reference;
    const [gaps, overlaps]: [Range[], Range[]] = [[], []];
    let next = start;
    for (const { range } of this.pages.sort((a, b) => a.range[0] - b.range[0])) {
      const [first, last] = range;
      if (first > next) gaps.push([next, first - 1]);
      if (first < next && first <= last) overlaps.push([first, Math.min(last, next - 1)]);
      next = Math.max(next, last + 1);
    }
    if (next < start + count) gaps.push([next, start + count - 1]);
    return { gaps, overlaps };
  }

  /** Pages are in order, so whatever one repeats is in the page that has reached furthest before it. */
  #conflict(): string | undefined {
    let furthest: { range: Range; lines: string[] } | undefined;
    for (const page of this.pages) {
      const lines = this.#lines(page);
      const [first, last] = page.range;
      if (furthest && lines[0] !== furthest.lines[0]) return "the header";
      for (let index = first; furthest && index <= Math.min(last, furthest.range[1]); index++)
        if (lines[1 + index - first] !== furthest.lines[1 + index - furthest.range[0]])
          return `sequence index ${index}`;
      if (!furthest || last > furthest.range[1]) furthest = { range: page.range, lines };
    }
    return undefined;
  }
}

/** Collects pages, in any order, by the segment that they belong to. Raw events wait here, never in the state folder. */
export class PageSets {
  readonly #sets = new Map<string, PageSet>();
  #spool = new Spool(tmpdir());

  /** In the order of a run's segments, so that a resume finds the pause before it. */
  get all(): PageSet[] {
    const startOf = ({ fragment }: PageSet): number => fragment.content.reference.start_index;
    return [...this.#sets.values()].sort((a, b) => startOf(a) - startOf(b));
  }

  add(source: string, { content: { page, ...content }, ...refusal }: ToubaFragment): void {
    const { header, first, bodies } = page!;
    const key = canonicalDigest(content.reference);
    const set = this.#sets.get(key) ?? new PageSet(source, { ...refusal, content }, this.#spool);
    this.#sets.set(key, set);
    const start = this.#spool.size;
    this.#spool.add(Buffer.from([header, ...bodies].join("\n")));
    set.pages.push({ source, range: [first, first + bodies.length - 1], bytes: [start, this.#spool.size] });
    set.changedAt = performance.now();
  }

  /** Drops the pages of a file that has changed or gone. */
  forget(source: string): void {
    for (const set of this.#sets.values()) {
      if (!set.pages.some((page) => page.source === source)) continue;
      set.pages = set.pages.filter((page) => page.source !== source);
      set.changedAt = performance.now();
      if (!set.pages.length) this.remove(set);
      else if (set.source === source) set.source = set.pages[0]!.source;
    }
  }

  remove({ fragment }: PageSet): void {
    this.#sets.delete(canonicalDigest(fragment.content.reference));
  }

  clear(): void {
    this.#sets.clear();
    this.#spool.close();
    this.#spool = new Spool(tmpdir());
  }
}
