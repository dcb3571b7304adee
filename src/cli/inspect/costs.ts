import type { Span } from "../../otlp/decode.js";
import { fitted, type Screen } from "./screen.js";

interface Sum {
  agent: string;
  /** Undefined for requests whose cost is not known, which is not the same as free. */
  currency: string | undefined;
  micros: number;
  requests: number;
}

const moneyOf = (micros: number, currency: string): string =>
  `${(micros / 1e6).toFixed(6).replace(/0{1,4}$/, "")} ${currency}`;

/** False for encoded spans that need not be decoded for `costOf`. */
export const mayHoldCosts = (block: Buffer): boolean => block.includes("chat") || block.includes("touba.cost.micros");

/** Undefined for a span that is not a provider request. */
export function costOf({ attributes }: Span): Sum | undefined {
  const micros = attributes["touba.cost.micros"] as number | undefined;
  if (micros === undefined && attributes["gen_ai.operation.name"] !== "chat") return undefined;
  return {
    agent: String(attributes["gen_ai.agent.name"] ?? "(no agent)"),
    currency: micros === undefined ? undefined : String(attributes["touba.cost.currency"] ?? "?"),
    micros: micros ?? 0,
    requests: 1,
  };
}

/** Provider requests, summed by agent and currency. Currencies are never added to each other. */
export class Costs {
  readonly #sums = new Map<string, Sum>();

  get sums(): Sum[] {
    return [...this.#sums.values()];
  }

  add({ agent, currency, micros, requests }: Sum): void {
    const key = `${currency} ${agent}`;
    const sum = this.#sums.get(key) ?? { agent, currency, micros: 0, requests: 0 };
    this.#sums.set(key, { ...sum, micros: sum.micros + micros, requests: sum.requests + requests });
  }

  /** Such as `0.02 USD + unknown`; empty without a request. */
  get total(): string {
    return this.#totals().map(amountOf).join(" + ");
  }

  table(screen: Screen): string[] {
    if (!this.#sums.size) return [screen.line("No provider request was made.")];
    const nameWidth = Math.max(5, Math.min(32, screen.width - 29));
    const row = (agent: string, requests: string, cost: string): string =>
      `${fitted(agent, nameWidth)} ${requests.padStart(8)} ${cost.padStart(19)}`;
    const rowOf = (sum: Sum): string => row(sum.agent, String(sum.requests), amountOf(sum));
    return [
      screen.line([row("AGENT", "REQUESTS", "COST"), "dim"]),
      ...this.sums.sort(dearestFirst).map((sum) => screen.line(rowOf(sum))),
      ...this.#totals().map((sum) => screen.line([rowOf(sum), "bold"])),
    ];
  }

  #totals(): Sum[] {
    const totals = new Costs();
    for (const sum of this.#sums.values()) totals.add({ ...sum, agent: "total" });
    return totals.sums.sort(dearestFirst);
  }
}

export const amountOf = ({ micros, currency }: Sum): string => (currency ? moneyOf(micros, currency) : "unknown");

const dearestFirst = (a: Sum, b: Sum): number =>
  Number(!a.currency) - Number(!b.currency) ||
  (a.currency ?? "").localeCompare(b.currency ?? "") ||
  b.micros - a.micros;
