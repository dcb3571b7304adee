// Nests a flat list of steps by their ids, which name callers and loop iterations. The ids do not show where a branch's
// arm ends, so the arm's steps follow the branch as its siblings.
import { LIMITS } from "../../limits.js";
import { Violation } from "../violation.js";
import type { ProgramStep } from "./response.js";

/** What a step without `t_ms` is given, so that the steps keep their order. */
const INVENTED_MILLIS = 1;

export interface Nest {
  children: StepNode[];
  /** Its own `t_ms`, or its children's time if that is more. */
  millis: number;
  /** The number of the last step inside it. */
  last: number;
  depth: number;
}

export interface StepNode extends Nest {
  step: ProgramStep;
  type: "tool" | "step" | "branch" | "loop";
  /** Steps are numbered from 1; the run is 0. */
  number: number;
  /** The id in its own program, without callers and iterations. */
  name: string;
  /** Of the innermost loop around it. */
  iteration: string | undefined;
  parent: Nest;
}

function typeOf({ calls, decisions }: ProgramStep): StepNode["type"] {
  if (calls !== undefined) return "tool";
  if (!decisions) return "step";
  return decisions.length && decisions.every(({ took }) => took === "continue" || took === "exit") ? "loop" : "branch";
}

/** `call#2/dim#1#4` is the step `dim`, in iterations 1 and 4 of two loops, in the program that `call#2` called. */
export function nestSteps(steps: ProgramStep[], path: string): Nest {
  const root: Nest = { children: [], millis: 0, last: steps.length, depth: 0 };
  const hasCallers = steps.some(({ id }) => id.includes("/"));
  const byId = new Map<string, StepNode>();
  /** The latest step with each id's callers and iterations. A body follows its loop, so the latest one level out is that loop. */
  const latestAt = new Map<string, StepNode>();
  const nodes = steps.map((step, index): StepNode => {
    const { id } = step;
    const callers = id.slice(0, id.lastIndexOf("/") + 1);
    const mark = id.indexOf("#", callers.length);
    const place = mark < 0 ? callers : callers + id.slice(mark);
    const lastMark = mark < 0 ? -1 : place.lastIndexOf("#");
    const outer = mark < 0 ? undefined : latestAt.get(place.slice(0, lastMark));
    const loop = outer?.type === "loop" || outer?.type === "branch" ? outer : undefined;
    // An engine may condense a loop's decisions in words of its own.
    if (loop) loop.type = "loop";
    const parent = loop ?? byId.get(callers.slice(0, -1)) ?? root;
    if (parent.depth >= LIMITS.spanDepth)
      throw new Violation("NestingLimitExceeded", `${path}[${index}]`, `is nested more than ${LIMITS.spanDepth} deep`);
    const node: StepNode = {
      step,
      type: typeOf(step),
      number: index + 1,
      name: id.slice(callers.length, mark < 0 ? undefined : mark),
      iteration: mark < 0 ? undefined : place.slice(lastMark + 1),
      parent,
      children: [],
      millis: 0,
      last: index + 1,
      depth: parent.depth + 1,
    };
    parent.children.push(node);
    if (hasCallers) byId.set(id, node);
    latestAt.set(place, node);
    return node;
  });
  for (const node of nodes.toReversed()) {
    node.millis = Math.max(node.millis, node.step.millis ?? INVENTED_MILLIS);
    node.parent.millis += node.millis;
    node.parent.last = Math.max(node.parent.last, node.last);
  }
  return root;
}
