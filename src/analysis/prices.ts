// What calls and runs cost, in the shape that a story gives it.
import type { Span } from "../otlp/decode.js";
import { COST_MICROS, LATE_END } from "../otlp/late-ends.js";
import { costOf } from "./cost.js";
import type { Priced } from "./story-types.js";

/** The attributes that `costOf` reads. */
export const COST_KEYS: string[] = [
  COST_MICROS,
  LATE_END,
  "touba.cost.currency",
  "touba.cost.unsettled",
  "gen_ai.operation.name",
  "gen_ai.agent.name",
];

export const noPrice = (): Priced => ({ cost_micros: {}, cost_is_lower_bound: false });

/** Undefined for a span that is not a provider request. */
export function priceOf(span: Pick<Span, "attributes">): Priced | undefined {
  const cost = costOf(span);
  if (!cost) return undefined;
  const { currency, micros, isLowerBound } = cost;
  return { cost_micros: currency ? { [currency]: micros } : {}, cost_is_lower_bound: isLowerBound || !currency };
}

export function addPrice(sum: Priced, { cost_micros: amounts, cost_is_lower_bound: isLowerBound }: Priced): void {
  for (const currency in amounts) sum.cost_micros[currency] = (sum.cost_micros[currency] ?? 0) + amounts[currency]!;
  sum.cost_is_lower_bound ||= isLowerBound;
}

/** The millionths in a text such as `0.05`. */
export const microsOrNaN = (text: string): number =>
  /^(?:\d+\.?\d*|\.\d+)$/.test(text) ? Math.round(Number(text) * 1e6) : NaN;

export const amountText = (micros: number, currency: string): string =>
  `${(micros / 1e6).toFixed(6).replace(/0{1,4}$/, "")} ${currency}`;

/** Such as `≥ 0.01 EUR + 0.02 USD` or `unknown`; empty without a request. */
export function priceText({ cost_micros: amounts, cost_is_lower_bound: isLowerBound }: Priced): string {
  const texts = Object.keys(amounts)
    .sort()
    .map((currency) => amountText(amounts[currency]!, currency));
  if (!isLowerBound) return texts.join(" + ");
  return texts.length ? `≥ ${texts.join(" + ")}` : "unknown";
}
