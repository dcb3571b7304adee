// The parameters of each query. One schema checks both the text of a URL and the values of an MCP tool call.
import { z } from "zod";
import { invalidRequest } from "./errors.js";
import { MAX_AWAITED } from "./summarised.js";

const MAX_TEXT_LENGTH = 512;
export const MAX_ROWS = 64;
export const DEFAULT_ROWS = 20;
const MAX_SPANS = 1000;

const text = (maxLength: number = MAX_TEXT_LENGTH): z.ZodString =>
  z.string("must be text").max(maxLength, `is longer than ${maxLength} characters`);
export const filter = (description: string): z.ZodOptional<z.ZodString> => text().optional().describe(description);

export const choice = <const T extends string>(...choices: T[]): z.ZodOptional<z.ZodType<T>> =>
  z.enum(choices, `must be one of ${choices.join(", ")}`).optional();

/** An empty value, as a form sends for an empty field, counts as none. */
export const parsedText = <T>(
  parse: (text: string) => T,
  isValid: (value: T) => boolean,
  fault: string,
  maxLength?: number,
): z.ZodOptional<z.ZodType<T | undefined>> =>
  text(maxLength)
    .transform((given) => (given ? parse(given) : undefined))
    .refine((value) => value === undefined || isValid(value), fault)
    .optional();

function millisOf(given: string): number {
  if (/^\d{1,15}$/.test(given)) return Number(given);
  if (!/^\d{4}-\d\d-\d\d(?:T.*(?:Z|[+-]\d\d:\d\d))?$/.test(given)) return NaN;
  // Date.parse turns the 31st of February into March.
  const day = given.slice(0, 10);
  return new Date(day).toJSON()?.startsWith(day) ? Date.parse(given) : NaN;
}

export const instant = parsedText(
  millisOf,
  Number.isFinite,
  "must be an ISO 8601 instant with its zone, or milliseconds since 1970",
);

/** A cursor is a list of numbers. */
const cursor = (fewest: number, most: number = fewest): z.ZodOptional<z.ZodType<number[] | undefined>> =>
  parsedText(
    (given) => given.split("_").map((part) => (/^-?\d+(?:\.\d+)?$/.test(part) ? Number(part) : NaN)),
    (parts) => parts.length >= fewest && parts.length <= most && parts.every(Number.isFinite),
    "must be the next_cursor of an earlier page",
  ).describe("The next_cursor of the page before");

/** A limit that is out of range is moved to the nearest bound. */
export function limit(usual: number, most: number = MAX_SPANS): z.ZodType<number> {
  const bounded = (given: unknown): unknown =>
    given === "" ? usual : /^-?\d+$/.test(String(given)) ? Math.min(most, Math.max(1, Number(given))) : given;
  return z.preprocess(bounded, z.int("must be a whole number")).default(usual).describe("The most items on a page");
}

export const searchParameters = z.strictObject({
  since: instant.describe("An ISO 8601 instant"),
  until: instant.describe("An ISO 8601 instant; now by default"),
  since_ms: instant,
  until_ms: instant,
  limit: limit(DEFAULT_ROWS, MAX_ROWS),
  cursor: cursor(2),
  run_id: filter("The exact run id"),
  entry: filter("The entry point's name"),
  agent: filter("The name of an agent that took part"),
  tool: filter("The name of a tool that was called"),
  status: filter("success, failure, stopped, cancelled, running, incomplete, a reason, or error for any run in error"),
});

export const fetchParameters = z.strictObject({
  trace_level: choice("summary", "full").describe("Never more than was recorded"),
  cursor: cursor(2, 2 + MAX_AWAITED),
  limit: limit(MAX_SPANS),
});

export const quarantineParameters = z.strictObject({ limit: limit(DEFAULT_ROWS, MAX_ROWS), cursor: cursor(1) });

export const postParameters = z.strictObject({
  trace_level: choice("none", "summary", "full"),
  store: choice("true", "false"),
  expected_mapping_version: z.string().optional(),
});

export type SearchParameters = z.output<typeof searchParameters>;
export type FetchParameters = z.output<typeof fetchParameters>;
export type QuarantineParameters = z.output<typeof quarantineParameters>;
export type PostParameters = z.output<typeof postParameters>;

/** An unknown parameter is an error, because a misspelt filter would silently widen a search. Nothing given is echoed. */
export function checked<Schema extends z.ZodObject>(schema: Schema, given: unknown): z.output<Schema> {
  const result = schema.safeParse(given);
  if (result.success) return result.data;
  const { code, path, message } = result.error.issues[0]!;
  if (code !== "unrecognized_keys") throw invalidRequest(`${path.join(".")} ${message}`);
  throw invalidRequest(`unknown parameter; this call takes ${Object.keys(schema.shape).join(", ") || "none"}`);
}
