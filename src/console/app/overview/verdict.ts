import { type Pair, type Shift, SHIFT_PHRASES } from "../../../analysis/stats-types.js";
import type { Comparison } from "../../../query/answers.js";
import { printable } from "../../../text.js";
import type { Tone } from "../ui/parts.js";

const LIST = new Intl.ListFormat("en-GB");
const MAX_NAMED = 3;

function changesOf(rows: (Pair & { name: string })[], shift: NonNullable<Shift>): string[] {
  return rows.flatMap(({ name, shifts }) => {
    const phrases = Object.entries(SHIFT_PHRASES[shift]).filter(
      ([key]) => shifts[key as keyof Pair["shifts"]] === shift,
    );
    return phrases.length ? [`${printable(name)} ${LIST.format(phrases.map(([, phrase]) => phrase))}.`] : [];
  });
}

/** The daemon's judgements of the second version, in words. It goes by workflows, since a new mix of them moves the total. */
export function verdictOf({ rows }: Comparison): { tone: Tone; title: string; words: string } {
  const [worse, better] = [changesOf(rows, "higher"), changesOf(rows, "lower")];
  const words = [...worse.slice(0, MAX_NAMED), ...better.slice(0, MAX_NAMED)].join(" ");
  if (worse.length && better.length) return { tone: "warn", title: "is partly worse", words };
  if (worse.length) return { tone: "bad", title: "is worse", words };
  if (better.length) return { tone: "good", title: "is better", words };
  return {
    tone: "plain",
    title: "is not clearly different",
    words: "For each workflow, chance could explain the gap.",
  };
}
