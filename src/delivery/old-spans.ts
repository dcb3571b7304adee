import { endMillisOf, SpanCursor } from "../otlp/block.js";

/** Backends search the last hour by default, and some drop older spans. */
const OLD_MILLIS = 3_600_000;

/** Counts the delivered spans that a backend may hide for their age. */
export class OldSpans {
  #spans = 0;
  #oldestMillis = 0;

  add(block: Buffer): void {
    const now = Date.now();
    for (const cursor = new SpanCursor(block); cursor.next();) {
      const ageMillis = now - endMillisOf(block, cursor.body);
      if (ageMillis <= OLD_MILLIS) continue;
      this.#spans++;
      this.#oldestMillis = Math.max(this.#oldestMillis, ageMillis);
    }
  }

  /** What was counted since the last call. */
  take(): { spans: number; ageMillis: number } {
    const counted = { spans: this.#spans, ageMillis: this.#oldestMillis };
    this.#spans = this.#oldestMillis = 0;
    return counted;
  }
}
