import { segmentFactsOf } from "../analysis/run.js";
import { RunJoiner } from "../analysis/run-joiner.js";
import type { Converted } from "../ingest/conversion.js";
import { runsText } from "../text.js";

/** Counts the runs among a conversion's segments. */
export class RunCount {
  readonly #joiner = new RunJoiner();
  #whole = 0;
  #segments = 0;

  add({ source, run: segment, traceId }: Converted & { kind: "run" }): void {
    this.#segments++;
    // Reading a segment's figures would be most of the work.
    const summary = { ...segment.summary, figures: undefined, agents: [], tools: [] };
    if (this.#joiner.add(segmentFactsOf(traceId, { ...segment, summary }), segment, source)) this.#whole++;
  }

  /** Call it once, at the end. */
  text(): string {
    return runsText(this.#whole + this.#joiner.end().length, this.#segments);
  }
}
