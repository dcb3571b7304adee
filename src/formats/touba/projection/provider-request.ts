import { isObject, type JsonObject } from "../../../json.js";

const MICROS = /^\d{1,128}$/;
/** Touba logs at most 1,024 cost events for an attempt. */
const MAX_CHARGES = 16_384;

interface Cost {
  /** Undefined when nothing is settled: an unknown cost is not zero. */
  micros: bigint | undefined;
  currency: string | undefined;
  unsettled: number;
}

/** What the events of one request to a model provider add up to. */
export class ProviderRequest {
  attempts = 0;
  /** False while it is only prepared. A limit or a cancellation can stop it there. */
  wasSent = false;
  provider: unknown;
  model: unknown;
  failure: JsonObject | undefined;
  #resolved = false;
  /** Each charge is logged when reserved and again when settled; the last word counts. */
  readonly charges: Map<unknown, { micros: bigint; currency: string } | undefined> = new Map();

  add(kind: string, payload: JsonObject): void {
    if (kind !== "agent_decision_requested") this.wasSent = true;
    if (kind === "provider_cost_recorded") return this.#charge(payload);
    if (kind === "agent_decision_provider_call_attempted") this.attempts++;
    const metadata = payload.provider_metadata;
    const fromAdapter = kind === "agent_decision_provider_model_resolved";
    if (!isObject(metadata) || (this.#resolved && !fromAdapter)) return;
    this.#resolved = fromAdapter;
    this.provider = metadata.provider_name ?? this.provider;
    this.model = metadata.model_id ?? this.model;
  }

  /** Amounts in another currency than the first cannot be added, and count as unsettled. */
  cost(): Cost {
    const cost: Cost = { micros: undefined, currency: undefined, unsettled: 0 };
    for (const charge of this.charges.values()) {
      if (!charge || charge.currency !== (cost.currency ??= charge.currency)) cost.unsettled++;
      else cost.micros = (cost.micros ?? 0n) + charge.micros;
    }
    return cost;
  }

  #charge({ attempt_id: id, status, cost_micros: micros, currency }: JsonObject): void {
    const key = typeof id === "string" ? id : this.attempts;
    if (this.charges.size >= MAX_CHARGES && !this.charges.has(key)) return;
    const settled =
      (status === "reported" || status === "estimated") && typeof currency === "string" && /^[A-Z]{3}$/.test(currency);
    this.charges.set(
      key,
      settled && typeof micros === "string" && MICROS.test(micros) ? { micros: BigInt(micros), currency } : undefined,
    );
  }
}
