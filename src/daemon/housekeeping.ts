import type { WatchSettings } from "./settings.js";
import type { Eviction } from "../store/eviction.js";
import { Pings } from "../store/pings.js";
import type { Delivery } from "./delivery.js";
import type { Intake } from "./intake.js";
import type { Lifetime } from "./lifetime.js";
import type { Reporter } from "./reporter.js";
import { steadyNow } from "./retention.js";

const CHORE_MILLIS = 1000;
const MAX_EXPIRY_MILLIS = 20;
const CREDENTIAL_CHECK_MILLIS = 5000;

interface HousekeepingParts {
  intake: Intake;
  delivery: Delivery;
  eviction: Eviction;
  reporter: Reporter;
  lifetime: Lifetime;
  resolveSettings: (() => Promise<WatchSettings>) | undefined;
  /** How long reading may wait for room while nothing is delivered. */
  patienceMillis: number;
}

/** What a daemon does each second, however long a scan takes. Each chore is done even if another fails. */
export class Housekeeping {
  readonly #parts: HousekeepingParts;
  readonly #timer: NodeJS.Timeout;
  readonly #pings: Pings;
  #dataVersion: number;
  #credentialsCheckedAt = performance.now();
  #roomSeenAt = performance.now();

  constructor(parts: HousekeepingParts) {
    const { reporter, delivery, lifetime } = (this.#parts = parts);
    const { intake } = parts;
    const save = (): void => lifetime.attempt(() => reporter.save());
    this.#pings = new Pings(intake.store.folder, save, () => lifetime.attempt(() => this.#pings.answer()));
    this.#dataVersion = intake.store.db.dataVersion;
    const chores = [
      () => this.#expire(),
      () => reporter.save(),
      () => reporter.noteIfCaughtUp(delivery.isIdle),
      () => intake.health.readingSince === undefined && delivery.reportOldSpans(),
      () => this.#pings.answer(),
      () => this.#noticeVisits(),
      () => this.#checkCredentials(),
      () => this.#haltIfStalled(),
    ];
    this.#timer = setInterval(() => chores.forEach((chore) => lifetime.attempt(chore)), CHORE_MILLIS);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#pings.close();
  }

  #expire(): void {
    const began = performance.now();
    while (this.#parts.eviction.expire(steadyNow()) && performance.now() - began < MAX_EXPIRY_MILLIS);
  }

  /** A scan that waits for room cannot see that `replay` has queued the parked spans that fill the store. */
  #noticeVisits(): void {
    const { dataVersion } = this.#parts.intake.store.db;
    if (dataVersion !== this.#dataVersion) this.#parts.delivery.reoffer();
    this.#dataVersion = dataVersion;
  }

  /** A mounted secret changes without a signal. A file that is bad now is reported by the next reload. */
  #checkCredentials(): void {
    const { delivery, resolveSettings } = this.#parts;
    if (performance.now() - this.#credentialsCheckedAt < CREDENTIAL_CHECK_MILLIS || !delivery.isInTrouble) return;
    this.#credentialsCheckedAt = performance.now();
    resolveSettings?.()
      .then((fresh) => delivery.update(fresh))
      .catch(() => undefined);
  }

  #haltIfStalled(): void {
    const { intake, delivery, lifetime, patienceMillis } = this.#parts;
    if (!intake.isWaitingForRoom) this.#roomSeenAt = performance.now();
    const isRoomless = performance.now() - this.#roomSeenAt >= patienceMillis;
    if (isRoomless && (delivery.isIdle || delivery.stalledMillis >= patienceMillis)) lifetime.haltReading();
  }
}
