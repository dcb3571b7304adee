// Plays the application that runs Touba: it writes the shop's past week to a journal, and then goes on in real time.
import { hash } from "node:crypto";
import { Journal } from "../../test/support/journal.js";
import { execute, type Graph, type Program, Random, type Segment } from "../../test/support/standin/index.js";
import { Shop } from "./shop.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const HISTORY_MILLIS = 6.9 * DAY;
const NEW_VERSION_AGE_MILLIS = 2.6 * DAY;
const OUTAGE = { ageMillis: 5 * DAY, millis: 1.5 * HOUR };
/** How long ago the refunds began that nobody has decided on. */
const WAITING_AGES_MILLIS = [26 * HOUR, 3 * HOUR, 11 * MINUTE];
const LIVE_RUN_GAP_MILLIS = 45_000;
const TICK_MILLIS = 250;

const timeOf = ({ observed_at: at }: Segment["events"][number]): number => Date.parse(at!);
const endOf = ({ events }: Segment): number => timeOf(events.at(-1)!);

export class Host {
  readonly #journal: Journal;
  readonly #random = new Random(1);
  readonly #startedAt = Date.now();
  readonly #timer = setInterval(() => this.#tick(), TICK_MILLIS);
  /** The segments that are not written to their end, each with the number of its events that are. */
  readonly #underWay = new Map<Segment, number>();
  #nextRunAt = this.#startedAt + LIVE_RUN_GAP_MILLIS;
  /** A report is always being written, so that there is always a live run. */
  #nextReportAt = this.#startedAt - 40_000;

  constructor(journalPath: string) {
    this.#journal = new Journal(journalPath);
    const now = this.#startedAt;
    for (let at = now - HISTORY_MILLIS; at < now; at += this.#gapAt(at)) this.#launchAny(at);
    for (let at = now - 9 * HOUR; at > now - HISTORY_MILLIS; at -= DAY) this.#launch(at, (s) => s.sendReminders());
    for (const age of WAITING_AGES_MILLIS) this.#launch(now - age, (shop) => shop.refundOrder(365 * DAY));
    this.#journal.db.transaction(() => this.#tick())();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#journal.close();
  }

  /** The shop is busiest at the hour of the day at which the sample was started. */
  #gapAt(at: number): number {
    const bustle = 1.15 + Math.cos((2 * Math.PI * (at - this.#startedAt)) / DAY);
    return Math.round((this.#random.int(4, 20) * MINUTE) / bustle);
  }

  #launchAny(at: number): void {
    const dice = this.#random.int(1, 100);
    this.#launch(at, (shop) => {
      if (dice <= 56) return shop.answerTicket();
      if (dice <= 72) return shop.trackParcel();
      if (dice <= 86) return shop.placeOrder();
      return dice <= 94 ? shop.refundOrder() : shop.reviewSupplier();
    });
  }

  #launch(startMs: number, choose: (shop: Shop) => Program | Graph): Segment[] {
    const age = this.#startedAt - startMs;
    const isNew = age < NEW_VERSION_AGE_MILLIS;
    const isOutage = age < OUTAGE.ageMillis && age > OUTAGE.ageMillis - OUTAGE.millis;
    const program = choose(new Shop({ random: this.#random, isNew, isOutage }));
    const airDigest = `sha256:${hash("sha256", isNew ? "shop 1.5" : "shop 1.4")}`;
    // The ids differ from start to start, as the times do: a backend must not take two samples for one.
    const segments = execute(program, { seed: startMs, startMs, airDigest });
    for (const segment of segments) this.#underWay.set(segment, 0);
    return segments;
  }

  /** Writes the events whose time has come. */
  #tick(): void {
    const now = Date.now();
    if (now >= this.#nextRunAt) {
      this.#launchAny(now);
      this.#nextRunAt = now + LIVE_RUN_GAP_MILLIS;
    }
    if (now >= this.#nextReportAt) {
      const startMs = Math.max(this.#nextReportAt, now - MINUTE);
      this.#nextReportAt = endOf(this.#launch(startMs, (shop) => shop.writeMarketReport())[0]!);
    }
    for (const [segment, written] of this.#underWay) {
      const due = segment.events.slice(written).filter((event) => timeOf(event) <= now);
      if (!due.length) continue;
      if (!written) this.#journal.open(segment);
      this.#journal.append(segment.id, due);
      if (endOf(segment) <= now) this.#underWay.delete(segment);
      else this.#underWay.set(segment, written + due.length);
    }
  }
}
