import { expect, test } from "vitest";
import { addPrice, noPrice, priceOf, priceText } from "../../src/analysis/prices.js";
import { inTreeOrder } from "../../src/analysis/span-tree.js";
import { fitted } from "../../src/cli/inspect/screen.js";
import { costText } from "../../src/console/app/format.js";

const item = (id, parentId, start = 0, order = 0) => ({ id, parentId, start, order });

test("a tree is depth first, by start and then by order, with orphans at the top", () => {
  const items = [item("c", "a", 1, 2), item("d", "b"), item("b", "a", 1, 1), item("e", "gone", 5), item("a", null)];
  const shown = inTreeOrder(items).map(({ id, depth, size, rank }) => `${id}${depth}${size}${rank}`);
  expect(shown).toEqual(["a041", "b121", "d211", "c112", "e012"]);
});

test("a tree may be deeper than the stack", () => {
  const chain = Array.from({ length: 50_000 }, (_, depth) => item(`${depth}`, `${depth - 1}`));
  expect(inTreeOrder(chain)[0]!.size).toBe(chain.length);
});

test("an unsettled cost makes the total a lower bound", () => {
  const costs = noPrice();
  for (const [currency, unsettled] of [
    ["USD", 0],
    ["USD", 1],
    ["EUR", 0],
  ]) {
    const attributes = {
      "touba.cost.micros": 10_000,
      "touba.cost.currency": currency,
      "touba.cost.unsettled": unsettled,
    };
    addPrice(costs, priceOf({ attributes })!);
  }
  expect(priceText(costs)).toBe("≥ 0.01 EUR + 0.02 USD");
});

test("text is cut between whole characters, as a terminal shows them", () => {
  expect(fitted("🇫🇷🇯🇵🇧🇷", 4)).toBe("🇫🇷… ");
});

test("the console never rounds a lower bound up", () => {
  const text = (micros: number, isLowerBound: boolean) =>
    costText({ cost_micros: { USD: micros }, cost_is_lower_bound: isLowerBound });
  expect([text(7_849_000, true), text(7_849_000, false), text(290_000, true)]).toEqual(["≥ $7.84", "$7.85", "≥ $0.29"]);
});
