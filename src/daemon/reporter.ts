import { describe, wordedFor } from "../delivery/destination.js";
import type { Mappings } from "../model/mappings.js";
import { mappingVersion } from "../mapping/version.js";
import { lossProblem } from "../query/problems.js";
import { type JournalState, type Report, REPORT_KEY } from "../query/report.js";
import type { Status } from "../query/status.js";
import { Journal } from "../formats/touba/journal/index.js";
import type { Store } from "../store/store.js";
import { counted } from "../text.js";
import { VERSION } from "../version.js";
import type { Health } from "./health.js";
import type { WatchSettings } from "./settings.js";

/** Reading that takes longer than this is working through a backlog. */
const BACKLOG_MILLIS = 1000;

/** `status` asks for a fresh report. This one is for whoever looks after a kill. */
const SAVE_MILLIS = 60_000;

interface ReporterParts {
  store: Store;
  health: Health;
  settings(): WatchSettings;
  /** How reading stands. `since` is when the input that is not read yet began to wait, on the monotonic clock. */
  reading(): { since: number | undefined; openSegments: number; journals: JournalState[] };
}

/** Tells what the daemon is doing: in the log, and in the state for `status`. */
export class Reporter {
  readonly #parts: ReporterParts;
  readonly #startedAt = new Date().toISOString();
  #url: string | undefined;
  #saved = "";
  #savedAt = 0;
  #version: { mappings: Mappings; text: string } | undefined;
  #hasCaughtUp = false;

  constructor(parts: ReporterParts) {
    this.#parts = parts;
  }

  get mappingVersion(): string {
    const { mappings } = this.#parts.settings();
    if (this.#version?.mappings !== mappings) this.#version = { mappings, text: mappingVersion(mappings) };
    return this.#version.text;
  }

  report(): Report {
    const { health, reading, settings } = this.#parts;
    const { paths, level, retention, maxStoreBytes, switchedOffBy } = settings();
    const { since: readingSince, openSegments, journals } = reading();
    const isBehind = readingSince !== undefined && performance.now() - readingSince > BACKLOG_MILLIS;
    return {
      version: VERSION,
      pid: process.pid,
      started_at: this.#startedAt,
      url: this.#url ?? null,
      paths,
      switched_off_by: switchedOffBy ?? null,
      level,
      mapping_version: this.mappingVersion,
      retention,
      max_store_bytes: maxStoreBytes,
      reading_since: isBehind ? new Date(Date.now() - (performance.now() - readingSince)).toISOString() : null,
      open_runs: openSegments,
      longest_lock_hold_ms: Math.round(10 * Journal.longestHoldMillis) / 10,
      journals,
      problems: [...health.problems.values()].slice(0, 64),
      counters: health.counters,
      delivery: Object.fromEntries(health.delivery),
    };
  }

  /** Unless it is forced, it writes only when something has changed, so that an idle daemon leaves the disk alone. */
  save(isForced: boolean = false): void {
    this.#savedAt = performance.now();
    // `status` goes on describing the daemon that a replay stands in for.
    if (this.#parts.settings().isReplay) return;
    const report = this.report();
    const text = JSON.stringify(report);
    if (text === this.#saved && !isForced) return;
    this.#parts.store.db.setMeta(REPORT_KEY, report);
    this.#saved = text;
  }

  saveIfDue(): void {
    if (performance.now() - this.#savedAt >= SAVE_MILLIS) this.save();
  }

  announce(url: string | undefined): void {
    const { paths, destinations, stateDir, switchedOffBy, isReplay } = this.#parts.settings();
    this.#url = url;
    const what = `watching ${paths.join(", ") || "nothing"}, sending to ${destinations.map(describe).join(" and ") || "nowhere"}, state in ${stateDir}`;
    this.#parts.health.log.write("info", "started", `touba-otel ${VERSION} is ${what}${url ? `, API at ${url}` : ""}`, {
      url,
    });
    const { log } = this.#parts.health;
    if (switchedOffBy)
      log.write(
        "warn",
        "switched_off",
        `${switchedOffBy} is set, so no span is sent over the network, unless --endpoint names where`,
      );
    for (const loss of isReplay ? [] : this.#parts.store.losses.list()) {
      const { code, message } = lossProblem(stateDir, loss);
      log.write("warn", "problem", message, { code });
    }
    this.save();
  }

  /** Says once that the backlog is through. */
  noteCaughtUp(): void {
    const { health } = this.#parts;
    if (this.#hasCaughtUp || health.problems.size) return;
    this.#hasCaughtUp = true;
    this.save();
    health.log.write("info", "caught_up", `up to date: ${this.#done()}`);
  }

  farewell({ destinations }: Status): void {
    const left = destinations.flatMap(({ name, configured, queued_spans: queued, parked_spans: parked }) =>
      configured && queued + parked
        ? [`${wordedFor(name, counted(queued, "span"))} queued and ${parked} parked for ${name}`]
        : [],
    );
    const kept = left.length ? `; left for the next start: ${left.join(", ")}` : "";
    this.#parts.health.log.write(left.length ? "warn" : "info", "stopped", `stopped: ${this.#done()}${kept}`);
  }

  #done(): string {
    const { health, settings } = this.#parts;
    const { runs: segments, resumes = 0, quarantined_runs: quarantined } = health.counters;
    const read = counted(segments - resumes, "new run") + (resumes ? ` and ${counted(resumes, "resume")}` : "");
    const sent = settings().destinations.map(
      (destination) =>
        `${wordedFor(destination.name, counted(health.delivery.get(destination.name)?.sent_spans ?? 0, "span"))} to ${describe(destination)}`,
    );
    return `read ${read}${quarantined ? `, quarantined ${quarantined}` : ""}, exported ${sent.join(" and ") || "nothing"}`;
  }
}
