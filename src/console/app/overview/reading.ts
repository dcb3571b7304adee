import type { Comparison, Overview, Row, RunsPage, Stats } from "../../../query/answers.js";
import type { Get, Query } from "../api.js";

/** The tables show fewer, but can be sorted by any column. */
const ROWS = "64";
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

/** `compare` names two versions, as the API takes them. */
export async function readOverview(get: Get, { compare, ...filters }: Query): Promise<Reading> {
  const latest = (status: string): Promise<RunsPage> => get("search", { ...filters, status, limit: `${LISTED_RUNS}` });
  const [overview, failed, running] = await Promise.all([
    get<Overview>("overview", { ...filters, limit: ROWS, utc_offset: String(-new Date().getTimezoneOffset()) }),
    latest("error"),
    latest("running"),
  ]);
  const pair = compare || (await latestPair(get, filters, overview.versions));
  const comparison = pair ? await get<Comparison>("stats", { ...filters, compare: pair }) : undefined;
  return { overview, failed, running, comparison };
}
