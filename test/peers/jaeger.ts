// Reads Jaeger through its query API.
import { expect } from "vitest";
import { spansFromJsonLines } from "../support/spans.js";

/** A trace in OTLP's own form. */
export async function spansInJaeger(api: string, traceId: string) {
  const response = await fetch(`${api}/v3/traces/${traceId}`);
  expect(response.status, traceId).toBe(200);
  return spansFromJsonLines(JSON.stringify((await response.json()).result));
}

/** The traces that a search finds, as Jaeger's pages get them. */
export async function searchJaeger(api: string, service: string, tags: object = {}) {
  const day = 86_400_000_000;
  const [start, end] = [`${1000 * Date.now() - day}`, `${1000 * Date.now() + day}`];
  const query = new URLSearchParams({ service, tags: JSON.stringify(tags), start, end, limit: "1000" });
  return (await (await fetch(`${api}/traces?${query}`)).json()).data;
}
