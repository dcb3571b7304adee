const MAX_NEAREST = 4;

function pairsIn(word: string): Set<string> {
  return new Set(Array.from({ length: word.length - 1 }, (_, at) => word.slice(at, at + 2)));
}

/** The few words that are most like a mistyped one, by the pairs of letters that they share with it (Dice's measure). */
export function nearest(typed: string, words: Iterable<string>): string[] {
  const wanted = pairsIn(typed.toLowerCase());
  const scored = Array.from(words, (word) => {
    const pairs = [...pairsIn(word)];
    return { word, score: pairs.filter((pair) => wanted.has(pair)).length / (pairs.length + wanted.size) };
  });
  return scored
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, MAX_NEAREST)
    .map(({ word }) => word);
}
