import type { Tally } from "../../ingest/tally.js";
import type { ReadOptions } from "../../model/items.js";
import { printable } from "../../text.js";
import { SentKeys } from "./sent-keys.js";
import { WithheldFields } from "./withheld-fields.js";

const NEVER_READ =
  "All that lies outside the events' fields stays too, unless a key above carries it: " +
  "a result's business data, source paths, and Touba's other databases.";

/** The report of `convert --dry-run --explain`. */
export class Explanation {
  readonly sent = new SentKeys();
  readonly #withheld: WithheldFields;

  constructor(options: ReadOptions) {
    this.#withheld = new WithheldFields(options);
  }

  text(tally: Tally): string {
    const keys = this.sent.sorted();
    const width = Math.max(0, ...keys.map(({ key }) => key.length));
    const lines = [
      "Would leave, besides ids, times and flags (where, key, how often, sample values)",
      ...keys.map(
        ({ place, key, count, samples }) =>
          `  ${place.padEnd(8)}  ${key.padEnd(width)}  ${String(count).padStart(7)}  ${[...samples].join(", ")}`,
      ),
      ...this.#withheld
        .byReason(tally)
        .flatMap(([reason, fields]) => ["", `Withheld. ${reason}`, ...fields.map((field) => `  ${field}`)]),
      "",
      NEVER_READ,
    ];
    return lines.map(printable).join("\n");
  }
}
