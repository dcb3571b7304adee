// OpenTelemetry's consistent probability sampling. A trace is kept when its randomness, 56 bits, is at least the
// threshold. Both are written as hex in the `ot` member of the trace state, and compare as text.
const DIGITS = 14;
const PRECISION = 4;
const RANGE = 2n ** 56n;

/** The threshold that keeps everything. */
export const KEEP_ALL = "0";

/** Rounded as the specification advises: four digits, and one more for each leading f. Undefined keeps nothing. */
export function thresholdOf(share: number): string | undefined {
  const kept = BigInt(Math.round(share * 2 ** 56));
  if (!kept) return undefined;
  const hexOf = (value: bigint): string => value.toString(16).padStart(DIGITS, "0");
  const digits = Math.min(DIGITS, PRECISION + /^f*/.exec(hexOf(RANGE - kept))![0].length);
  const unit = 16n ** BigInt(DIGITS - digits);
  return hexOf(((RANGE - kept + unit / 2n) / unit) * unit).replace(/0+$/, "") || KEEP_ALL;
}

export const passes = (randomness: string, threshold: string): boolean => randomness >= threshold.padEnd(DIGITS, "0");

function split(traceState: string): { own: string[]; others: string[] } {
  const members = traceState.split(",").flatMap((member) => member.trim() || []);
  const own = members.find((member) => member.startsWith("ot="));
  return { own: own?.slice(3).split(";") ?? [], others: members.filter((member) => member !== own) };
}

const valueIn = (own: string[], pattern: RegExp): string | undefined =>
  own.find((pair) => pattern.test(pair))?.slice(3);

export const randomnessIn = (traceState: string): string | undefined =>
  valueIn(split(traceState).own, /^rv:[\da-f]{14}$/);

/** A caller's own threshold is never lowered, and the rest of its state is kept. */
export function withThreshold(traceState: string, threshold: string): string {
  const { own, others } = split(traceState);
  const earlier = valueIn(own, /^th:[\da-f]{1,14}$/) ?? KEEP_ALL;
  const pairs = [`th:${earlier > threshold ? earlier : threshold}`, ...own.filter((pair) => !pair.startsWith("th:"))];
  return [`ot=${pairs.join(";")}`, ...others.slice(0, 31)].join(",");
}
