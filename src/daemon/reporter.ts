import { describe } from "../delivery/destination.js";
import type { Mappings } from "../model/mappings.js";
import { mappingVersion } from "../mapping/version.js";
import { lossProblem } from "../query/problems.js";
import { type Report, REPORT_KEY } from "../query/report.js";
import type { Status } from "../query/status.js";
import { Journal } from "../formats/touba/journal/journal.js";
import { counted } from "../text.js";
import { VERSION } from "../version.js";
import type { Intake } from "./intake.js";

/** A scan that takes longer than this is working through a backlog. */
const BACKLOG_MILLIS = 1000;

/** Tells what the daemon is doing: in the log, and in the state for `status`. */
export class Reporter {
  readonly #intake: Intake;
  readonly #startedAt = new Date().toISOString();
  #url: string | undefined;
  #saved = "";
  #version: { mappings: Mappings; text: string } | undefined;
  #hasCaughtUp = false;

  constructor(intake: Intake) {
    this.#intake = intake;
  }

  get mappingVersion(): string {
    const { mappings } = this.#intake.settings();
    if (this.#version?.mappings !== mappings) this.#version = { mappings, text: mappingVersion(mappings) };
    return this.#version.text;
  }

  report(): Report {
    const { health, open, settings } = this.#intake;
    const { paths, level, retention, maxStoreBytes, switchedOffBy } = settings();
    const { readingSince } = health;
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
      open_runs: open.runs.size,
      longest_lock_hold_ms: Math.round(10 * Journal.longestHoldMillis) / 10,
      journals: [...health.journals.values()],
      problems: [...health.problems.values()].slice(0, 64),
      counters: health.counters,
      delivery: Object.fromEntries(health.delivery),
    };
  }

  /** Writes only when something has changed, so that an idle daemon leaves the disk alone. */
  save(): void {
    // `status` goes on describing the daemon that a replay stands in for.
    if (this.#intake.settings().isReplay) return;
    const report = this.report();
    const text = JSON.stringify(report);
    if (text === this.#saved) return;
    this.#intake.store.db.setMeta(REPORT_KEY, report);
    this.#saved = text;
  }

  announce(url: string | undefined): void {
    const { paths, destinations, stateDir, switchedOffBy, isReplay } = this.#intake.settings();
    this.#url = url;
    const what = `watching ${paths.join(", ") || "nothing"}, sending to ${destinations.map(describe).join(" and ") || "nowhere"}, state in ${stateDir}`;
    this.#intake.health.log.write(
      "info",
      "started",
      `touba-otel ${VERSION} is ${what}${url ? `, API at ${url}` : ""}`,
      { url },
    );
    const { log } = this.#intake.health;
    if (switchedOffBy)
      log.write(
        "warn",
        "switched_off",
        `${switchedOffBy} is set, so no span is sent over the network, unless --endpoint names where`,
      );
    for (const loss of isReplay ? [] : this.#intake.store.losses.list()) {
      const { code, message } = lossProblem(stateDir, loss);
      log.write("warn", "problem", message, { code });
    }
    this.save();
  }

  /** Says once that the backlog is through. */
  noteIfCaughtUp(isDelivered: boolean): void {
    const { health } = this.#intake;
    if (this.#hasCaughtUp || !isDelivered || health.readingSince !== undefined || health.problems.size) return;
    this.#hasCaughtUp = true;
    health.log.write("info", "caught_up", `up to date: ${this.#done()}`);
  }

  farewell({ destinations }: Status): void {
    const left = destinations.flatMap(({ name, configured, queued_spans: queued, parked_spans: parked }) =>
      configured && queued + parked ? [`${counted(queued, "span")} queued and ${parked} parked for ${name}`] : [],
    );
    const kept = left.length ? `; left for the next start: ${left.join(", ")}` : "";
    this.#intake.health.log.write(left.length ? "warn" : "info", "stopped", `stopped: ${this.#done()}${kept}`);
  }

  #done(): string {
    const { health, settings } = this.#intake;
    const { runs, quarantined_runs: quarantined } = health.counters;
    const sent = settings().destinations.map(
      (destination) =>
        `${counted(health.delivery.get(destination.name)?.sent_spans ?? 0, "span")} to ${describe(destination)}`,
    );
    return `read ${counted(runs, "new run")}${quarantined ? `, quarantined ${quarantined}` : ""}, exported ${sent.join(" and ") || "nothing"}`;
  }
}
