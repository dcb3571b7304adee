import { Costs } from "../../../analysis/cost.js";
import type { SpanNode } from "./span-tree.js";

function money(micros: number, currency: string): string {
  const amount = (micros / 1e6).toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
  return currency === "USD" ? `$${amount}` : `${amount} ${currency}`;
}

/** What the model calls among these cost, by currency. An unknown cost is not zero. Undefined if there is no model call. */
export function costText(nodes: SpanNode[]): string | undefined {
  const costs = new Costs();
  for (const { cost } of nodes) if (cost) costs.add(cost);
  const totals = costs.totals();
  const amounts = totals.flatMap(({ micros, currency }) => (currency ? [money(micros, currency)] : []));
  if (!amounts.length) return totals.length ? "unknown" : undefined;
  const isLowerBound = totals.some((total) => total.isLowerBound || !total.currency);
  return `${isLowerBound ? "≥ " : ""}${amounts.join(" + ")}`;
}
