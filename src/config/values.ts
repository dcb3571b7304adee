// Parsers for the values that flags, variables and the config file share. `where` names the one at fault.
// The library's public types import this file, so it must not import those of the pipeline: see `processing-values.ts`.
import { UsageError } from "../errors.js";
import { LOG_LEVELS, type LogLevel } from "../log.js";
import { durationOrNaN, printable } from "../text.js";

export type Parser<T> = (text: string, where: string) => T;

export function invalid(where: string, value: string, expected: string): UsageError {
  return new UsageError(`${where}: "${printable(value.slice(0, 80))}" is not ${expected}`);
}

export function oneOf<const T extends string>(choices: readonly T[]): Parser<T> {
  return (text, where) => {
    if (!choices.includes(text as T)) throw invalid(where, text, `one of ${choices.join(", ")}`);
    return text as T;
  };
}

/** OpenTelemetry's variables take their choices in any case. */
export function oneOfAnyCase<const T extends string>(choices: readonly T[]): Parser<T> {
  return (text, where) => oneOf(choices)(text.toLowerCase(), where);
}

/** A list may name exporters for other programs too. The first of `known` that it holds decides. */
export function exporterAmong(known: string[]): Parser<string> {
  return (text, where) => {
    const listed = text.toLowerCase().split(/\s*,\s*/);
    return known.find((name) => listed.includes(name)) ?? oneOfAnyCase(known)(text, where);
  };
}

const LEVEL_ALIASES = new Map(
  Object.entries({ all: "debug", verbose: "debug", trace: "debug", warning: "warn", fatal: "error", off: "none" }),
);

/** The SDKs' finer levels are accepted too. */
export function parseLogLevel(text: string, where: string): LogLevel {
  return oneOfAnyCase(LOG_LEVELS)(LEVEL_ALIASES.get(text.toLowerCase()) ?? text, where);
}

export function parseMillis(text: string, where: string): number {
  if (!/^\d+$/.test(text)) throw invalid(where, text, "a whole number of milliseconds, such as 10000");
  return Number(text);
}

export function parseDuration(text: string, where: string): number {
  const millis = durationOrNaN(text);
  if (Number.isNaN(millis)) throw invalid(where, text, "a duration such as 500ms, 20s, 1h30m or 7d");
  return millis;
}

/** A duration back from now, a UTC date, or an instant with its zone. */
export function parseSince(text: string, where: string): { text: string; millis: number } {
  const isInstant = /^\d{4}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/.test(text);
  // Date.parse turns the 31st of February into March.
  const day = text.slice(0, 10);
  const isOnCalendar = isInstant && new Date(day).toJSON()?.startsWith(day);
  const millis = isOnCalendar ? Date.parse(text) : Date.now() - durationOrNaN(text);
  if (Number.isNaN(millis))
    throw invalid(
      where,
      text,
      "a duration such as 24h, a date such as 2027-01-31, or an instant such as 2027-01-31T09:00:00Z",
    );
  return { text, millis };
}

export function parseSize(text: string, where: string): number {
  const [, count, unit = "", binary] = /^(\d+(?:\.\d+)?) ?(?:([KMGT])(i)?)?B?$/i.exec(text) ?? [];
  const power = unit ? "KMGT".indexOf(unit.toUpperCase()) + 1 : 0;
  const bytes = Math.round(Number(count) * (binary ? 1024 : 1000) ** power);
  if (!bytes || !Number.isSafeInteger(bytes)) throw invalid(where, text, "a size such as 256MiB or 2GiB");
  return bytes;
}

export function parseCount(text: string, where: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw invalid(where, text, "a whole number above 0");
  return Number(text);
}

export function parseSwitch(text: string, where: string): boolean {
  if (!/^(?:true|false|1|0)$/i.test(text)) throw invalid(where, text, "true or false");
  return /^[t1]/i.test(text);
}

export function parseRetention(text: string, where: string): "none" | "session" | number {
  if (text === "none" || text === "session") return text;
  const millis = durationOrNaN(text);
  if (Number.isNaN(millis)) throw invalid(where, text, "none, session or a duration such as 7d");
  return millis || "none";
}

export function parseListen(text: string, where: string): { host: string; port: number } | "off" {
  if (text === "off") return text;
  const [, bracketed, host, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) throw invalid(where, text, "HOST:PORT or off");
  return { host: bracketed ?? (host || "0.0.0.0"), port: Number(port) };
}

/** `key=value,…` with percent-encoding, as the OTEL_ variables use. The values may be secret, so none is echoed. */
export function parsePairs(text: string, where: string): Record<string, string> {
  const pairs = text.split(",").filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair, index) => {
      const at = pair.indexOf("=");
      if (at < 0 || !pair.slice(0, at).trim()) throw new UsageError(`${where}: entry ${index + 1} is not key=value`);
      try {
        return [decodeURIComponent(pair.slice(0, at).trim()), decodeURIComponent(pair.slice(at + 1).trim())];
      } catch {
        throw new UsageError(
          `${where}: entry ${index + 1} has a % that is not followed by two hex digits; write it as %25`,
        );
      }
    }),
  );
}
