// The arguments of the reader's calls, as text from a URL or as values from a tool call.
import type { Level } from "../model/mappings.js";
import { invalidRequest } from "./errors.js";

export type Arguments = Record<string, string | number | boolean | undefined>;

const DAY_MILLIS = 86_400_000;
const MAX_RANGE_DAYS = 31;
const DEFAULT_ROWS = 20;
const MAX_ROWS = 64;
const MAX_TEXT_LENGTH = 512;

/** A misspelt filter would silently widen a search. */
export function allowOnly(given: Arguments, names: string[]): void {
  if (Object.keys(given).some((name) => given[name] !== undefined && !names.includes(name))) {
    throw invalidRequest(
      names.length ? `unknown parameter; this call takes ${names.join(", ")}` : "this call takes no parameter",
    );
  }
}

export function textOf(given: Arguments, name: string): string | undefined {
  const text = given[name] === undefined ? "" : String(given[name]);
  if (text.length > MAX_TEXT_LENGTH) throw invalidRequest(`${name} is longer than ${MAX_TEXT_LENGTH} characters`);
  return text || undefined;
}

export function choiceOf<const T extends string>(given: Arguments, name: string, choices: T[]): T | undefined {
  if (given[name] === undefined) return undefined;
  if (!choices.includes(String(given[name]) as T)) throw invalidRequest(`${name} must be one of ${choices.join(", ")}`);
  return String(given[name]) as T;
}

export const levelOf = (given: Arguments): Level | undefined => choiceOf(given, "trace_level", ["summary", "full"]);

/** Out of range, it is moved to the nearest bound. */
export function limitOf(given: Arguments, usual: number = DEFAULT_ROWS, most: number = MAX_ROWS): number {
  const text = textOf(given, "limit");
  if (text !== undefined && !/^-?\d+$/.test(text)) throw invalidRequest("limit must be a whole number");
  return text === undefined ? usual : Math.min(most, Math.max(1, Number(text)));
}

/** A cursor is a list of numbers. */
export function cursorOf(given: Arguments, fewest: number, most: number = fewest): number[] | undefined {
  const parts = textOf(given, "cursor")?.split("_");
  if (parts && (parts.length < fewest || parts.length > most || !parts.every((part) => /^-?\d+(?:\.\d+)?$/.test(part))))
    throw invalidRequest("cursor must be the next_cursor of an earlier page");
  return parts?.map(Number);
}

function instantOf(given: Arguments, name: string): number | undefined {
  const text = textOf(given, name) ?? textOf(given, `${name}_ms`);
  if (text === undefined) return undefined;
  const millis = /^\d{1,15}$/.test(text)
    ? Number(text)
    : /^\d{4}-\d\d-\d\d(?:T.*(?:Z|[+-]\d\d:\d\d))?$/.test(text)
      ? Date.parse(text)
      : NaN;
  if (Number.isNaN(millis))
    throw invalidRequest(`${name} must be an ISO 8601 instant with its zone, or milliseconds since 1970`);
  return millis;
}

/** The last 24 hours, unless told otherwise. */
export function rangeOf(given: Arguments, now: number): { since: number; until: number } {
  const until = instantOf(given, "until") ?? now;
  const since = instantOf(given, "since") ?? until - DAY_MILLIS;
  if (since > until) throw invalidRequest("since must not be after until");
  if (until - since > MAX_RANGE_DAYS * DAY_MILLIS)
    throw invalidRequest(`a search spans at most ${MAX_RANGE_DAYS} days`);
  return { since, until };
}
