import { changesOf } from "../../../analysis/verdict.js";
import type { Comparison } from "../../../query/answers.js";
import { printable } from "../../../text.js";
import type { Tone } from "../ui/parts.js";

/** The daemon's judgements of the second version, in words. It goes by workflows, since a new mix of them moves the total. */
export function verdictOf({ rows }: Comparison): { tone: Tone; title: string; words: string } {
  const [worse, better] = [changesOf(rows, "higher"), changesOf(rows, "lower")];
  const words = printable([...worse, ...better].join(" "));
  if (worse.length && better.length) return { tone: "warn", title: "is partly worse", words };
  if (worse.length) return { tone: "bad", title: "is worse", words };
  if (better.length) return { tone: "good", title: "is better", words };
  return {
    tone: "plain",
    title: "is not clearly different",
    words: "For each workflow, chance could explain the gap.",
  };
}
