import type { Comparison, Overview, Row, RunsPage, Stats } from "../../../query/answers.js";
import { ApiError, type Get, type Query } from "../api.js";

/** The tables show fewer, but can be sorted by any column. */
export const MAX_ROWS = 64;
export const LISTED_RUNS = 4;
const MAX_VERSIONS_TRIED = 3;

/** The link to the runs behind a figure: the page's own filters, and those that the figure adds. */
export type RunsLink = (more?: Query) => string;

export interface Reading {
  overview: Overview;
  failed: RunsPage;
  running: RunsPage;
  comparison: Comparison | undefined;
}

/** The newest version that has a forerunner, and that one. A digest that shares no workflow with it is another program. */
async function latestPair(get: Get, filters: Query, versions: Row[]): Promise<string | undefined> {
  for (const { name } of versions.slice(0, Math.min(MAX_VERSIONS_TRIED, versions.length - 1))) {
    const [busiest] = (await get<Stats>("stats", { ...filters, by: "entry", version: name, limit: "1" })).rows;
    const { rows } = await get<Stats>("stats", { ...filters, by: "version", entry: busiest?.name });
    const before = rows[rows.findIndex((row) => row.name === name) + 1];
    if (before) return `${before.name},${name}`;
  }
  return undefined;
}

/** Undefined if one of the versions has no run among those filtered, as after a change of the range or the workflow. */
async function comparisonOf(get: Get, filters: Query, pair: string | undefined): Promise<Comparison | undefined> {
  try {
    return pair ? await get<Comparison>("stats", { ...filters, compare: pair }) : undefined;
  } catch (error) {
    if (error instanceof ApiError && error.kind === "invalid_request") return undefined;
    throw error;
  }
}

/** `compare` names two versions, as the API takes them. */
export async function readOverview(get: Get, { compare, ...filters }: Query): Promise<Reading> {
  const latest = (status: string): Promise<RunsPage> => get("search", { ...filters, status, limit: `${LISTED_RUNS}` });
  const [overview, failed, running] = await Promise.all([
    get<Overview>("overview", {
      ...filters,
      limit: `${MAX_ROWS}`,
      utc_offset: String(-new Date().getTimezoneOffset()),
    }),
    latest("error"),
    latest("running"),
  ]);
  const comparison =
    (await comparisonOf(get, filters, compare)) ??
    (await comparisonOf(get, filters, await latestPair(get, filters, overview.versions)));
  return { overview, failed, running, comparison };
}
