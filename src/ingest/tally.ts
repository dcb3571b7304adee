import type { Notice, Segment } from "../model/items.js";

/** What a conversion has met so far. */
export class Tally {
  runs = 0;
  spans = 0;
  refused = 0;
  omitted = 0;
  readonly skipped = new Map<string, number>();
  /** By code and field, each with the first place it was met. */
  readonly notices = new Map<string, Notice & { source: string }>();

  skip(reason: string): void {
    this.skipped.set(reason, (this.skipped.get(reason) ?? 0) + 1);
  }

  note(source: string, { omitted, notices }: Segment): void {
    this.omitted += omitted;
    for (const notice of notices) {
      const key = `${notice.code} ${notice.field ?? ""}`;
      const known = this.notices.get(key);
      if (known) known.count += notice.count;
      else this.notices.set(key, { ...notice, source });
    }
  }
}
