// The text that Touba gives with a failure. It can hold anything, so it goes into no span: only a terminal may show it.
import type { JsonObject } from "../../json.js";
import type { CheckedEvent } from "./rules/event-rules.js";

const MAX_LENGTH = 2000;
/** How many of a segment's first messages are kept, and of its last: `inspect` shows the first failures and the final one. */
const KEPT = 2500;

export class ErrorMessages {
  readonly byIndex = new Map<number, string>();
  readonly #later: number[] = [];

  add(events: unknown[], passed: CheckedEvent[]): void {
    for (const [nth, { index }] of passed.entries()) {
      const { message } = events[nth] as JsonObject;
      if (typeof message !== "string" || !message.trim()) continue;
      if (this.byIndex.size >= KEPT && this.#later.push(index) > KEPT) this.byIndex.delete(this.#later.shift()!);
      this.byIndex.set(index, message.length > MAX_LENGTH ? `${message.slice(0, MAX_LENGTH)}…` : message);
    }
  }
}
