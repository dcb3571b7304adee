import type { SpanNode } from "./span-tree.js";

function money(micros: number, currency: string): string {
  const amount = (micros / 1e6).toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
  return currency === "USD" ? `$${amount}` : `${amount} ${currency}`.trim();
}

/** What the model calls among these cost, by currency. An unknown cost is not zero. Undefined if there is no model call. */
export function costOf(nodes: SpanNode[]): string | undefined {
  const totals = new Map<string, number>();
  let isPartial = false;
  for (const { type, span } of nodes) {
    if (type !== "model") continue;
    const {
      "touba.cost.micros": micros,
      "touba.cost.currency": currency = "",
      "touba.cost.unsettled": unsettled,
    } = span!.attributes;
    if (micros === undefined || unsettled) isPartial = true;
    if (micros !== undefined) totals.set(String(currency), (totals.get(String(currency)) ?? 0) + Number(micros));
  }
  if (!totals.size) return isPartial ? "unknown" : undefined;
  return `${isPartial ? "≥ " : ""}${[...totals].map(([currency, micros]) => money(micros, currency)).join(" + ")}`;
}
