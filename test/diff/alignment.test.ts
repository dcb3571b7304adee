import { expect, test } from "vitest";
import { matchesOf } from "../../src/analysis/diff/alignment.js";
import { Random } from "../support/standin/index.js";

const random = new Random(Number(process.env.SEED ?? 1));
const textOf = (length: number) => [...random.hex(length + 1)].slice(1).map((digit) => parseInt(digit, 16) % 3);

function longestCommon(a, b) {
  let row = Array(b.length + 1).fill(0);
  for (const item of a) {
    const next = [0];
    for (const [at, other] of b.entries()) next.push(item === other ? row[at] + 1 : Math.max(row[at + 1], next[at]));
    row = next;
  }
  return row.at(-1);
}

function checkedMatches(a, b) {
  const matches = matchesOf(a, b);
  const isSound = ([x, y], nth) => a[x] === b[y] && (!nth || (x > matches[nth - 1][0] && y > matches[nth - 1][1]));
  expect(matches.every(isSound)).toBe(true);
  return matches;
}

test("matches are a longest common subsequence", () => {
  for (let round = 0; round < 400; round++) {
    const [a, b] = [textOf(round % 20), textOf(Math.floor(round / 20))];
    expect(checkedMatches(a, b)).toHaveLength(longestCommon(a, b));
  }
});

test("lists with more edits than one search takes are still matched to their ends", () => {
  const a = textOf(12_000);
  const b = a.filter((_, at) => at % 4);
  expect(checkedMatches(a, b).length).toBeGreaterThan(0.9 * b.length);
});
