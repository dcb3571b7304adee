// The spans of a segment that are worth a line, in a waterfall or in an answer to a coding agent.
import { isRootSpan, SPAN } from "../otlp/fields.js";
import { IS_INCOMPLETE, LATE_END } from "../otlp/late-ends.js";
import { type SkimmedSpan, Skimmer } from "../otlp/skim.js";
import { WireSpan } from "../otlp/wire-span.js";
import { addPrice, COST_KEYS, noPrice, priceOf } from "./prices.js";
import { inTreeOrder, orderOf, type Placed, type TreeItem } from "./span-tree.js";
import type { Priced, Story } from "./story-types.js";

const NOTED_EVENTS = "approval review refused fallback exceeded cancel rate_limited user_interaction_paused".split(" ");
const KEYS = ["error.type", "touba.sequence.first", "touba.provider.attempts", "touba.payload.decision", IS_INCOMPLETE];
const skimmer = new Skimmer([...KEYS, ...COST_KEYS], ...NOTED_EVENTS);

export interface Row extends TreeItem {
  name: string;
  end: number;
  error: string | undefined;
  isIncomplete: boolean;
  price: Priced | undefined;
  /** Its approvals, refusals, fallbacks and retries. */
  notes: string[];
}

function notesOf({ events, attributes }: SkimmedSpan): string[] {
  const counts = new Map<string, number>();
  for (const { name, attributes: fields } of events) {
    if (name.includes("checkpoint")) continue;
    const decision = fields["touba.payload.decision"];
    const note = name.replace(/^human_/, "").replaceAll("_", " ") + (decision ? `: ${String(decision)}` : "");
    counts.set(note, (counts.get(note) ?? 0) + 1);
  }
  const attempts = Number(attributes["touba.provider.attempts"]);
  return [
    ...(attempts > 1 ? [`${attempts} attempts`] : []),
    ...[...counts].map(([note, count]) => (count > 1 ? `${note} ×${count}` : note)),
  ];
}

/** A late end holds only what was not sent before, and knows better whether that is all. */
function latePrice({ cost_micros: sent }: Priced, late: Priced = noPrice()): Priced {
  addPrice(late, { cost_micros: sent, cost_is_lower_bound: false });
  return late;
}

/**
 * Keeps rows for a segment's first `maxRows` spans, for as many more that have an error or a note, for the calls that
 * the story names, and for the ancestors of all these, which end after them.
 */
export class Outline {
  readonly #rows = new Map<string | null, Row>();
  readonly #maxRows: number;
  readonly #wanted: Set<string | null>;
  #notableLeft: number;
  #spans = 0;

  constructor({ cause, recovered, open_calls: open, slowest, costliest }: Story, maxRows: number) {
    this.#maxRows = this.#notableLeft = maxRows;
    const named = [cause ?? [], recovered, open, slowest, costliest].flat();
    this.#wanted = new Set(named.map(({ span_id: id }) => id));
  }

  add(block: Buffer): void {
    const spans = skimmer.spansOf(block).values();
    for (const wire of WireSpan.of(block)) {
      const span = spans.next().value!;
      const { attributes, start_ms: start, end_ms: end } = span;
      const { id, parentId = null, flags } = wire;
      const [error, notes] = [attributes["error.type"] as string | undefined, notesOf(span)];
      const isIncomplete = attributes[IS_INCOMPLETE] === true;
      if (attributes[LATE_END]) {
        const early = this.#rows.get(parentId);
        if (early) Object.assign(early, { end, error, isIncomplete, notes: [...early.notes, ...notes] });
        if (early?.price) early.price = latePrice(early.price, priceOf(span));
        continue;
      }
      const isNeeded =
        this.#spans++ < this.#maxRows || this.#wanted.has(id) || isRootSpan({ parent_span_id: parentId, flags });
      if (!isNeeded && !((error !== undefined || notes.length) && this.#notableLeft-- > 0)) continue;
      this.#wanted.add(parentId);
      const [name, order] = [wire.text(SPAN.name) ?? "", orderOf(span)];
      this.#rows.set(id, { id, parentId, name, start, end, order, error, isIncomplete, price: priceOf(span), notes });
    }
  }

  /** In the order of a waterfall. */
  rows(): Placed<Row>[] {
    return inTreeOrder([...this.#rows.values()]);
  }
}
