// The slowest and the costliest calls.
import type { Call, Priced, PricedCall } from "./story-types.js";

const RANKED = 5;

/** The list with one more call, if that belongs in it. Most do not, so a call is made only when it does. */
export function slowestOf(list: Call[], millis: number, call: () => Call): Call[] {
  if (!(millis > (list[RANKED - 1]?.duration_ms ?? 0))) return list;
  return [...list, call()].sort((a, b) => b.duration_ms - a.duration_ms).slice(0, RANKED);
}

const amountOf = ({ cost_micros: amounts }: Priced): [currency: string, micros: number] =>
  Object.entries(amounts)[0] ?? ["", 0];

/** As `slowestOf`, with a ranking for each currency, since amounts in two cannot be compared. */
export function costliestOf(list: PricedCall[], price: Priced, call: () => PricedCall): PricedCall[] {
  const [currency, micros] = amountOf(price);
  const rivals = list.filter(({ cost_micros: amounts }) => currency in amounts);
  const last = rivals[RANKED - 1];
  if (!(micros > (last ? amountOf(last)[1] : 0))) return list;
  return [...list.filter((each) => each !== last), call()].sort(
    (a, b) => amountOf(a)[0].localeCompare(amountOf(b)[0]) || amountOf(b)[1] - amountOf(a)[1],
  );
}
