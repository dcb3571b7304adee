import { assertWellFormed, notation, treesOf } from "../support/trees.js";

/** The trace's lines in the notation of `trees.ts`. Unlike Touba's, its children may outlast their parents. */
export function outline(spans, options?): string[] {
  assertWellFormed(spans.map((span) => ({ ...span, start: 0, end: 0 })));
  return treesOf(spans).flatMap((tree) => notation(tree, options).split("\n"));
}
