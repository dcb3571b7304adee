import type { IncomingMessage } from "node:http";
import type { WatchSettings } from "../daemon/settings.js";
import { consoleAsset } from "../console/assets.js";
import type { Daemon } from "../daemon/daemon.js";
import { steadyNow } from "../daemon/retention.js";
import type { Metrics } from "../daemon/metrics/metrics.js";
import { invalidRequest, RequestError } from "../query/errors.js";
import type { Arguments } from "../query/queries.js";
import { RunReader } from "../query/run-reader.js";
import { errorReply, isFromAnotherOrigin, json, type Reply, withBody } from "./http.js";
import { PostedRuns } from "./posted-runs.js";
import { accessOf, ownToken } from "./token.js";

const text = (body: string): Reply => ({ type: "text/plain; charset=utf-8", body: `${body}\n` });
const noRoute = (): RequestError => new RequestError("not_found", "no such route");

function wrongMethod(path: string): Reply {
  const allow = path === "/v1/runs" ? "GET, HEAD, POST" : "GET, HEAD";
  return { ...errorReply(new RequestError("method_not_allowed", `this route takes ${allow}`)), headers: { allow } };
}

function argumentsOf({ searchParams }: URL): Arguments {
  const given = Object.fromEntries(searchParams);
  if (Object.keys(given).length < searchParams.size) throw invalidRequest("a parameter may be given only once");
  return given;
}

export class Routes {
  readonly #daemon: Daemon;
  readonly #metrics: Metrics;
  readonly #reader: RunReader;
  readonly #posted: PostedRuns;
  #inForce: { settings: WatchSettings; token: string };

  constructor(daemon: Daemon, metrics: Metrics) {
    const { store, settings } = daemon;
    this.#daemon = daemon;
    this.#metrics = metrics;
    this.#reader = new RunReader(store, {
      mappings: () => daemon.settings.mappings,
      now: steadyNow,
      isSessionLive: () => true,
    });
    this.#posted = new PostedRuns(daemon, this.#reader);
    this.#inForce = tokenUnder(settings);
  }

  async reply(request: IncomingMessage): Promise<Reply> {
    const url = URL.parse(`http://localhost${request.url}`);
    if (!url) throw invalidRequest("the URL cannot be read");
    const isRead = request.method === "GET" || request.method === "HEAD";
    if (/^\/v1(?:\/|$)/.test(url.pathname)) return this.#api(request, url, isRead);
    if (!isRead) return wrongMethod(url.pathname);
    // Both say only that the store is open: an unready sidecar would take the user's pod out of service.
    if (url.pathname === "/healthz" || url.pathname === "/readyz") return text("ok");
    if (url.pathname === "/metrics")
      return (await import("./metrics-page.js")).metricsPage(
        this.#daemon.status(),
        this.#metrics,
        request.method === "GET",
      );
    const asset = await consoleAsset(url.pathname);
    if (!asset) throw noRoute();
    return asset;
  }

  /** A reload makes new settings, and so the token's file is read again too. */
  #token(): string {
    if (this.#inForce.settings !== this.#daemon.settings) this.#inForce = tokenUnder(this.#daemon.settings);
    return this.#inForce.token;
  }

  async #api(request: IncomingMessage, url: URL, isRead: boolean): Promise<Reply> {
    if (isFromAnotherOrigin(request))
      throw new RequestError("forbidden_origin", "requests from another origin are refused");
    const access = accessOf(request.headers.authorization, this.#token());
    if (access !== "all" && !(access === "read" && isRead))
      throw new RequestError("unauthorized", "a valid bearer token is required");
    const query = argumentsOf(url);
    if (request.method === "POST" && url.pathname === "/v1/runs") {
      const { "idempotency-key": idempotencyKey, traceparent } = request.headers as Record<string, string | undefined>;
      return json(await withBody(request, (body) => this.#posted.post({ body, query, idempotencyKey, traceparent })));
    }
    const read = this.#readOf(url.pathname);
    return isRead ? json(read(query)) : wrongMethod(url.pathname);
  }

  #readOf(path: string): (query: Arguments) => object {
    if (path.startsWith("/v1/runs/")) return (query) => this.#reader.fetch(path.slice("/v1/runs/".length), query);
    switch (path) {
      case "/v1/runs":
        return (query) => this.#reader.search(query);
      case "/v1/quarantine":
        return (query) => this.#reader.quarantine(query);
      case "/v1/status":
        return () => this.#daemon.status();
      case "/v1/mappings":
        return () => ({ version: this.#daemon.reporter.mappingVersion, mappings: this.#daemon.settings.mappings });
      default:
        throw noRoute();
    }
  }
}

function tokenUnder(settings: WatchSettings): { settings: WatchSettings; token: string } {
  return { settings, token: settings.token ?? ownToken(settings.stateDir) };
}
