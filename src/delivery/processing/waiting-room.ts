import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Batch } from "../outbox.js";
import type { Verdict } from "./sampler.js";
import type { ChildSummaries } from "./summariser.js";

/** What is remembered of a segment between its stretches. It is plain JSON. */
export interface SegmentState extends Verdict {
  /**
   * It began before the cap, or the level, was configured. The parents of its sent spans are unknown, so no span may be
   * left out.
   */
  isUncapped?: boolean;
  isUnsummarised?: boolean;
  /** How many of its spans are waiting. */
  waiting?: number;
  /** Once its root has been seen. */
  rootId?: string;
  /** Its root was incomplete, so more may come at any time. */
  wasGivenUp?: boolean;
  /** It is a WebCodex request, whose jobs may end after its root. */
  isUnsealed?: boolean;
  childSummaries?: ChildSummaries | undefined;
  /** Its end is among the spans that are waiting. */
  isEnding?: boolean;
  /** The next three are kept only under a cap. */
  sentBytes?: number;
  /** The parents of sent spans that have not come yet. */
  awaited?: string[];
  /** It has used the part of the cap that may be sent early, so its other spans wait for its end. */
  isLarge?: boolean;
}

/** Where spans wait until it is known whether they are sent. */
export interface WaitingRoom {
  /** The segment whose spans broke off at the end of the last block. */
  cut: string | undefined;
  state(segment: string): SegmentState | undefined;
  /** Undefined forgets the segment. */
  save(segment: string, state: SegmentState | undefined): void;
  add(segment: string, spans: Batch): void;
  /** In the order in which they were added. */
  blocks(segment: string): Iterable<Buffer>;
  clear(segment: string): void;
}

/** The waiting room of a conversion. Its segments come whole, so only one waits at a time. */
export class MemoryWaitingRoom implements WaitingRoom {
  cut: string | undefined;
  readonly #states = new Map<string, SegmentState>();
  readonly #blocks = new Map<string, Buffer[]>();

  state(segment: string): SegmentState | undefined {
    return this.#states.get(segment);
  }

  save(segment: string, state: SegmentState | undefined): void {
    if (state) this.#states.set(segment, state);
    else this.#states.delete(segment);
  }

  add(segment: string, { block }: Batch): void {
    if (!this.#blocks.has(segment)) this.#blocks.set(segment, []);
    this.#blocks.get(segment)!.push(deflateRawSync(block, { level: 1 }));
  }

  *blocks(segment: string): Iterable<Buffer> {
    for (const packed of this.#blocks.get(segment) ?? []) yield inflateRawSync(packed);
  }

  clear(segment: string): void {
    this.#blocks.delete(segment);
  }
}
