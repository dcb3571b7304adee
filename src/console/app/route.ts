import { type Query, queryText } from "./api.js";

export interface Route {
  /** What follows `#/`, up to the parameters. */
  path: string;
  query: Query;
}

export function currentRoute(): Route {
  const [, path = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const hashOf = (path: string, query: Query = {}): string => `#/${path}${queryText(query)}`;

export const runHash = (traceId: string, span?: string): string => hashOf(`runs/${traceId}`, { span });

export const go = (path: string, query: Query): void => location.assign(hashOf(path, query));
