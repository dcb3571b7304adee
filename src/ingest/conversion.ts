import { tmpdir } from "node:os";
import type { ReadSettings } from "./settings.js";
import type { Refusal, Segment } from "../model/items.js";
import type { SpanBlock } from "../otlp/block.js";
import type { Spool } from "../sources/bytes.js";
import type { Input } from "./input-jobs.js";
import { InputReader } from "./inputs.js";
import type { Found } from "./jobs.js";
import { MemoryLedger, type SegmentRecord } from "../model/ledger.js";
import { type Caller, Publisher } from "./publisher.js";
import { Readers } from "./readers.js";
import { BEFORE_SINCE } from "./since.js";
import { Tally } from "./tally.js";

const STILL_OPEN = "still open, and not yet silent for --abandon-after";
const REPEATED = "copy of a run that was already read";
/** Each holds its spans in memory until the end. */
const MAX_WAITING_RESUMES = 2000;

export type Converted =
  /** `blocks` must be taken before the next result is asked for. */
  | { kind: "run"; source: string; run: Segment; traceId: string; blocks: Iterable<SpanBlock> }
  | { kind: "refused"; source: string; refusal: Refusal };

interface Held {
  source: string;
  run: Segment;
  staged: Spool | undefined;
}

interface ConversionOptions {
  caller?: Caller;
  /** Files in the input folders that are not inputs. */
  excluded?: string[];
  /** The journal that trace references point into. Without it, the likely ones are tried. */
  journal?: string | undefined;
  /** Take open runs as they stand, however young. */
  takesOpenRuns?: boolean;
  signal?: AbortSignal;
}

/** One pass over some inputs, in which each run comes out once, whole, or not at all. */
export class Conversion {
  readonly tally = new Tally();
  readonly #settings: ReadSettings;
  readonly #options: ConversionOptions;
  readonly #readers: Readers;
  readonly #inputs: InputReader;
  readonly #ledger = new MemoryLedger();
  readonly #publisher: Publisher;
  /** Archives hold frozen copies of runs that later finished, so open runs wait until all has been read. */
  readonly #open = new Map<string, Held>();
  /** A resume may be read before the segment that it continues. */
  readonly #resumes: Held[] = [];

  constructor(settings: ReadSettings, options: ConversionOptions = {}) {
    const { mappings, level, strict, threads, since } = settings;
    this.#settings = settings;
    this.#options = options;
    this.#readers = new Readers({ mappings, level, strict }, threads, tmpdir());
    this.#inputs = new InputReader(this.#readers, since?.millis, options.signal);
    this.#publisher = new Publisher(this.#ledger, mappings);
  }

  get progress(): number {
    return this.#inputs.progress;
  }

  async *read(inputs: Input[]): AsyncGenerator<Converted> {
    try {
      const { excluded, journal } = this.#options;
      for await (const batch of this.#inputs.read(inputs, excluded, journal)) yield* this.#take(batch);
      if (!this.#options.signal?.aborted) yield* this.#finish();
    } finally {
      for (const { staged } of [...this.#open.values(), ...this.#resumes]) staged?.close();
      await this.#readers.rest();
    }
  }

  *#take(batch: Found[]): Generator<Converted> {
    for (const { source, reading, staged, live } of batch) {
      if (reading.kind === "segment") {
        yield* this.#place({ source, run: reading, staged });
        continue;
      }
      if (reading.kind === "refused" && reading.partial && live)
        yield* this.#place({ source, run: reading.partial, staged });
      else staged?.close();
      if (reading.kind === "skipped") this.tally.skip(reading.reason);
      if (reading.kind === "end" || reading.kind === "skipped") continue;
      this.tally.refused++;
      const message = "was removed from the journal, by an archive, before it was read; convert the archive";
      yield {
        kind: "refused",
        source,
        refusal:
          reading.kind === "refused"
            ? reading
            : { ...reading, kind: "refused", code: "SegmentVanished", path: "$", message },
      };
    }
  }

  *#place(held: Held): Generator<Converted> {
    const { run } = held;
    if (run.summary.end < (this.#settings.since?.millis ?? -Infinity)) return this.#drop(held, BEFORE_SINCE);
    if (!run.finished && (run.openSpans?.length || run.segmentId !== undefined)) {
      const key = run.segmentId ?? run.traceId;
      const other = this.#open.get(key);
      const isFurther = !other || other.run.position < run.position;
      if (other) this.#drop(isFurther ? other : held, REPEATED);
      if (isFurther) this.#open.set(key, held);
      return;
    }
    const mayWait = run.segmentId === undefined && this.#resumes.length < MAX_WAITING_RESUMES;
    if (mayWait && run.resumes !== undefined && !this.#ledger.pause(run.resumes)) this.#resumes.push(held);
    else yield* this.#publish(held);
  }

  *#finish(): Generator<Converted> {
    this.#resumes.sort(
      (a, b) => a.run.summary.start - b.run.summary.start || a.run.summary.lastIndex! - b.run.summary.lastIndex!,
    );
    for (const held of this.#resumes.splice(0)) yield* this.#publish(held);
    for (const [key, held] of this.#open) {
      this.#open.delete(key);
      const { summary } = held.run;
      const isDue =
        this.#options.takesOpenRuns ||
        summary.status !== "running" ||
        Date.now() - summary.end >= this.#settings.abandonAfterMillis;
      if (isDue || !this.#publisher.admit(held.run).hasNews) yield* this.#publish(held);
      else this.#drop(held, STILL_OPEN);
    }
  }

  #drop({ staged }: Held, reason: string): void {
    staged?.close();
    this.tally.skip(reason);
  }

  *#publish(held: Held): Generator<Converted> {
    const { source, run, staged } = held;
    const { record, isNew } = this.#publisher.admit(run);
    if (!isNew) return this.#drop(held, REPEATED);
    this.tally.runs++;
    this.tally.note(source, run);
    const blocks = this.#blocks(held, record);
    try {
      yield { kind: "run", source, run, traceId: record.traceId, blocks };
      // The ledger must learn of the run even if the caller has no use for its spans.
      while (!blocks.next().done);
    } finally {
      staged?.close();
    }
  }

  *#blocks({ run, staged }: Held, record: SegmentRecord): Generator<SpanBlock> {
    for (const signed of this.#publisher.publish(run, record, staged, { caller: this.#options.caller, giveUp: true })) {
      this.tally.spans += signed.count;
      yield signed;
    }
  }
}
