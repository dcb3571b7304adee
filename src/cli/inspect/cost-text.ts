import type { Cost, Costs } from "../../analysis/cost.js";
import { fitted, type Screen } from "./screen.js";

export function amountOf({ micros, currency, isLowerBound }: Cost): string {
  if (!currency) return "unknown";
  return `${isLowerBound ? "≥ " : ""}${(micros / 1e6).toFixed(6).replace(/0{1,4}$/, "")} ${currency}`;
}

/** Such as `0.02 USD + unknown`; empty without a request. */
export const totalOf = (costs: Costs): string => costs.totals().map(amountOf).join(" + ");

export function costTable(costs: Costs, screen: Screen): string[] {
  const sums = costs.byAgent();
  if (!sums.length) return [screen.line("No provider request was made.")];
  const nameWidth = Math.max(5, Math.min(32, screen.width - 29));
  const row = (agent: string, requests: string, cost: string): string =>
    `${fitted(agent, nameWidth)} ${requests.padStart(8)} ${cost.padStart(19)}`;
  const rowOf = (sum: Cost): string => row(sum.agent, String(sum.requests), amountOf(sum));
  return [
    screen.line([row("AGENT", "REQUESTS", "COST"), "dim"]),
    ...sums.map((sum) => screen.line(rowOf(sum))),
    ...costs.totals().map((sum) => screen.line([rowOf(sum), "bold"])),
  ];
}
