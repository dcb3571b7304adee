import { microsOrNaN } from "../analysis/prices.js";
import type { RunFilter } from "../analysis/run-filter.js";
import type { Layers } from "../config/layers.js";
import { parseDuration, parseSince } from "../config/values.js";
import { UsageError } from "../errors.js";

function parseMicros(text: string, where: string): number {
  const micros = microsOrNaN(text);
  if (Number.isNaN(micros)) throw new UsageError(`${where}: "${text}" is not an amount such as 0.05`);
  return micros;
}

function parseCurrency(text: string, where: string): string {
  if (!/^[a-z]{3}$/i.test(text)) throw new UsageError(`${where}: "${text}" is not a currency such as USD`);
  return text.toUpperCase();
}

/** What the flags of `RUN_FILTERS` ask for. Only the flag `--since` counts: the daemon's setting says what it exports. */
export function filterOf(layers: Layers): RunFilter {
  const parsed = <T>(name: string, parse: (text: string, where: string) => T): T | undefined => {
    const given = layers.flag(name);
    return given && parse(given.text, given.where);
  };
  const filter = {
    since: parsed("since", parseSince)?.millis,
    until: parsed("until", parseSince)?.millis,
    entry: parsed("entry", String),
    agent: parsed("agent", String),
    tool: parsed("tool", String),
    model: parsed("model", String),
    version: parsed("version", String),
    status: parsed("status", String),
    failedCall: parsed("failed-call", String),
    currency: parsed("currency", parseCurrency),
    minMicros: parsed("min-cost", parseMicros),
    maxMicros: parsed("max-cost", parseMicros),
    minDuration: parsed("min-duration", parseDuration),
    maxDuration: parsed("max-duration", parseDuration),
  };
  if (filter.since! > filter.until!) throw new UsageError("--until must be later than --since");
  if (filter.minMicros! > filter.maxMicros!) throw new UsageError("--max-cost is less than --min-cost");
  if (filter.minDuration! > filter.maxDuration!) throw new UsageError("--max-duration is less than --min-duration");
  return filter;
}
