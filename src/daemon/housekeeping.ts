import { rollUp } from "../query/stored-tables.js";
import type { Eviction } from "../store/eviction.js";
import { Pings } from "../store/pings.js";
import type { Store } from "../store/store.js";
import { forgetOldWaits } from "../store/waits.js";
import type { Delivery } from "./delivery.js";
import type { Lifetime } from "./lifetime.js";
import type { Reporter } from "./reporter.js";
import { steadyNow } from "./retention.js";
import type { Room } from "./room.js";
import type { WatchSettings } from "./settings.js";

const TICKS_PER_HOUR = 3600;
/** Polls come once a second, and waking up costs more than the tasks. So the timer is only for when none has come. */
const INTERVAL_MILLIS = { least: 900, most: 1100 };
const MAX_EXPIRY_MILLIS = 20;
const CREDENTIAL_CHECK_MILLIS = 5000;

interface HousekeepingParts {
  store: Store;
  room: Room;
  delivery: Delivery;
  eviction: Eviction;
  reporter: Reporter;
  lifetime: Lifetime;
  /** Whether no input is waiting to be read. */
  isCaughtUp(): boolean;
  /** Called when another process has written to the state. */
  onVisit(): void;
  resolveSettings: (() => Promise<WatchSettings>) | undefined;
  /** How long reading may wait for room while nothing is delivered. */
  patienceMillis: number;
}

/** What a daemon does each second, however long a poll takes. Each task is done even if another fails. */
export class Housekeeping {
  readonly #parts: HousekeepingParts;
  readonly #timer: NodeJS.Timeout;
  readonly #pings: Pings;
  readonly #tasks: (() => void)[];
  #doneAt = performance.now();
  #dataVersion: number;
  #ticks = 0;
  #credentialsCheckedAt = performance.now();

  constructor(parts: HousekeepingParts) {
    const { store, reporter, lifetime } = (this.#parts = parts);
    const attend = (): void =>
      [() => this.#noticeVisits(), () => this.#pings.answer()].forEach((task) => lifetime.attempt(task));
    this.#pings = new Pings(store.folder, () => lifetime.attempt(() => reporter.save()), attend);
    this.#dataVersion = store.db.dataVersion;
    this.#tasks = [
      attend,
      () => this.#expire(),
      () => rollUp(store.db),
      () => this.#forgetOldWaits(),
      () => this.#report(),
      () => this.#checkCredentials(),
      () => this.#haltIfStalled(),
    ];
    this.#timer = setInterval(() => this.doIfDue(), INTERVAL_MILLIS.most);
  }

  doIfDue(): void {
    if (performance.now() - this.#doneAt < INTERVAL_MILLIS.least) return;
    this.#doneAt = performance.now();
    this.#timer.refresh();
    for (const task of this.#tasks) this.#parts.lifetime.attempt(task);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#pings.close();
  }

  #expire(): void {
    const began = performance.now();
    while (this.#parts.eviction.expire(steadyNow()) && performance.now() - began < MAX_EXPIRY_MILLIS);
  }

  #forgetOldWaits(): void {
    if (this.#ticks++ % TICKS_PER_HOUR === 0) forgetOldWaits(this.#parts.store.db);
  }

  #report(): void {
    const { reporter, delivery, lifetime, isCaughtUp } = this.#parts;
    // A poll that found nothing has written nothing, and so does not show that writing works again.
    if (lifetime.hasFault) lifetime.recoverIf(() => reporter.save(true));
    else reporter.saveIfDue();
    if (!isCaughtUp()) return;
    delivery.reportOldSpans();
    if (delivery.isIdle) reporter.noteCaughtUp();
  }

  #noticeVisits(): void {
    const { dataVersion } = this.#parts.store.db;
    if (dataVersion !== this.#dataVersion) this.#parts.onVisit();
    this.#dataVersion = dataVersion;
  }

  /** A mounted secret changes without a signal. A file that is bad now is reported by the next reload. */
  #checkCredentials(): void {
    const { delivery, resolveSettings } = this.#parts;
    if (performance.now() - this.#credentialsCheckedAt < CREDENTIAL_CHECK_MILLIS) return;
    this.#credentialsCheckedAt = performance.now();
    if (!delivery.isInTrouble) return;
    resolveSettings?.()
      .then((fresh) => delivery.update(fresh))
      .catch(() => undefined);
  }

  #haltIfStalled(): void {
    const { room, delivery, lifetime, patienceMillis } = this.#parts;
    const isRoomless = performance.now() - (room.waitingSince ?? Infinity) >= patienceMillis;
    if (isRoomless && (delivery.isIdle || delivery.stalledMillis >= patienceMillis)) lifetime.haltReading();
  }
}
