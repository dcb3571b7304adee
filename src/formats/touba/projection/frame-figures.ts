import type { Rules } from "../../../mapping/rules.js";
import { CallTally, kindOf } from "../../../model/figures.js";
import type { RunHeader } from "../rules/header-rules.js";
import { attributesOf, type ToubaAttributes } from "./attributes.js";
import type { Frame } from "./frame.js";

/** Counts a segment's calls as their spans show them. What the mappings withhold from a span is not counted either. */
export class FrameFigures {
  readonly #tally = new CallTally();
  readonly #run: RunHeader;
  readonly #firstIndex: number;
  readonly #hasTimes: boolean;
  readonly #rules: Rules;
  readonly #span: ToubaAttributes["span"];

  constructor(run: RunHeader, firstIndex: number, hasTimes: boolean, rules: Rules) {
    this.#run = run;
    this.#firstIndex = firstIndex;
    this.#hasTimes = hasTimes;
    this.#rules = rules;
    this.#span = attributesOf(rules).span;
  }

  /** Takes a frame that has ended. */
  add(frame: Frame, end: number, hasFailed: boolean): void {
    const { type, draft, request } = frame;
    if (!draft || (request ? !request.wasSent : frame.awaitsApproval)) return;
    const kind = kindOf(this.#rules.ref(type)?.operation);
    const name = request ? this.#addCost(this.#tally, frame) : frame.name;
    if (kind) this.#tally.addCall(kind, name, this.#hasTimes ? end - draft.start : undefined, hasFailed);
  }

  /** An open call is not counted yet, but what it has cost is. */
  encode(open: Frame[]): string {
    const unended = new CallTally();
    for (const frame of open) if (frame.draft && frame.request?.wasSent) this.#addCost(unended, frame);
    const version = this.#span.airDigest.allow(this.#run.air_digest);
    return this.#tally.encode(version, this.#firstIndex, this.#hasTimes, unended.calls);
  }

  /** Returns the request's model. */
  #addCost(tally: CallTally, { request, parent }: Frame): string | undefined {
    const span = this.#span;
    let agent = parent;
    while (agent && agent.type !== "agent") agent = agent.parent;
    const { micros, currency, unsettled } = request!.cost();
    const isPriced = span.micros.exported && span.currency.exported && Number.isSafeInteger(Number(micros));
    const model = span.model.allow(request!.model);
    tally.addCost(model, agent?.name, {
      micros: isPriced ? Number(micros) : undefined,
      currency,
      isUnpriced: !isPriced || unsettled > 0,
    });
    return model;
  }
}
