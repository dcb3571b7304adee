import { costOf, Costs } from "../../analysis/cost.js";
import { Outline } from "../../analysis/outline.js";
import { COST_KEYS } from "../../analysis/prices.js";
import { SegmentStory } from "../../analysis/segment-story.js";
import { storyOf } from "../../analysis/story.js";
import type { Story } from "../../analysis/story-types.js";
import { Skimmer } from "../../otlp/skim.js";
import { counted, printable } from "../../text.js";
import type { InputRun, InputSegment } from "../input-runs.js";
import { costRows, costTable } from "./cost-text.js";
import { listLine } from "./run-list.js";
import type { Screen } from "./screen.js";
import { messageLines, storyLines } from "./story-text.js";
import { waterfall } from "./waterfall.js";

export type View = "story" | "list" | "json";

export interface Options {
  cost: boolean;
  maxSpans: number;
}

const costSkimmer = new Skimmer(COST_KEYS);

function segmentStoryOf(segment: InputSegment): SegmentStory {
  const story = new SegmentStory(segment.traceId, segment.format, segment.messages);
  for (const block of segment.blocks()) story.add(block);
  return story.end(segment);
}

const storyOfRun = ({ segments, isWaiting }: InputRun): Story => storyOf(segments.map(segmentStoryOf), isWaiting);

/** Turns runs into text as they come, so that their spans need not be kept, and gives it oldest first. */
export class Inspection {
  readonly #options: Options;
  readonly #screen: Screen;
  readonly #costs = new Costs();
  readonly #texts: { start: number; text: string }[] = [];
  readonly #counts = { failed: 0, waiting: 0, running: 0 };

  constructor(options: Options, screen: Screen) {
    this.#options = options;
    this.#screen = screen;
  }

  get count(): number {
    return this.#texts.length;
  }

  add(run: InputRun, view: View): void {
    // Escapes are JSON too, and `stringify` leaves some control characters as they are.
    const lines = view === "json" ? [printable(JSON.stringify(storyOfRun(run)))] : this[view](run);
    this.#texts.push({ start: run.start, text: lines.join("\n") });
    this.#counts.failed += Number(run.error !== undefined);
    this.#counts.waiting += Number(run.isWaiting);
    this.#counts.running += Number(run.status === "running");
    for (const segment of this.#options.cost ? run.segments : [])
      for (const block of segment.blocks())
        for (const cost of costSkimmer.spansOf(block).map(costOf)) if (cost) this.#costs.add(cost);
  }

  /** Each is a line, or several. */
  end(view: View): string[] {
    const [screen, { cost }] = [this.#screen, this.#options];
    const texts = this.#texts.sort((a, b) => a.start - b.start).map(({ text }) => text);
    if (view === "json") {
      const costs = cost ? `,"costs":${printable(JSON.stringify(costRows(this.#costs)))}` : "";
      return ['{"runs":[', ...texts.map((text, nth) => (nth < texts.length - 1 ? `${text},` : text)), `]${costs}}`];
    }
    if (!texts.length) return [];
    const costs = cost ? ["", ...costTable(this.#costs, screen)] : [];
    if (view === "story") return [texts.join("\n\n"), ...costs];
    const counts = Object.entries(this.#counts).filter(([state, count]) => count || state === "failed");
    const facts = [counted(texts.length, "run"), ...counts.map(([state, count]) => `${count} ${state}`)];
    const foot = screen.wrapped([...facts, "--run TRACE shows one"], "", "dim");
    return [listLine(undefined, null, screen), ...texts, ...foot, ...costs];
  }

  story(run: InputRun): string[] {
    const story = storyOfRun(run);
    const rows = run.segments.map((segment) => {
      const outline = new Outline(story, this.#options.maxSpans);
      for (const block of segment.blocks()) outline.add(block);
      return outline.rows();
    });
    return [...storyLines(story, this.#screen), "", ...waterfall(story, rows, this.#screen)];
  }

  /** Only a failed run's spans are read. */
  list(run: InputRun): string[] {
    const cause = run.error === undefined ? null : (segmentStoryOf(run.segments.at(-1)!).cause?.failure ?? null);
    return [listLine(run, cause, this.#screen), ...messageLines(cause?.message, this.#screen)];
  }
}
