import { archiveAdvice, type JournalSource } from "../formats/touba/journal/index.js";
import type { PathSource, Trouble } from "../ingest/path-source.js";
import type { Waiting } from "../ingest/waiting.js";
import type { JournalState } from "../query/report.js";
import type { Store } from "../store/store.js";
import { counted } from "../text.js";
import type { Health } from "./health.js";
import type { WatchSettings } from "./settings.js";

const JOURNAL_WARNING_FULLNESS = 0.9;
const STARTED_KEY = "started";

function messageOf({ path, code, message }: Trouble): string {
  if (code === "SourceMissing") return `${path} does not exist yet; waiting for it`;
  return code === "InputUnreadable"
    ? `${path}: ${message}. Run touba-otel as the user that runs Touba`
    : `${path} ${message}`;
}

export const journalStates = ({ journals }: PathSource, limitBytes: number): JournalState[] =>
  journals.flatMap(({ file: { path }, storedBytes: bytes }) =>
    bytes === undefined ? [] : [{ path, stored_bytes: bytes, fullness: bytes / limitBytes }],
  );

/** Tells `Health` and the log how the sources are. */
export class SourceHealth {
  readonly #store: Store;
  readonly #health: Health;
  #troubled = new Set<string>();

  constructor(store: Store, health: Health) {
    this.#store = store;
    this.#health = health;
  }

  review(source: PathSource, { obstacles }: Waiting, { paths, journalLimitBytes }: WatchSettings): void {
    const [health, { losses }] = [this.#health, this.#store];
    // Such a segment is no loss once a journal has it, though it is still open there.
    for (const id of losses.missedAtStart()) if (source.journals.some((each) => each.follows(id))) losses.found(id);
    const troubles = new Map<string, Trouble>();
    for (const {
      storedBytes = 0,
      file: { path },
    } of source.journals) {
      const fullness = storedBytes / journalLimitBytes;
      if (fullness < JOURNAL_WARNING_FULLNESS) continue;
      const message = `is at ${Math.round(100 * fullness)}% of Touba's limit. A full journal stops runs: ${archiveAdvice(path, this.#store.folder)}`;
      troubles.set(path, { path, code: "JournalNearlyFull", message });
    }
    for (const [path, { message }] of obstacles)
      troubles.set(path, { path, code: "InputUnreadable", message: `cannot be read: ${message}` });
    for (const trouble of source.troubles) troubles.set(trouble.path, trouble);
    for (const [path, trouble] of troubles) health.raise(path, trouble.code, messageOf(trouble), { source: path });
    for (const path of this.#troubled) if (!troubles.has(path)) health.clear(path, `${path} is in order again`);
    this.#troubled = new Set(troubles.keys());
    if (source.hasInputs || troubles.size || !paths.length) health.clear("sources");
    else health.raise("sources", "NoSources", `no journal or trace file has been found under ${paths.join(", ")} yet`);
  }

  noteMoved({ file: { path }, failure }: JournalSource): void {
    if (failure?.hidesRuns) this.#store.losses.movedUnread(path);
    const fate = failure
      ? "before it could be read to its end. Watch or convert it where it is now"
      : "after it was read";
    this.#health.log.write(failure ? "warn" : "info", "journal_moved", `${path} was moved or replaced ${fate}`, {
      source: path,
    });
  }

  /** At the very first start, says how much is about to be sent. */
  async announceHistory(source: PathSource, { since }: WatchSettings, signal: AbortSignal): Promise<void> {
    if (this.#store.db.meta(STARTED_KEY)) return;
    await source.discover(signal);
    let [segments, events] = [0, 0];
    for (const journal of source.journals) {
      const size = await journal.size(signal);
      [segments, events] = [segments + size.segments, events + size.events];
    }
    const files = source.files.dueCount;
    const found = `${counted(segments, "run segment")} (${counted(events, "event")})${files ? ` and what ${counted(files, "file")} may hold` : ""}`;
    const limit = since
      ? `since ${new Date(since.millis).toISOString()}`
      : "which is all the history there is; --since limits it";
    this.#health.log.write("info", "history", `first start: about to send ${found}, ${limit}`, {
      segments,
      events,
      files,
    });
    this.#store.db.setMeta(STARTED_KEY, true);
  }
}
