import type http from "node:http";
import { moduleFor, openAgent } from "./agent.js";
import { onTunnelRefused, type Proxy } from "./proxy.js";

/** One GET, which follows no redirect. `fetch` knows no proxy. The connection is held until `signal` aborts. */
export async function get(
  url: URL,
  headers: Record<string, string>,
  proxy: Proxy | undefined,
  signal: AbortSignal,
): Promise<http.IncomingMessage> {
  const agent = await openAgent(url, proxy);
  signal.throwIfAborted();
  signal.addEventListener("abort", () => agent.destroy(), { once: true });
  return new Promise((resolve, reject) => {
    const request = moduleFor(url).request(url, { headers, agent, signal }, resolve);
    onTunnelRefused(request, (reason) => reject(new Error(reason)));
    // The request is sent only once it has a socket: under DEBUG, the proxy's agent prints a waiting one, tokens
    // included.
    request.on("error", reject).on("socket", () => request.end());
  });
}
