import type { IncomingMessage } from "node:http";
import type { Daemon } from "../daemon/daemon.js";
import { steadyNow } from "../daemon/retention.js";
import { invalidRequest, RequestError } from "../reader/errors.js";
import { RunReader } from "../reader/run-reader.js";
import { isFromAnotherOrigin, json, type Reply, withBody } from "./http.js";
import { PostedRuns } from "./posted-runs.js";
import { accessOf, ownToken } from "./token.js";

const text = (body: string): Reply => ({ type: "text/plain; charset=utf-8", body: `${body}\n` });
const noRoute = (): RequestError => new RequestError("not_found", "no such route");
const wrongMethod = (): RequestError => new RequestError("method_not_allowed", "this route does not take that method");

export class Routes {
  readonly #daemon: Daemon;
  readonly #reader: RunReader;
  readonly #posted: PostedRuns;
  #ownToken: string | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
    this.#reader = new RunReader(daemon.store, {
      mappings: () => daemon.settings.mappings,
      now: steadyNow,
      isSessionLive: () => true,
    });
    this.#posted = new PostedRuns(daemon);
    this.#token();
  }

  async reply(request: IncomingMessage): Promise<Reply> {
    const url = URL.parse(`http://localhost${request.url}`);
    if (!url) throw invalidRequest("the URL cannot be read");
    const isRead = request.method === "GET" || request.method === "HEAD";
    if (/^\/v1(?:\/|$)/.test(url.pathname)) return json(await this.#api(request, url, isRead));
    if (!isRead) throw wrongMethod();
    switch (url.pathname) {
      // Both say only that the store is open: an unready sidecar would take the user's pod out of service.
      case "/healthz":
      case "/readyz":
        return text("ok");
      case "/metrics":
        return (await import("./metrics.js")).metricsPage(this.#daemon);
      default:
        throw noRoute();
    }
  }

  #token(): string {
    return this.#daemon.settings.token ?? (this.#ownToken ??= ownToken(this.#daemon.settings.stateDir));
  }

  #api(request: IncomingMessage, { pathname, searchParams }: URL, isRead: boolean): unknown {
    if (isFromAnotherOrigin(request))
      throw new RequestError("forbidden_origin", "requests from another origin are refused");
    const access = accessOf(request.headers.authorization, this.#token());
    if (access !== "all" && !(access === "read" && isRead))
      throw new RequestError("unauthorized", "a valid bearer token is required");
    const query = Object.fromEntries(searchParams);
    if (request.method === "POST" && pathname === "/v1/runs") {
      const { "idempotency-key": idempotencyKey, traceparent } = request.headers as Record<string, string | undefined>;
      return withBody(request, (body) => this.#posted.post({ body, query, idempotencyKey, traceparent }));
    }
    if (!isRead) throw wrongMethod();
    if (pathname.startsWith("/v1/runs/")) return this.#reader.fetch(pathname.slice("/v1/runs/".length), query);
    switch (pathname) {
      case "/v1/runs":
        return this.#reader.search(query);
      case "/v1/quarantine":
        return this.#reader.quarantine(query);
      case "/v1/status":
        return this.#daemon.status();
      case "/v1/mappings":
        return { version: this.#daemon.reporter.mappingVersion, mappings: this.#daemon.settings.mappings };
      default:
        throw noRoute();
    }
  }
}
