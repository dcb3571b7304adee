import type { Keep } from "../delivery/processing/settings.js";
import { KIB } from "../limits.js";
import { invalid, parseDuration, parseSize } from "./values.js";

/** Room for a root, the spans still open below it, and the `omitted spans` span. */
const MIN_TRACE_BYTES = 16 * KIB;

export function parseShare(text: string, where: string): number {
  if (!/^(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?$/i.test(text) || Number(text) > 1)
    throw invalid(where, text, "a share from 0 to 1, such as 0.1");
  return Number(text);
}

export function parseTraceSize(text: string, where: string): number {
  const bytes = parseSize(text, where);
  if (bytes < MIN_TRACE_BYTES) throw invalid(where, text, "a size of 16KiB or more");
  return bytes;
}

function parseCost(text: string, where: string): Keep["costlierThan"] {
  const [, amount, currency = "USD"] = /^(\d+\.?\d*|\.\d+) ?([a-z]{3})?$/i.exec(text) ?? [];
  if (amount === undefined) throw invalid(where, text, "a cost such as 0.50, in dollars, or 0.50EUR");
  return { micros: Math.round(Number(amount) * 1e6), currency: currency.toUpperCase() };
}

export function parseKeep(text: string, where: string): Keep {
  const keep: Keep = {};
  for (const rule of text === "none" ? [] : text.split(",").map((each) => each.trim())) {
    const [, name, value] = /^(slower|costlier)[_-]than\s*[=:]\s*(.*)$/.exec(rule) ?? [];
    if (rule === "failed" || rule === "governed") keep[rule] = true;
    else if (name === "slower") keep.slowerThanMillis = parseDuration(value!, where);
    else if (name === "costlier") keep.costlierThan = parseCost(value!, where);
    else throw invalid(where, rule, "failed, governed, slower_than=TIME, costlier_than=COST or none");
  }
  return keep;
}
