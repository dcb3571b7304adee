// Finds the runs among the segments of some inputs. The store follows the same rules as segments come: see store/waits.ts.
import { dirname } from "node:path";
import { PAUSE_REASONS, type Segment } from "../model/items.js";
import { canFollow, isRetry, uniqueIdOf } from "../model/resumes.js";
import { inRunOrder, type Run, runOf, type SegmentFacts } from "./run.js";

interface Link<Part> {
  facts: Part;
  resumes: string | undefined;
  pauses: string[];
  folder: string;
  /** The segments of its run, in one array for all of them. */
  run: Link<Part>[];
}

function join<Part extends SegmentFacts>({ run }: Link<Part>, later: Link<Part>): void {
  if (run === later.run) return;
  for (const link of later.run) (link.run = run).push(link);
}

/** `Part` may hold more than the facts. Those that paused, resumed or are open are kept until `end`. */
export class RunJoiner<Part extends SegmentFacts = SegmentFacts> {
  #links: Link<Part>[] = [];

  /** Returns the run of a segment that no other can belong to. Segments may come in any order. */
  add(facts: Part, { resumes, pauses = [], summary }: Segment, source: string): Run<Part> | undefined {
    if (resumes === undefined && !PAUSE_REASONS.has(summary.reason) && summary.status !== "running")
      return runOf([facts]);
    const link: Link<Part> = { facts, resumes, pauses, folder: dirname(source), run: [] };
    link.run.push(link);
    this.#links.push(link);
    return undefined;
  }

  /** The other runs, oldest first. */
  end(): Run<Part>[] {
    const links = this.#links.sort(({ facts: a }, { facts: b }) => a.start - b.start || inRunOrder(a, b));
    this.#links = [];
    const waiting = new Map<string, Link<Part>[]>();
    const lastResumed = new Map<string, Link<Part>>();
    const byUniqueId = new Map<string, Link<Part>>();
    // A pause is listed as soon as a resume could follow it, which by another clock may be before it began.
    let listed = 0;
    for (const link of links) {
      const { facts, resumes } = link;
      const id = uniqueIdOf(facts.runId);
      const earlier = id === undefined ? undefined : byUniqueId.get(id);
      if (id !== undefined) byUniqueId.set(id, link);
      if (resumes === undefined) {
        if (earlier?.run.every((each) => each.resumes !== undefined)) join(earlier, link);
        continue;
      }
      for (let next; (next = links[listed]) && canFollow(next.facts.start, facts); listed++)
        for (const key of next.pauses) (waiting.get(key) ?? waiting.set(key, []).get(key)!).push(next);
      const tried = lastResumed.get(resumes);
      const before =
        takePause(waiting.get(resumes) ?? [], link) ?? (tried && isRetry(facts, tried.facts) ? tried : earlier);
      if (before) join(before, link);
      lastResumed.set(resumes, link);
    }
    return links.flatMap((link) => (link.run[0] === link ? [runOf(link.run.map(({ facts }) => facts))] : []));
  }
}

/** Runs with a counter for their id can pause alike. The likeliest is in the same folder, and the last before the resume. */
function takePause<Part extends SegmentFacts>(pauses: Link<Part>[], resume: Link<Part>): Link<Part> | undefined {
  while (pauses.at(-1)?.facts.isResumed) pauses.pop();
  const { facts, folder, run } = resume;
  const fits = (pause: Link<Part>): boolean =>
    !pause.facts.isResumed && pause.run !== run && canFollow(pause.facts.end, facts);
  const likeliest = (isNear: (pause: Link<Part>) => boolean): Link<Part> | undefined =>
    pauses.findLast((pause) => fits(pause) && isNear(pause) && pause.facts.end <= facts.start) ??
    pauses.find((pause) => fits(pause) && isNear(pause));
  const pause = likeliest((each) => each.folder === folder) ?? likeliest(() => true);
  if (pause) pause.facts.isResumed = true;
  return pause;
}
