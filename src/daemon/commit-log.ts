import { noticeMessage, refusalMessage } from "../ingest/messages.js";
import { type Segment, VANISHED } from "../model/items.js";
import { BEFORE_SINCE } from "../model/verdicts.js";
import { remedy } from "../remedy.js";
import type { Change } from "../store/store-sink.js";
import type { Store } from "../store/store.js";
import { counted } from "../text.js";
import type { Health } from "./health.js";

interface Vanished {
  ids: string[];
  /** How many more there are, whose ids were never seen. */
  unseen: number;
}

/** Counts and logs what has been committed. */
export class CommitLog {
  /** How many refusals were met, new or not. */
  refusals = 0;
  readonly #store: Store;
  readonly #health: Health;
  /** Each code and field is warned of once. */
  readonly #noticed = new Set<string>();
  /** By journal: what has vanished since the last `reportVanished`. */
  readonly #vanished = new Map<string, Vanished>();

  constructor(store: Store, health: Health) {
    this.#store = store;
    this.#health = health;
  }

  note(change: Change): void {
    const { counters, log } = this.#health;
    switch (change.kind) {
      case "published":
        counters.spans_stored += change.spans;
        if (change.segment && change.isNew) counters.runs++;
        if (change.isNew && change.segment?.resumes !== undefined) counters.resumes!++;
        if (change.segment && (change.blocks || change.record.openSpans))
          this.#noteNotices(change.source, change.segment);
        return;
      case "refused":
        return change.refusal.code === VANISHED
          ? void this.#vanishedFrom(change.source).ids.push(change.refusal.segmentId!)
          : this.#noteRefusal(change);
      case "skipped":
        if (change.skip.reason === BEFORE_SINCE) return;
        counters.skipped++;
        return log.write("debug", "skipped", `skipped: ${change.skip.reason}`);
      case "missing":
        if (change.count) this.#vanishedFrom(change.journal).unseen += change.count;
    }
  }

  /** Call it once all sources have been read, since an archive that is watched too may supply what has vanished. */
  reportVanished(): void {
    const { folder } = this.#store;
    for (const [source, { ids, unseen }] of this.#vanished) {
      const count = Math.max(0, unseen) + ids.filter((id) => !this.#store.hasRead(id, source)).length;
      if (!count) continue;
      this.#health.counters.vanished_segments += count;
      const advice = `Add the archive to the watched paths to send them, and run ${remedy(folder, "status", "--wait")} before archiving`;
      const message = `${source}: ${counted(count, "segment")} vanished unread or half read. ${advice}`;
      this.#health.log.write("warn", "segments_vanished", message, { source, count });
    }
    this.#vanished.clear();
  }

  #noteNotices(source: string, { omitted, notices }: Segment): void {
    const { counters, log } = this.#health;
    counters.omitted_values += omitted;
    for (const notice of notices) {
      const kind = `${notice.code} ${notice.field}`;
      const isFirst = !this.#noticed.has(kind);
      this.#noticed.add(kind);
      counters.notices[notice.code] = (counters.notices[notice.code] ?? 0) + notice.count;
      log.write(isFirst ? "warn" : "debug", "notice", noticeMessage(source, notice), { code: notice.code });
    }
  }

  #noteRefusal({ source, refusal, isNew }: Change & { kind: "refused" }): void {
    this.refusals++;
    if (!isNew) return;
    this.#health.counters.quarantined_runs++;
    const fields = { code: refusal.code, source, run_id: refusal.runId };
    this.#health.log.write("error", "run_quarantined", `quarantined: ${refusalMessage(source, refusal)}`, fields);
  }

  #vanishedFrom(journal: string): Vanished {
    if (!this.#vanished.has(journal)) this.#vanished.set(journal, { ids: [], unseen: 0 });
    return this.#vanished.get(journal)!;
  }
}
