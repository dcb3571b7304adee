// The parameters of the questions about whole runs. They all take the same filters, so each figure leads to its runs.
import { z } from "zod";
import { microsOrNaN } from "../analysis/prices.js";
import type { RunFilter } from "../analysis/run-filter.js";
import { type Place, SORTS } from "../analysis/run-order.js";
import { GROUPINGS } from "../analysis/stats-types.js";
import { durationOrNaN } from "../text.js";
import { invalidRequest } from "./errors.js";
import { choice, DEFAULT_ROWS, filter, instant, limit, MAX_ROWS, parsedText } from "./parameters.js";

const DECIMAL = /^(?:\d+\.?\d*|\.\d+)$/;
const MAX_OFFSET_MINUTES = 14 * 60;
/** A cursor may hold the name that is sorted by: up to 512 characters of any script, in base64. */
const MAX_CURSOR_LENGTH = 4096;

/** A URL has only text, where a tool call may give a number. */
const numeric = (parse: (text: string) => number, fault: string): z.ZodOptional<z.ZodType<number | undefined>> =>
  z
    .union([z.string(), z.number()], fault)
    .transform((given) => (given === "" ? undefined : parse(String(given).trim())))
    .refine((value) => value === undefined || Number.isFinite(value), fault)
    .optional();

const amount = numeric(microsOrNaN, "must be an amount such as 0.05");
const duration = numeric(
  (text) => (DECIMAL.test(text) ? Number(text) : durationOrNaN(text)),
  "must be milliseconds, or a duration such as 1.5s or 2m",
);

const FILTERS = {
  since: instant.describe("Runs that began at this ISO 8601 instant or later"),
  until: instant.describe("Runs that began at this ISO 8601 instant or earlier"),
  last: parsedText(durationOrNaN, (millis) => millis > 0, "must be a length of time such as 90m, 24h or 3d").describe(
    "Instead of since: a length of time such as 24h or 3d",
  ),
  id: filter("A run id or a trace id, or any part of one. It is found whatever its age"),
  entry: filter("The entry point's name"),
  agent: filter("The name of an agent that took part"),
  tool: filter("The name of a tool that was used"),
  model: filter("The name of a model that was asked"),
  version: filter("An AIR digest, or its start"),
  status: filter("error, waiting, running, success, failure, stopped, cancelled, incomplete, or a reason"),
  failed_call: filter("The name of an agent, a tool or a model of which a call failed"),
  min_cost: amount.describe("An amount such as 0.05"),
  max_cost: amount,
  currency: parsedText(
    (text) => text.toUpperCase(),
    (code) => /^[A-Z]{3}$/.test(code),
    "must be three letters, such as USD",
  ),
  min_duration: duration.describe("Without waits: milliseconds, or a duration such as 2m"),
  max_duration: duration,
};

export const cursorOf = (place: Place): string => Buffer.from(JSON.stringify(place)).toString("base64url");

function placeIn(cursor: string): Place | null {
  try {
    const place = z.tuple([z.union([z.number(), z.string()]), z.number(), z.number()]);
    return place.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    return null;
  }
}

export const runsParameters = z.strictObject({
  ...FILTERS,
  sort: choice(...SORTS).describe("time by default"),
  order: choice("asc", "desc").describe("By default the greatest first, and names from A"),
  limit: limit(DEFAULT_ROWS, MAX_ROWS),
  cursor: parsedText(placeIn, Boolean, "must be the next_cursor of an earlier page", MAX_CURSOR_LENGTH)
    .transform((place) => place ?? undefined)
    .optional()
    .describe("The next_cursor of the page before"),
});

export const statsParameters = z.strictObject({
  ...FILTERS,
  by: choice(...GROUPINGS).describe("entry by default. By entry and version, counts are runs; otherwise calls"),
  compare: parsedText(
    (text) => text.split(",").map((version) => version.trim()) as [string, string],
    (versions) => versions.length === 2 && versions.every(Boolean),
    "must be two versions with a comma between them",
  ).describe("Two versions to set side by side, as OLD,NEW. The start of each digest is enough"),
  limit: limit(100),
});

export const overviewParameters = z.strictObject({
  ...FILTERS,
  limit: limit(8, MAX_ROWS),
  utc_offset: numeric(
    (text) => (/^-?\d+$/.test(text) && Math.abs(Number(text)) <= MAX_OFFSET_MINUTES ? Number(text) : NaN),
    "must be the minutes by which the clock is ahead of UTC",
  ),
});

export const noParameters = z.strictObject({});

export type RunsParameters = z.output<typeof runsParameters>;
export type StatsParameters = z.output<typeof statsParameters>;
export type OverviewParameters = z.output<typeof overviewParameters>;

/** An id is found whatever its age, so it lifts the range. */
export function filterIn(given: z.output<z.ZodObject<typeof FILTERS>>): RunFilter {
  const { id, last, until, entry, agent, tool, model, version, status, currency } = given;
  if (last !== undefined && given.since !== undefined)
    throw invalidRequest("Give either a start (since) or a length of time (last), not both.");
  const since = last === undefined ? given.since : Math.max(0, (until ?? Date.now()) - last);
  if (since! > until!) throw invalidRequest("The start of the range is later than its end.");
  if (given.min_cost! > given.max_cost!) throw invalidRequest("The lowest cost is more than the highest.");
  if (given.min_duration! > given.max_duration!)
    throw invalidRequest("The shortest duration is more than the longest.");
  return {
    ...(!id && { since, until }),
    entry,
    agent,
    tool,
    model,
    version,
    status,
    currency,
    failedCall: given.failed_call,
    minMicros: given.min_cost,
    maxMicros: given.max_cost,
    minDuration: given.min_duration,
    maxDuration: given.max_duration,
  };
}
