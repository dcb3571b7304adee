// What provider requests cost. Currencies are never added to each other, and an unknown cost is not zero.
import type { Span } from "../otlp/decode.js";
import { LATE_END } from "../otlp/late-ends.js";

export interface Cost {
  agent: string;
  /** Undefined for requests whose cost is not known. */
  currency: string | undefined;
  micros: number;
  requests: number;
  /** Some attempt was not settled, so `micros` is the least that it cost. */
  isLowerBound: boolean;
}

/** Undefined for a span that is not a provider request. */
export function costOf({ attributes }: Pick<Span, "attributes">): Cost | undefined {
  const micros = attributes["touba.cost.micros"];
  if (micros === undefined && attributes["gen_ai.operation.name"] !== "chat") return undefined;
  return {
    agent: String(attributes["gen_ai.agent.name"] ?? "(no agent)"),
    currency: micros === undefined ? undefined : String(attributes["touba.cost.currency"] ?? "?"),
    micros: Number(micros ?? 0),
    requests: attributes[LATE_END] ? 0 : 1,
    isLowerBound: Boolean(attributes["touba.cost.unsettled"]),
  };
}

/** By currency, with the unknown last, and then the dearest first. */
const inOrder = (a: Cost, b: Cost): number =>
  Number(!a.currency) - Number(!b.currency) ||
  (a.currency ?? "").localeCompare(b.currency ?? "") ||
  b.micros - a.micros;

/** Sums by agent and currency. */
export class Costs {
  readonly #sums = new Map<string, Cost>();

  add(cost: Cost): void {
    const key = `${cost.currency} ${cost.agent}`;
    const sum = this.#sums.get(key);
    if (!sum) return void this.#sums.set(key, { ...cost });
    sum.micros += cost.micros;
    sum.requests += cost.requests;
    sum.isLowerBound ||= cost.isLowerBound;
  }

  byAgent(): Cost[] {
    return [...this.#sums.values()].sort(inOrder);
  }

  /** One for each currency, with the agent `total`. */
  totals(): Cost[] {
    const totals = new Costs();
    for (const sum of this.#sums.values()) totals.add({ ...sum, agent: "total" });
    return totals.byAgent();
  }
}
