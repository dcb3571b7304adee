import { Costs } from "../../analysis/cost.js";
import type { Converted } from "../../ingest/conversion.js";
import { isDatabase } from "../../formats/touba/journal/index.js";
import { counted } from "../../text.js";
import { costTable } from "./cost-text.js";
import { outlineOf, type RunOutline } from "./run-outline.js";
import type { Screen } from "./screen.js";
import { hasFailed, listLine, SHORT_ID_LENGTH, waterfall } from "./views.js";

export interface Options {
  /** A run id, or the start of a trace id. */
  run: string | undefined;
  failed: boolean;
  cost: boolean;
  maxSpans: number;
}

/** Turns runs into lines as they come: waterfalls of the run that was asked for or of a lone trace, or else a list. */
export class Inspection {
  shown = 0;
  readonly #options: Options;
  readonly #screen: Screen;
  readonly #costs = new Costs();
  #failed = 0;
  /** The first run, until it is known whether it is alone. */
  #first: RunOutline | undefined;
  #isListing = false;

  constructor(options: Options, screen: Screen) {
    this.#options = options;
    this.#screen = screen;
  }

  add({ source, run, traceId, blocks }: Converted & { kind: "run" }): string[] {
    const { run: wanted, failed, maxSpans } = this.#options;
    const isWanted = (id: string): boolean =>
      id === run.summary.runId || (id.length >= SHORT_ID_LENGTH && traceId.startsWith(id));
    if ((failed && !hasFailed(run.summary)) || (wanted !== undefined && !isWanted(wanted))) return [];
    const mayBeAlone = !this.shown++ && !(run.segmentId !== undefined && isDatabase(source));
    const outline = outlineOf(traceId, run.summary, blocks, wanted !== undefined || mayBeAlone ? maxSpans : 0);
    this.#failed += Number(hasFailed(run.summary));
    for (const sum of outline.costs.byAgent()) this.#costs.add(sum);
    if (wanted !== undefined) return [...(this.shown > 1 ? [""] : []), ...waterfall(outline, this.#screen)];
    if (mayBeAlone) return ((this.#first = outline), []);
    const due = this.#isListing ? [outline] : [undefined, ...(this.#first ? [this.#first] : []), outline];
    this.#isListing = true;
    return due.map((each) => listLine(each, this.#screen));
  }

  end(): string[] {
    const screen = this.#screen;
    const costs = this.#options.cost && this.shown ? ["", ...costTable(this.#costs, screen)] : [];
    if (!this.#isListing) return [...(this.#first ? waterfall(this.#first, screen) : []), ...costs];
    const facts = [counted(this.shown, "run"), `${this.#failed} failed`, "--run TRACE shows one"];
    return [...screen.wrapped(facts, "", "dim"), ...costs];
  }
}
