// A retained run's story. A long run is read in pages, between which the daemon's thread goes on exporting.
import { Outline, type Row } from "../analysis/outline.js";
import { type Outcome, SegmentStory } from "../analysis/segment-story.js";
import type { Placed } from "../analysis/span-tree.js";
import { storyOf } from "../analysis/story.js";
import type { Story } from "../analysis/story-types.js";
import { KIB } from "../limits.js";
import type { Segment } from "../model/items.js";
import { assignIds } from "../otlp/block.js";
import { idSeedOf } from "../otlp/trace-context.js";
import { type Moment, readRun } from "../store/retained-runs.js";
import type { Store } from "../store/store.js";
import { nextTurn } from "../suspension.js";
import type { WholeRun } from "./answers.js";
import { runNotFound } from "./errors.js";

const PAGE = { maxSpans: Infinity, maxBytes: 512 * KIB };

export interface StoryContext {
  moment(): Moment;
  /** A live segment's progress is stored only when a span ends. The daemon holds what it has read since. */
  unstored?(traceId: string): Segment | undefined;
}

export class StoredStories {
  readonly #store: Store;
  readonly #context: StoryContext;

  constructor(store: Store, context: StoryContext) {
    this.#store = store;
    this.#context = context;
  }

  async story({ segments, format, waiting_since: waitingSince }: WholeRun): Promise<Story> {
    const told: SegmentStory[] = [];
    for (const { trace_id: traceId } of segments) {
      const story = new SegmentStory(traceId, format);
      told.push(story.end(await this.#read(traceId, story)));
    }
    return storyOf(told, waitingSince !== null);
  }

  async outline(story: Story, traceId: string, maxRows: number): Promise<Placed<Row>[]> {
    const outline = new Outline(story, maxRows);
    await this.#read(traceId, outline);
    return outline.rows();
  }

  /** The open spans and the outcome are read with the last page, so that a run which moves meanwhile still adds up. */
  async #read(traceId: string, reader: { add(block: Buffer): void }): Promise<Outcome> {
    for (let from: number[] | undefined; ; await nextTurn()) {
      const outcome = this.#store.db.snapshot((): Outcome | undefined => {
        const page = readRun(this.#store, this.#context.moment(), traceId, { ...PAGE, from });
        if (!page) throw runNotFound();
        reader.add(page.block);
        if ((from = page.next)) return undefined;
        const { run_id: runId, entry, status, reason, error, started_at: start, ended_at: end } = page.run;
        const unstored = this.#context.unstored?.(traceId);
        const open = this.#openSpans(traceId, unstored);
        if (open) reader.add(open);
        return {
          runId: runId ?? undefined,
          entry: entry ?? undefined,
          status,
          reason: reason ?? undefined,
          error: error ?? undefined,
          start,
          end: unstored?.summary.end ?? end,
        };
      });
      if (outcome) return outcome;
    }
  }

  /** With the ids that they will be sent with. */
  #openSpans(traceId: string, unstored: Segment | undefined): Buffer | undefined {
    const { openSpans, placement: { parent } = {} } = this.#store.progress.byTraceId(traceId) ?? {};
    if (!openSpans) return undefined;
    // Ids are written in place, and the daemon still needs its own copy without them.
    const spans = Buffer.from(unstored?.openSpans ?? openSpans);
    return assignIds(spans, idSeedOf(traceId, parent), parent?.traceId).block;
  }
}
