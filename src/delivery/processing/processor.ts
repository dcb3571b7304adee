// Applies a destination's processing to its spans, in this order: sampling, the level, the backend's preset, and the cap
// on a trace's size. Spans arrive in stretches, each of one segment. A stretch is sent, dropped, or put in the waiting
// room until its segment ends, when the decision depends on how the run turns out.
import type { Mappings } from "../../model/mappings.js";
import { EMPTY_BLOCK } from "../../otlp/block.js";
import { WireSpan } from "../../otlp/wire-span.js";
import { sendWithinCap } from "./cap-shares.js";
import { withPreset } from "./preset.js";
import { Sampler, traceStateEdit } from "./sampler.js";
import { type LeftOut, nothingLeftOut, type Processing } from "./settings.js";
import { isIncomplete, isRoot, type Stretch, stretchesOf } from "./stretches.js";
import { type ChildSummaries, summarised } from "./summariser.js";
import { isOutcome } from "./trace-cap.js";
import type { SegmentState, WaitingRoom } from "./waiting-room.js";

/** Records in `state` whether these spans end their segment. */
function noteEnd({ segment, spans }: Stretch, state: SegmentState): void {
  for (const span of spans) {
    if (isRoot(span, segment)) {
      const isUnsealed = span.attribute("webcodex.span.type") !== undefined;
      Object.assign(state, { rootId: span.id, isEnding: true, wasGivenUp: isIncomplete(span), isUnsealed });
    } else if (state.isUnsealed || (state.wasGivenUp && (isOutcome(span) || isIncomplete(span)))) state.isEnding = true;
  }
}

/** Makes one destination's spans from those that are stored. All that it remembers is in its waiting room. */
export class Processor {
  readonly leftOut: LeftOut = nothingLeftOut();
  readonly #processing: Processing;
  readonly #mappings: Mappings;
  readonly #sampler: Sampler | undefined;
  readonly #room: WaitingRoom;
  readonly #send: (span: WireSpan) => void;

  constructor(processing: Processing, mappings: Mappings, room: WaitingRoom, send: (span: WireSpan) => void) {
    this.#processing = processing;
    this.#sampler = processing.sampling && new Sampler(processing.sampling);
    this.#mappings = mappings;
    this.#room = room;
    this.#send = send;
  }

  /** Takes the next spans, in the order stored. With `hasMore`, the last segment may go on in the next block. */
  add(block: Buffer, hasMore: boolean): void {
    const { cut } = this.#room;
    const stretches = [...stretchesOf(block)];
    if (cut !== undefined && stretches[0]?.segment !== cut)
      stretches.unshift({ segment: cut, block: EMPTY_BLOCK, spans: [] });
    const last = hasMore && !stretches.at(-1)?.isLast ? stretches.at(-1) : undefined;
    for (const stretch of stretches) this.#take(stretch, stretch === last);
    if (cut !== last?.segment) this.#room.cut = last?.segment;
  }

  /** Takes whole commits from further on. Their segments must have no earlier spans still to come. */
  addOutOfTurn(block: Buffer): void {
    for (const stretch of stretchesOf(block)) {
      if (stretch.segment === this.#room.cut) this.#room.cut = undefined;
      this.#take(stretch, false);
    }
  }

  #take(stretch: Stretch, isCut: boolean): void {
    const { segment, block, spans } = stretch;
    const room = this.#room;
    const known = room.state(segment);
    const state = known ?? {};
    noteEnd(stretch, state);
    if (this.#sampler) this.#sampler.judge(stretch, state);
    else if (!state.isDropped) state.isKept = true;
    const isSettled = !isCut && (state.isKept ? this.#release(stretch, state) : this.#drop(stretch, state));
    if (isSettled && state.waiting) room.clear(segment);
    if (!isSettled && spans.length) room.add(segment, { block, count: spans.length });
    state.waiting = isSettled ? 0 : (state.waiting ?? 0) + spans.length;
    const isOver = isSettled && state.isEnding && !state.wasGivenUp && !state.isUnsealed;
    if (isSettled) state.isEnding = false;
    if (known || !isOver) room.save(segment, isOver ? undefined : state);
  }

  /** Drops a segment that sampling has not kept. False while a rule may still keep it. */
  #drop({ spans }: Stretch, state: SegmentState): boolean {
    if (!state.isEnding && !state.isDropped) return false;
    if (!state.isDropped) this.leftOut.sampled_out_runs++;
    this.leftOut.sampled_out_spans += (state.waiting ?? 0) + spans.length;
    return (state.isDropped = true);
  }

  /** Sends a kept segment's spans. False if they must wait for its end, when the cap chooses among them. */
  #release(stretch: Stretch, state: SegmentState): boolean {
    const isSummarised = this.#processing.isSummarised && !state.isUnsummarised;
    let { childSummaries } = state;
    // The cap may read the spans several times, so each reading starts from a copy of the saved summaries.
    const spans = (): Iterable<WireSpan> => {
      childSummaries = isSummarised ? structuredClone(state.childSummaries ?? {}) : undefined;
      return this.#shaped(stretch, state, childSummaries);
    };
    const { maxTraceBytes, backend } = this.#processing;
    if (maxTraceBytes === undefined || state.isUncapped) for (const span of spans()) this.#send(span);
    else {
      const finish = (span: WireSpan): WireSpan => (backend ? withPreset(backend.preset, span, false).at(-1)! : span);
      const omitted = sendWithinCap(spans, state, { maxTraceBytes, finish, send: this.#send });
      if (omitted === undefined) return false;
      this.leftOut.omitted_spans += omitted;
    }
    state.childSummaries = childSummaries;
    return true;
  }

  /** The spans that are waiting and the new ones, as the destination gets them. */
  *#shaped(stretch: Stretch, state: SegmentState, childSummaries: ChildSummaries | undefined): Generator<WireSpan> {
    const [{ traceState, rootId }, { backend }] = [state, this.#processing];
    const sampledState = traceState ? traceStateEdit(traceState) : undefined;
    for (const stored of this.#pending(stretch, state)) {
      const span = childSummaries ? summarised(stored, this.#mappings, childSummaries) : stored;
      if (span && backend)
        yield* withPreset(backend.preset, span, rootId !== undefined && span.id === rootId, sampledState);
      else if (span) yield span.edited(sampledState);
    }
  }

  *#pending({ segment, spans }: Stretch, { waiting }: SegmentState): Generator<WireSpan> {
    if (waiting) for (const block of this.#room.blocks(segment)) yield* WireSpan.of(block);
    yield* spans;
  }
}
