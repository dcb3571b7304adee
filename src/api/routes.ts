// The routes that need no token. What only `/v1` or `/metrics` needs is loaded at the first request for it.
import type { RequestListener } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { ASSET_PATHS, consoleAsset } from "../console/assets.js";
import type { Daemon } from "../daemon/daemon.js";
import type { Metrics } from "../daemon/metrics/metrics.js";
import { invalidRequest } from "../query/errors.js";
import { type App, errorReply, newApp, reply, wrongMethod } from "./http.js";

export function requestListener(daemon: Daemon, metrics: Metrics, token: () => string): RequestListener {
  const app = newApp(daemon.health.log);
  let runApi: Promise<App> | undefined;
  app.all("/v1/*", async ({ req, env }) => {
    runApi ??= import("./run-routes.js").then(({ runRoutes }) => runRoutes(daemon, token));
    return (await runApi).fetch(req.raw, env);
  });
  // Both say only that the store is open: an unready sidecar would take the user's pod out of service.
  app.on("GET", ["/healthz", "/readyz"], () => reply({ type: "text/plain; charset=utf-8", body: "ok\n" }));
  app.get("/metrics", async ({ req }) => {
    const { metricsPage } = await import("./metrics-page.js");
    return reply(await metricsPage(daemon.status(), metrics, req.method === "GET"));
  });
  app.on("GET", ASSET_PATHS, async ({ req }) => reply(await consoleAsset(req.path)));
  app.all("*", (context) => (/^(?:GET|HEAD)$/.test(context.req.method) ? context.notFound() : wrongMethod()));
  return getRequestListener(app.fetch, {
    // The library runs in someone's application, whose Request and Response must stay as they are.
    overrideGlobalObjects: false,
    // Hono would cut off a client that is still sending a refused body, before it has read why.
    autoCleanupIncoming: false,
    // A health check over HTTP/1.0 names no host.
    hostname: "localhost",
    errorHandler: () => errorReply(invalidRequest("the URL cannot be read")),
  });
}
