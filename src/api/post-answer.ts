import type { Segment } from "../model/items.js";
import { MIB } from "../limits.js";
import type { Level, Mappings } from "../model/mappings.js";
import { leadingSpans } from "../otlp/block.js";
import type { Staged } from "../model/source.js";
import type { Caller, Publisher } from "../ingest/publisher.js";
import type { RunQueries } from "../query/run-queries.js";
import { runView, type RunView, traceView } from "../query/run-view.js";

/** The runs of one answer share this room for spans. */
const MAX_INLINE_BYTES = 2 * MIB;

export interface AnswerOptions {
  level: Level | "none" | undefined;
  caller: Caller;
}

interface Inline {
  view: RunView;
  level: Level;
  block: Buffer;
  truncated: boolean;
}

function firstSpans(blocks: Iterable<{ block: Buffer }>, room: number): Pick<Inline, "block" | "truncated"> {
  const taken: Buffer[] = [];
  for (const { block } of blocks) {
    if (block.length > room)
      return { block: Buffer.concat(room > 0 ? [...taken, leadingSpans(block, room).block] : taken), truncated: true };
    taken.push(block);
    room -= block.length;
  }
  return { block: Buffer.concat(taken), truncated: false };
}

/**
 * The answer to a POST. A run that was known before is given as the store has it, if it does: so a POST, a fetch and every
 * repeat agree, even where the run was given up on, or the mappings have changed since.
 */
export class PostAnswer {
  readonly #queries: RunQueries;
  readonly #mappings: Mappings;
  readonly #options: AnswerOptions;
  readonly #added: (Inline & { isNew: boolean })[] = [];
  readonly #maxBytes: number;
  #addedBytes = 0;

  constructor(queries: RunQueries, mappings: Mappings, options: AnswerOptions) {
    this.#queries = queries;
    this.#mappings = mappings;
    this.#options = options;
    this.#maxBytes = options.level === "none" ? 0 : MAX_INLINE_BYTES;
  }

  /** Call it before the run is stored, which uses up its spans. */
  add(publisher: Publisher, run: Segment, staged: Staged | undefined): void {
    const { record, isNew } = publisher.admit(run);
    const blocks = this.#maxBytes ? publisher.preview(run, record, staged, this.#options.caller) : [];
    const spans = firstSpans(blocks, this.#maxBytes - this.#addedBytes);
    this.#addedBytes += spans.block.length;
    this.#added.push({ view: runView(record.traceId, run.format, run.summary), level: run.level, isNew, ...spans });
  }

  /** Call it once they are committed. */
  runs(): RunView[] {
    const asked = this.#options.level;
    let room = this.#maxBytes;
    return this.#added.map((added) => {
      const inline = (!added.isNew && this.#retained(added.view.trace_id, room)) || added;
      const { view, level } = inline;
      if (asked === "none") return view;
      const { block, truncated } = firstSpans([inline], room);
      room -= block.length;
      const trace = traceView({ block, level }, asked, this.#mappings[view.format]!);
      return { ...view, trace: truncated || inline.truncated ? { ...trace, truncated: true } : trace };
    });
  }

  #retained(traceId: string, room: number): Inline | undefined {
    const { view, page } = this.#queries.beginning(traceId, room) ?? {};
    return view && page && { view, level: page.level, block: page.block, truncated: page.next !== undefined };
  }
}
