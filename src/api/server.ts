import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import type { WatchSettings } from "../daemon/settings.js";
import type { Daemon, Service } from "../daemon/daemon.js";
import { causeOf, codeOf, UsageError } from "../errors.js";
import type { Metrics } from "../daemon/metrics/metrics.js";
import { tokenInForce } from "./token.js";

const REQUEST_MILLIS = 60_000;
const CLOSE_MILLIS = 2000;

function urlOf({ address, port }: AddressInfo): string {
  const host = address === "0.0.0.0" || address === "::" ? "127.0.0.1" : address;
  return `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Undefined when the default address cannot be used: exporting matters more than serving. */
export async function startServer(
  daemon: Daemon,
  { host, port, isDefault }: NonNullable<WatchSettings["listen"]>,
  metrics: Metrics,
): Promise<Service | undefined> {
  const { log } = daemon.health;
  const token = tokenInForce(() => daemon.settings);
  // The routes and their libraries take memory that a daemon which is never asked anything should not hold.
  let listener: Promise<RequestListener> | undefined;
  const server = createServer({ requestTimeout: REQUEST_MILLIS }, (request, response) => {
    listener ??= import("./routes.js").then(({ requestListener }) => requestListener(daemon, metrics, token));
    listener
      .then((answer) => answer(request, response))
      .catch((error: unknown) => {
        log.write("error", "request_failed", `cannot answer a request: ${causeOf(error)}`);
        response.destroy();
      });
  });
  try {
    await once(server.listen(port, host), "listening").catch((error: unknown) => {
      // Another project's daemon may have the default port. `status` links to the free one.
      if (!isDefault || codeOf(error) !== "EADDRINUSE") throw error;
      return once(server.listen(0, host), "listening");
    });
  } catch (error) {
    const message = `cannot listen on ${host}:${port}: ${codeOf(error) === "EADDRINUSE" ? "the address is in use" : causeOf(error)}`;
    if (!isDefault) throw new UsageError(`--listen: ${message}`);
    log.write(
      "warn",
      "listen_failed",
      `${message}. Going on without health checks, metrics, API and console; choose another with --listen`,
    );
    return undefined;
  }
  server.on("error", (error) => log.write("error", "server_failed", causeOf(error)));
  return {
    url: urlOf(server.address() as AddressInfo),
    // `status` signs its next link with what the new token leaves in the state folder.
    reload: token,
    async close(): Promise<void> {
      const timer = setTimeout(() => server.closeAllConnections(), CLOSE_MILLIS);
      await once(server.close(), "close");
      clearTimeout(timer);
    },
  };
}
