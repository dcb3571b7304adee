import http from "node:http";
import type { SecureContextOptions } from "node:tls";
import type { Proxy } from "./proxy.js";

/** Idle connections are dropped before a server usually does it. */
const IDLE_MILLIS = 4000;

/** Loading TLS takes as long as converting a small trace, so it waits for a URL that needs it. */
export const moduleFor = ({ protocol }: URL): Pick<typeof http, "Agent" | "request"> =>
  protocol === "https:" ? process.getBuiltinModule("node:https") : http;

/** An agent that keeps its connection. Destroying it also ends a connection that a proxy has not yet answered. */
export async function openAgent(
  url: URL,
  proxy: Proxy | undefined,
  tls: SecureContextOptions = {},
): Promise<http.Agent> {
  const isSecure = url.protocol === "https:";
  if (!proxy) return new (moduleFor(url).Agent)({ keepAlive: true, timeout: IDLE_MILLIS, ...tls });
  const destroyed = new AbortController();
  const options = { keepAlive: true, headers: proxy.headers, signal: destroyed.signal };
  const agent = isSecure
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy.url, options)
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy.url, options);
  // The constructor's options are for the way to the proxy. These are for the backend, inside the tunnel.
  Object.assign(agent.options, { timeout: IDLE_MILLIS }, tls);
  const destroy = agent.destroy.bind(agent);
  agent.destroy = () => (destroy(), destroyed.abort());
  return agent;
}
