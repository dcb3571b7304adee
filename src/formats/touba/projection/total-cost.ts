import { Attribute } from "../../../mapping/attribute.js";
import { SPAN } from "../../../otlp/fields.js";
import type { Writer } from "../../../otlp/writer.js";
import type { ToubaAttributes } from "./attributes.js";
import type { ProviderRequest } from "./provider-request.js";

/** Keeps the root within its size. Charges in further currencies count as unsettled. */
const MAX_CURRENCIES = 16;

/** By name. A currency is three capital letters, so there cannot be many. */
const totalAttributes = new Map<string, Attribute>();

/** What a segment's requests cost, by currency. */
export class TotalCost {
  #micros: Map<string, bigint> | undefined;
  #unsettled = 0;
  /** Requests that logged no charge. Without a money budget none does, and then there is no total. */
  #unpriced = 0;

  add({ charges, wasSent }: ProviderRequest): void {
    if (!charges.size) return void (this.#unpriced += Number(wasSent));
    const totals = (this.#micros ??= new Map());
    for (const charge of charges.values()) {
      if (!charge || (totals.size >= MAX_CURRENCIES && !totals.has(charge.currency))) this.#unsettled++;
      else totals.set(charge.currency, (totals.get(charge.currency) ?? 0n) + charge.micros);
    }
  }

  /** A copy that counts these requests too. */
  including(requests: ProviderRequest[]): TotalCost {
    const total = new TotalCost();
    total.#micros = this.#micros && new Map(this.#micros);
    total.#unsettled = this.#unsettled;
    total.#unpriced = this.#unpriced;
    for (const request of requests) total.add(request);
    return total;
  }

  /** A mapping that withholds the cost of requests withholds their total too. */
  write(out: Writer, { span }: ToubaAttributes): void {
    if (!this.#micros || !span.totalMicros.exported || !span.micros.exported || !span.currency.exported) return;
    let unsettled = this.#unsettled + this.#unpriced;
    for (const [currency, micros] of this.#micros) {
      const key = `${span.totalMicros.key}.${currency}`;
      let attribute = totalAttributes.get(key);
      if (!attribute) totalAttributes.set(key, (attribute = new Attribute(key, "count", SPAN.attribute)));
      if (Number.isSafeInteger(Number(micros))) attribute.write(out, Number(micros));
      else unsettled++;
    }
    span.totalUnsettled.write(out, unsettled || undefined);
  }
}
