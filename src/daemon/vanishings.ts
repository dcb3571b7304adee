import { remedy } from "../remedy.js";
import type { Store } from "../store/store.js";
import { counted } from "../text.js";
import type { Health } from "./health.js";

/**
 * Segments that left a journal before they were read. Each is on record as a loss at once, but is logged only at the
 * end of the scan, because an archive that is watched too may still supply it.
 */
export class Vanishings {
  readonly #store: Store;
  readonly #health: Health;
  /** By journal. */
  readonly #unreported = new Map<string, { ids: string[]; unknown: number }>();

  constructor(store: Store, health: Health) {
    this.#store = store;
    this.#health = health;
  }

  /** `which` is a segment's id, or how many rows are missing whose ids were never seen. */
  note(journal: string, which: string | number): void {
    this.#store.losses.vanished(journal, which);
    const noted = this.#unreported.get(journal) ?? { ids: [], unknown: 0 };
    this.#unreported.set(journal, noted);
    if (typeof which === "number") noted.unknown += which;
    else noted.ids.push(which);
  }

  /** An archive has supplied this many of the rows whose ids were never seen. */
  recover(count: number): void {
    this.#store.losses.recovered(count);
    for (const noted of this.#unreported.values()) {
      const found = Math.min(count, noted.unknown);
      [noted.unknown, count] = [noted.unknown - found, count - found];
    }
  }

  report(): void {
    const { progress, folder } = this.#store;
    for (const [source, { ids, unknown }] of this.#unreported) {
      const count = unknown + ids.filter((id) => !progress.isDone(id, source)).length;
      if (!count) continue;
      this.#health.counters.vanished_segments += count;
      const advice = `Add the archive to the watched paths to send them, and run ${remedy(folder, "status", "--wait")} before archiving`;
      const message = `${source}: ${counted(count, "segment")} vanished unread or half read. ${advice}`;
      this.#health.log.write("warn", "segments_vanished", message, { source, count });
    }
    this.#unreported.clear();
  }
}
