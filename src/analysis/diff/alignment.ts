// Pairs the items of two lists, as a text diff pairs lines.

/** The search takes time and memory by the square of this. */
const MAX_EDITS = 2000;

/** The places of two items that belong together. */
export type Match = [inA: number, inB: number];

/** Myers's shortest edit. Where that is too long to find, it gives the beginning that got furthest. */
function search<Key>(a: Key[], b: Key[], [fromA, fromB]: Match): { matches: Match[]; end: Match } {
  // For each number of edits and each diagonal, how far into `a` it reaches. Diagonal `nth` has had that many removals.
  const reached: Int32Array[] = [];
  const inB = (edits: number, nth: number, x: number): number => x - fromA + fromB + edits - 2 * nth;
  const startOf = (edits: number, nth: number): [x: number, before: number] => {
    if (!edits) return [fromA, 0];
    const [removed, added] = [(reached[edits - 1]![nth - 1] ?? -2) + 1, reached[edits - 1]![nth] ?? -1];
    return removed > added ? [removed, nth - 1] : [added, nth];
  };
  let best = { edits: 0, nth: 0, x: fromA, y: fromB };
  for (let edits = 0; edits <= MAX_EDITS && (best.x < a.length || best.y < b.length); edits++) {
    const row = (reached[edits] = new Int32Array(edits + 1));
    for (let nth = 0; nth <= edits; nth++) {
      let [x] = startOf(edits, nth);
      let y = inB(edits, nth, x);
      while (x < a.length && y < b.length && a[x] === b[y]) [x, y] = [x + 1, y + 1];
      row[nth] = x;
      if (x <= a.length && y <= b.length && x + y > best.x + best.y) best = { edits, nth, x, y };
    }
  }
  const matches: Match[] = [];
  for (let { edits, nth } = best; edits >= 0; edits--) {
    const [start, before] = startOf(edits, nth);
    for (let x = reached[edits]![nth]! - 1; x >= start; x--) matches.push([x, inB(edits, nth, x)]);
    nth = before;
  }
  return { matches: matches.reverse(), end: [best.x, best.y] };
}

/** Equal keys, in rising order. */
export function matchesOf<Key>(a: Key[], b: Key[]): Match[] {
  // Keys that the other list lacks can match nothing, and would only lengthen the search.
  const placesIn = (keys: Key[], others: Set<Key>): number[] => [...keys.keys()].filter((at) => others.has(keys[at]!));
  const [placesA, placesB] = [placesIn(a, new Set(b)), placesIn(b, new Set(a))];
  const [keysA, keysB] = [placesA.map((at) => a[at]!), placesB.map((at) => b[at]!)];
  const all: Match[] = [];
  for (let from: Match = [0, 0]; from[0] < keysA.length && from[1] < keysB.length;) {
    const { matches, end } = search(keysA, keysB, from);
    for (const [x, y] of matches) all.push([placesA[x]!, placesB[y]!]);
    from = end;
  }
  return all;
}

/** An item of each list, or of only one. */
export type Pair<Item> = [a: Item | undefined, b: Item | undefined];

export type KeyOf<Item> = (item: Item) => unknown;

/** In order: by the first key, then what lies between those pairs by the next key, and so on. */
export function aligned<Item>(a: Item[], b: Item[], [keyOf, ...coarser]: KeyOf<Item>[]): Pair<Item>[] {
  if (!keyOf || !a.length || !b.length)
    return [...a.map((item): Pair<Item> => [item, undefined]), ...b.map((item): Pair<Item> => [undefined, item])];
  const pairs: Pair<Item>[] = [];
  let [nextA, nextB] = [0, 0];
  for (const [x, y] of [...matchesOf(a.map(keyOf), b.map(keyOf)), [a.length, b.length] as Match]) {
    if (x > nextA || y > nextB)
      for (const pair of aligned(a.slice(nextA, x), b.slice(nextB, y), coarser)) pairs.push(pair);
    if (x < a.length) pairs.push([a[x], b[y]]);
    [nextA, nextB] = [x + 1, y + 1];
  }
  return pairs;
}

/** In any order: by the first key, then the rest by the next key, and so on. */
export function paired<Item>(a: Item[], b: Item[], [keyOf, ...coarser]: KeyOf<Item>[]): Pair<Item>[] {
  if (!keyOf) return aligned(a, b, []);
  const waiting = new Map<unknown, Item[]>();
  for (const item of b.toReversed())
    (waiting.get(keyOf(item)) ?? waiting.set(keyOf(item), []).get(keyOf(item))!).push(item);
  const pairs = a.map((item): Pair<Item> => [item, waiting.get(keyOf(item))?.pop()]);
  const taken = new Set(pairs.map(([, partner]) => partner));
  const [leftA, leftB] = [a.filter((_, at) => !pairs[at]![1]), b.filter((item) => !taken.has(item))];
  return [...pairs.filter(([, partner]) => partner), ...paired(leftA, leftB, coarser)];
}
