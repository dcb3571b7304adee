import type { Cost, Costs } from "../../analysis/cost.js";
import { amountText } from "../../analysis/prices.js";
import { fitted, type Screen } from "./screen.js";

const amountOf = ({ micros, currency, isLowerBound }: Cost): string =>
  currency ? `${isLowerBound ? "≥ " : ""}${amountText(micros, currency)}` : "unknown";

/** The table's rows, for JSON. */
export const costRows = (costs: Costs): object[] =>
  costs.byAgent().map(({ agent, requests, currency, micros, isLowerBound }) => ({
    agent,
    requests,
    cost_micros: currency ? { [currency]: micros } : {},
    cost_is_lower_bound: isLowerBound || !currency,
  }));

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
