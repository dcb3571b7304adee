import type { Period } from "../../../query/answers.js";

const HOUR_MILLIS = 3_600_000;
const DAY_MILLIS = 24 * HOUR_MILLIS;
const formatOf = (options: Intl.DateTimeFormatOptions): Intl.DateTimeFormat =>
  new Intl.DateTimeFormat(undefined, options);
const CLOCK = formatOf({ hour: "numeric", minute: "2-digit" });
const DAY = formatOf({ month: "short", day: "numeric" });
const MONTH = formatOf({ year: "numeric", month: "short" });
const PERIOD = formatOf({ month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** A round value at or above the largest, whose half is round and whole too. */
export function axisTop(largest: number, unit: number): number {
  const half = Math.max(1, largest / unit / 2);
  const power = 10 ** Math.floor(Math.log10(half));
  return 2 * unit * power * [1, 2, 3, 4, 5, 10].find((factor) => power * factor >= half)!;
}

/** At most `room` labels, each at the period with which a day, or some rounder time, begins. */
export function timeLabels(series: Period[], room: number): { nth: number; text: string }[] {
  const length = series.at(-1)!.until_ms - series[0]!.since_ms;
  const format = length > 300 * DAY_MILLIS ? MONTH : length > 2 * DAY_MILLIS ? DAY : CLOCK;
  const all = series.map(({ since_ms: since }, nth) => ({ nth, text: format.format(since) }));
  // The first period is mostly a part of one, so that its label would crowd the next.
  const changes = all.slice(1).filter(({ nth, text }) => text !== all[nth - 1]!.text);
  const firsts = changes.length ? changes : all.slice(0, 1);
  return firsts.filter((_, place) => place % Math.ceil(firsts.length / Math.max(1, room)) === 0);
}

export const periodText = ({ since_ms: since, until_ms: until }: Period): string =>
  PERIOD.formatRange(since, until + 1);
