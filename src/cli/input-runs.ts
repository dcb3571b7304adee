// The whole runs of some inputs, with their spans, for the commands that show runs.
import { tmpdir } from "node:os";
import type { Messages } from "../analysis/failure-trail.js";
import { type Run, type SegmentFacts, segmentFactsOf } from "../analysis/run.js";
import { RunJoiner } from "../analysis/run-joiner.js";
import { Conversion } from "../ingest/conversion.js";
import { refusalMessage } from "../ingest/messages.js";
import type { ReadSettings } from "../ingest/settings.js";
import type { Refusal, SegmentSummary } from "../model/items.js";
import type { SpanBlock } from "../model/source.js";
import { Spool } from "../sources/bytes.js";
import { printable } from "../text.js";
import { progressLine, remarksOf } from "./tally-report.js";
import { tell, withProgress } from "./terminal.js";
import { unwantedRunIds, type Wanted } from "./unwanted-runs.js";

export interface InputSegment extends SegmentFacts {
  source: string;
  /** It was read from a journal, or through a reference to one. */
  hasJournalRow: boolean;
  summary: SegmentSummary;
  messages: Messages | undefined;
  /** Good while its run is being taken, or after `keep` until the reader is closed. */
  blocks(): Iterable<Buffer>;
  isKept: boolean;
}

export type InputRun = Run<InputSegment>;

export function* buffersOf(blocks: Iterable<SpanBlock>): Generator<Buffer> {
  for (const { block } of blocks) yield block;
}

export class InputRuns {
  readonly conversion: Conversion;
  /** The ids of the runs that were refused, where those are known. */
  readonly refusedIds = new Set<Refusal["runId"]>();
  readonly #settings: ReadSettings;
  readonly #journal: string | undefined;
  readonly #unwanted = new Set<string>();
  readonly #tellRefusal: (message: string) => void;
  readonly #spool = new Spool(tmpdir());

  constructor(settings: ReadSettings, journal: string | undefined, tellRefusal: (message: string) => void = tell) {
    this.#tellRefusal = tellRefusal;
    // A run would lose the segments that ended before `since`.
    this.#settings = { ...settings, since: undefined };
    this.#journal = journal;
    this.conversion = new Conversion(this.#settings, { takesOpenRuns: true, journal, unwantedRunIds: this.#unwanted });
  }

  /** The inputs hold runs that were not read, since they were not wanted. */
  get hasOthers(): boolean {
    return this.#unwanted.size > 0;
  }

  get remarks(): string[] {
    const { tally } = this.conversion;
    return remarksOf(tally, tally.runs > 0 || this.hasOthers);
  }

  /** Runs that paused, or are open, come last. Refusals are told as they are met. More than the `wanted` may come. */
  async read(inputs: string[], wanted: Wanted, take: (run: InputRun) => void): Promise<void> {
    for (const runId of await unwantedRunIds(inputs, wanted, (files) => this.#runIdsIn(files)))
      this.#unwanted.add(runId);
    const joiner = new RunJoiner<InputSegment>();
    const silentSince = Date.now() - this.#settings.abandonAfterMillis;
    const read = (): Promise<void> =>
      this.conversion.read(inputs, (converted) => {
        if (converted.kind === "refused") {
          this.refusedIds.add(converted.refusal.runId);
          return this.#tellRefusal(printable(refusalMessage(converted.source, converted.refusal)));
        }
        const { source, run: segment, traceId, blocks } = converted;
        const part = Object.assign(segmentFactsOf(traceId, segment, silentSince), {
          source,
          hasJournalRow: segment.segmentId !== undefined,
          summary: segment.summary,
          messages: segment.messages,
          blocks: () => buffersOf(blocks),
          isKept: false,
        });
        const run = joiner.add(part, segment, source);
        if (run) take(run);
        else this.#keep(part);
      });
    await withProgress(() => progressLine(this.conversion), read);
    for (const run of joiner.end()) take(run);
  }

  keep(run: InputRun): InputRun {
    for (const segment of run.segments) if (!segment.isKept) this.#keep(segment);
    return run;
  }

  close(): void {
    this.#spool.close();
  }

  async #runIdsIn(files: string[]): Promise<(string | undefined)[]> {
    const runIds: (string | undefined)[] = [];
    await new Conversion(this.#settings, { takesOpenRuns: true, journal: this.#journal }).read(files, (converted) => {
      if (converted.kind === "run") runIds.push(converted.run.summary.runId);
    });
    return runIds;
  }

  #keep(segment: InputSegment): void {
    const spool = this.#spool;
    const ends = [spool.size];
    for (const block of segment.blocks()) {
      spool.add(block);
      ends.push(spool.size);
    }
    segment.isKept = true;
    segment.blocks = function* () {
      for (let nth = 1; nth < ends.length; nth++) yield spool.read(ends[nth - 1]!, ends[nth]!);
    };
  }
}
