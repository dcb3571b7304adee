// The routes under `/v1`, which all need the token.
import type { IncomingHttpHeaders } from "node:http";
import { unescape } from "node:querystring";
import type { HonoRequest } from "hono";
import type { Daemon } from "../daemon/daemon.js";
import { steadyNow } from "../daemon/retention.js";
import { invalidRequest, RequestError } from "../query/errors.js";
import {
  checked,
  fetchParameters,
  postParameters,
  quarantineParameters,
  searchParameters,
} from "../query/parameters.js";
import { noParameters, overviewParameters, runsParameters, statsParameters } from "../query/run-parameters.js";
import { RunQueries } from "../query/run-queries.js";
import { StoredStories } from "../query/stored-story.js";
import type { Moment } from "../store/retained-runs.js";
import { withBody } from "./body.js";
import { type App, json, newApp, wrongMethod } from "./http.js";
import { PostedRuns } from "./posted-runs.js";
import { accessOf } from "./token.js";

/** A page on another site can make a browser send requests here; the browser then says so. */
function isFromAnotherOrigin({ origin, host, "sec-fetch-site": site }: IncomingHttpHeaders): boolean {
  return site === "cross-site" || site === "same-site" || (origin !== undefined && URL.parse(origin)?.host !== host);
}

function queryOf({ url }: HonoRequest): Record<string, string> {
  const { searchParams } = new URL(url);
  const query = Object.fromEntries(searchParams);
  if (Object.keys(query).length < searchParams.size) throw invalidRequest("a parameter may be given only once");
  return query;
}

export function runRoutes(daemon: Daemon, token: () => string): App {
  const moment = (): Moment => ({ now: steadyNow(), isSessionLive: true });
  const queries = new RunQueries(daemon.store, { mappings: () => daemon.settings.mappings, moment });
  const stories = new StoredStories(daemon.store, { moment, unstored: (traceId) => daemon.unstored(traceId) });
  const posted = new PostedRuns(daemon, queries);
  const app = newApp(daemon.health.log);
  const get = (path: string, answer: (request: HonoRequest) => object | Promise<object>, allow?: string): void => {
    app.get(path, async ({ req }) => json(await answer(req))).all(() => wrongMethod(allow));
  };

  app.use(({ req, env: { incoming } }, next) => {
    if (isFromAnotherOrigin(incoming.headers))
      throw new RequestError("forbidden_origin", "requests from another origin are refused");
    const access = accessOf(incoming.headers.authorization, token());
    if (access === "all" || (access === "read" && /^(?:GET|HEAD)$/.test(req.method))) return next();
    throw new RequestError("unauthorized", "a valid bearer token is required");
  });
  app.post("/v1/runs", async ({ req, env }) => {
    const post = {
      query: checked(postParameters, queryOf(req)),
      idempotencyKey: req.header("idempotency-key"),
      traceparent: req.header("traceparent"),
      tracestate: req.header("tracestate"),
    };
    return json(await withBody(env.incoming, (body) => posted.post({ ...post, body })));
  });
  get("/v1/runs", (req) => queries.search(checked(searchParameters, queryOf(req))), "GET, HEAD, POST");
  get("/v1/runs/:id/story", (req) => {
    checked(noParameters, queryOf(req));
    return stories.story(queries.resolve(req.param("id")!).run);
  });
  get("/v1/runs/*", (req) => {
    // A run id may hold characters such as `:` and `#`, which `path` leaves escaped.
    const id = unescape(req.path.slice("/v1/runs/".length));
    return queries.fetch(id, checked(fetchParameters, queryOf(req)));
  });
  get("/v1/search", (req) => queries.runs(checked(runsParameters, queryOf(req))));
  get("/v1/stats", (req) => queries.stats(checked(statsParameters, queryOf(req))));
  get("/v1/overview", (req) => queries.overview(checked(overviewParameters, queryOf(req))));
  get("/v1/names", (req) => (checked(noParameters, queryOf(req)), queries.names()));
  get("/v1/changes", (req) => (checked(noParameters, queryOf(req)), queries.changes()));
  get("/v1/quarantine", (req) => queries.quarantine(checked(quarantineParameters, queryOf(req))));
  get("/v1/status", () => daemon.status());
  get("/v1/mappings", () => ({ version: daemon.reporter.mappingVersion, mappings: daemon.settings.mappings }));
  return app;
}
