import { EMPTY_BLOCK } from "../../otlp/block.js";
import { MIB } from "../../limits.js";
import type { Mappings } from "../../model/mappings.js";
import type { Batch } from "../outbox.js";
import { Processor } from "./processor.js";
import type { LeftOut, Processing } from "./settings.js";
import { MemoryWaitingRoom } from "./waiting-room.js";

/** Processes a conversion's spans for one output, a request's worth at a time. */
export class ConversionProcessor {
  readonly #processor: Processor;
  readonly #made: Buffer[] = [];
  readonly #given: Buffer[] = [];
  #givenBytes = 0;

  constructor(processing: Processing, mappings: Mappings) {
    this.#processor = new Processor(processing, mappings, new MemoryWaitingRoom(), ({ frame }) =>
      this.#made.push(frame),
    );
  }

  get leftOut(): LeftOut {
    return this.#processor.leftOut;
  }

  /** Returns what can be sent so far. */
  add({ block }: Batch): Batch {
    this.#given.push(block);
    return (this.#givenBytes += block.length) < MIB ? { block: EMPTY_BLOCK, count: 0 } : this.#process(true);
  }

  /** Returns the rest. */
  finish(): Batch {
    return this.#process(false);
  }

  #process(hasMore: boolean): Batch {
    this.#processor.add(Buffer.concat(this.#given.splice(0)), hasMore);
    this.#givenBytes = 0;
    return { count: this.#made.length, block: Buffer.concat(this.#made.splice(0)) };
  }
}
