// Figures and names as people read them.
import type { Priced } from "../../analysis/story-types.js";
import { formatDuration, printable } from "../../text.js";

const INSTANT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const VERSION_DIGITS = 8;

export const number = (count: number): string => count.toLocaleString("en");

/** For a style. */
export const percent = (fraction: number): string => `${100 * fraction}%`;

export const rate = (fraction: number): string =>
  fraction > 0 && fraction < 0.001 ? "< 0.1%" : `${Number((100 * fraction).toFixed(1))}%`;

const LARGE_UNITS = [
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

/** To three digits or so, or as finely as it takes to tell apart times that are `step` apart. */
export function duration(millis: number, step: number = Infinity): string {
  const large = LARGE_UNITS.find(([, size]) => millis >= size);
  if (large) {
    const grain = Math.min(step, large[1] / 60);
    const rounded = Math.round(millis / grain) * grain;
    const rest = Number((rounded % large[1]).toFixed(3));
    return `${Math.floor(rounded / large[1])} ${large[0]}${rest ? ` ${duration(rest, step)}` : ""}`;
  }
  const [unit, size] = millis >= 1000 ? ["s", 1000] : ["ms", 1];
  const decimals = Math.max(millis / size < 10 ? 2 : 1, Math.ceil(-Math.log10(step / size)));
  return `${Number((millis / size).toFixed(decimals))} ${unit}`;
}

export const roughly = (millis: number): string =>
  millis < 120_000 ? `${Math.max(0, Math.floor(millis / 1000))} s` : formatDuration(millis);

export const instantText = (iso: string): string => INSTANT.format(new Date(iso));

/** To the cent, or to three digits if that is finer. A lower bound is rounded down, so that it stays one. */
export function money(micros: number, currency: string, { isExact = false, isLowerBound = false } = {}): string {
  const digits = isExact ? 6 : Math.min(6, Math.max(2, 8 - Math.floor(Math.log10(micros || 1))));
  const amount = (micros / 1e6).toLocaleString("en", {
    minimumFractionDigits: 2,
    maximumFractionDigits: digits,
    roundingMode: isLowerBound ? "floor" : "halfExpand",
  });
  return currency === "USD" ? `$${amount}` : `${amount} ${currency}`;
}

/** Undefined if nothing was charged. An unknown cost is not zero. `per` divides it among so many runs. */
export function costText(priced: Priced, { isExact = false, per = 1 } = {}): string | undefined {
  const { cost_micros: sums, cost_is_lower_bound: isLowerBound } = priced;
  const amounts = Object.entries(sums).map(([currency, sum]) => money(sum / per, currency, { isExact, isLowerBound }));
  if (!amounts.length) return isLowerBound ? "unknown" : undefined;
  return `${isLowerBound ? "≥ " : ""}${amounts.join(" + ")}`;
}

const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** `DeliveryRefused` and `human_approval_pending` as words. */
export const inWords = (code: string): string => capital(code.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase());

export const sentence = (message: string): string => capital(message).replace(/(?<![.?])$/, ".");

export const entryText = (entry: string | null): string => printable(entry ?? "Unnamed run");

export const versionText = (digest: string): string =>
  printable(digest.replace(new RegExp(`^sha256:(.{${VERSION_DIGITS}}).*`), "$1"));
