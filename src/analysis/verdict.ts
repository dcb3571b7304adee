// What a comparison has found, in words, for the terminal and the console alike.
import { type Pair, type Shift, SHIFT_PHRASES } from "./stats-types.js";

const MAX_NAMED = 3;

/** Such as `Order fails more often and is slower.`, for the first few rows that have moved this way. */
export function changesOf(rows: (Pair & { name: string })[], shift: NonNullable<Shift>): string[] {
  const list = new Intl.ListFormat("en-GB");
  const sentences = rows.flatMap(({ name, shifts }) => {
    const phrases = Object.entries(SHIFT_PHRASES[shift]).filter(
      ([key]) => shifts[key as keyof Pair["shifts"]] === shift,
    );
    return phrases.length ? [`${name} ${list.format(phrases.map(([, phrase]) => phrase))}.`] : [];
  });
  return sentences.slice(0, MAX_NAMED);
}
