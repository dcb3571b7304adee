import type { Segment } from "../model/items.js";
import { MIB } from "../limits.js";
import type { Level, Mappings } from "../model/mappings.js";
import { leadingSpans } from "../otlp/block.js";
import type { Staged } from "../model/source.js";
import { isRootUnsent, isSameSpan, placementOf } from "../ingest/placement.js";
import type { Admission, Caller, Publisher } from "../ingest/publisher.js";
import type { RunQueries } from "../query/run-queries.js";
import { runView, type RunView, traceView } from "../query/run-view.js";

/** The runs of one answer share this room for spans. */
const MAX_INLINE_BYTES = 2 * MIB;

export interface AnswerOptions {
  level: Level | "none" | undefined;
  caller: Caller;
  /** With a `traceparent` header: the trace ids of the runs that it was linked to. A repeat is told the same. */
  linked?: string[] | undefined;
}

export interface Posted {
  runs: RunView[];
  /** What became of the request's header, if it had one. */
  traceparent?: { linked: string[]; not_linked: string[]; message?: string };
}

const INVALID = "the traceparent header is not valid, and was ignored";
const TOO_LATE =
  "the runs in not_linked had been sent, read further or linked before, so this request added no link to them. " +
  "To put a journalled run under its caller, end its run id in the traceparent";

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

  /** Call it before the run is stored, and not for a repeat. */
  noteLink(run: Segment, { record, hasNews }: Admission): void {
    const { caller, linked } = this.#options;
    const placement = hasNews && isRootUnsent(record) ? placementOf(record, run, caller) : record.placement;
    if (isSameSpan(caller.link, placement?.link)) linked?.push(record.traceId);
  }

  /** Call it before the run is stored, which uses up its spans. */
  add(publisher: Publisher, run: Segment, staged: Staged | undefined): void {
    const { record, isNew } = publisher.admit(run);
    const { caller, linked } = this.#options;
    // A repeat shows the link that was made, even if the record no longer has it.
    const shown = linked?.includes(record.traceId)
      ? { ...record, placement: { ...placementOf(record, run, {}), link: caller.link } }
      : record;
    const blocks = this.#maxBytes ? publisher.preview(run, shown, staged, {}) : [];
    const spans = firstSpans(blocks, this.#maxBytes - this.#addedBytes);
    this.#addedBytes += spans.block.length;
    this.#added.push({ view: runView(record.traceId, run.format, run.summary), level: run.level, isNew, ...spans });
  }

  /** Call it once they are committed. */
  body(): Posted {
    const runs = this.#runs();
    const { caller, linked } = this.#options;
    if (!linked) return { runs };
    const others = runs.map((run) => run.trace_id).filter((id) => !linked.includes(id));
    const message = caller.link ? (others.length ? TOO_LATE : undefined) : INVALID;
    return { runs, traceparent: { linked, not_linked: others, ...(message && { message }) } };
  }

  #runs(): RunView[] {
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
