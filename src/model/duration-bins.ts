// Durations are counted in bins, so that percentiles can be merged. Each millisecond below 64 has a bin, and each
// doubling above that has 32, so a bin's middle is within 1.6% of every duration in it.

export const BINS = 1024;
/** The bin of a call or a run whose duration is not known. */
export const UNTIMED: number = BINS - 1;
/** 49 days. */
const MAX_MILLIS = 2 ** 32 - 1;

export function binOf(millis: number): number {
  const whole = millis > 0 ? Math.min(Math.round(millis), MAX_MILLIS) : 0;
  const shift = Math.max(0, 26 - Math.clz32(whole));
  return 32 * shift + (whole >>> shift);
}

export function millisOf(bin: number): number {
  const shift = Math.max(0, (bin >> 5) - 1);
  return (bin - 32 * shift) * 2 ** shift + Math.floor((2 ** shift - 1) / 2);
}
