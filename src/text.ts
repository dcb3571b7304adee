/** Control and direction characters as visible escapes, so that outside text cannot drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\u0000-\u001f\u007f-\u009f\u200e\u200f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export const withSeparators = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export const counted = (count: number, noun: string): string =>
  `${withSeparators(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${["KiB", "MiB", "GiB"][power - 1]}`;
}

export function formatDuration(millis: number): string {
  if (millis < 1000) return `${Math.round(millis)} ms`;
  if (millis < 120_000) return `${(millis / 1000).toFixed(1)} s`;
  if (millis < 7_200_000) return `${Math.round(millis / 60_000)} min`;
  if (millis < 172_800_000) return `${Math.round(millis / 3_600_000)} h`;
  return `${Math.round(millis / 86_400_000)} days`;
}

const WHOLE_UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

/** For a setting, which must not be rounded: `7 days`, or `90 minutes`. */
export function exactDuration(millis: number): string {
  const [unit, size] = WHOLE_UNITS.find(([, each]) => millis % each === 0) ?? ["second", 1000];
  return counted(millis / size, unit);
}

const LAST_DATE = 8.64e15;

/** ISO 8601. A trace can hold a time that no `Date` can. */
export const instantOf = (millis: number): string => new Date(Math.min(millis, LAST_DATE)).toISOString();

const MILLIS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
/** A thousand years, which still gives a date when taken from now. */
const MAX_MILLIS = 365_000 * 86_400_000;
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|[smhdw])/g;
const ISO_DURATION = /^P(?=.*\d)(?:\d+W)?(?:\d+D)?(?:T(?:\d+H)?(?:\d+M)?(?:[\d.]+S)?)?$/;

/** The milliseconds in a text such as `1h30m` or `P7D`. */
export function durationOrNaN(text: string): number {
  const plain = ISO_DURATION.test(text) ? text.replace(/[PT]/g, "").toLowerCase() : text;
  if (plain === "0") return 0;
  if (!plain || plain.replace(DURATION_PART, "")) return NaN;
  const parts = [...plain.matchAll(DURATION_PART)];
  const millis = parts.reduce((sum, [, count, unit]) => sum + Number(count) * MILLIS[unit!]!, 0);
  return millis <= MAX_MILLIS ? millis : NaN;
}

/** Such as `280 runs in 358 segments`. */
export const runsText = (runs: number, segments: number): string =>
  counted(runs, "run") + (runs === segments ? "" : ` in ${counted(segments, "segment")}`);
