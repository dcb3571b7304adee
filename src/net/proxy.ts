// Which proxy the environment names for a URL.
import type { ClientRequest } from "node:http";
import { UsageError } from "../errors.js";

export interface Proxy {
  /** Without credentials, so it is safe to print. */
  url: URL;
  /** Its credentials, if it has any. */
  headers: Record<string, string>;
}

const LOOPBACK = /^(?:(?:.+\.)?localhost\.?|127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f\w\w:\w+\])$/;

const variable = (name: string): string => (process.env[name.toLowerCase()] || process.env[name] || "").trim();

/**
 * Whether NO_PROXY covers a host. `proxy-from-env` matches no subdomains or address ranges, as curl and Go do, so this
 * adds them.
 */
async function isExempt({ hostname, port, protocol }: URL, scheme: string): Promise<boolean> {
  const [{ getProxyForUrl }, { BlockList, isIP }] = await Promise.all([import("proxy-from-env"), import("node:net")]);
  const isListed = (host: string): boolean =>
    !getProxyForUrl(`${scheme}://${host}:${port || (protocol === "https:" ? 443 : 80)}`);
  const address = hostname.replace(/^\[|\]$/g, "");
  const version = isIP(address);
  if (!version) return hostname.split(".").some((_, at, labels) => labels[at] && isListed(labels.slice(at).join(".")));
  const [ranges, family, bits] = [new BlockList(), version === 4 ? "ipv4" : "ipv6", version === 4 ? 32 : 128] as const;
  for (const entry of variable("NO_PROXY").split(/[,\s]+/)) {
    const [, network = "", prefix = bits] = /^([^/]+)(?:\/(\d+))?$/.exec(entry) ?? [];
    if (isIP(network) === version && Number(prefix) <= bits) ranges.addSubnet(network, Number(prefix), family);
  }
  return ranges.check(address, family) || isListed(hostname);
}

async function parseProxy(name: string): Promise<Proxy> {
  const value = variable(name);
  const url = URL.parse(value.includes("://") ? value : `http://${value}`);
  // Going round a proxy that cannot be used would send spans by a way that was not meant. The value may hold a password.
  if (!url || !/^https?:$/.test(url.protocol) || `${url.pathname}${url.search}${url.hash}`.includes("@"))
    throw new UsageError(
      `${name} must be an http:// or https:// URL, with any password percent-encoded. To go without the proxy, list the host in NO_PROXY`,
    );
  const login = (await import("node:querystring")).unescape(`${url.username}:${url.password}`);
  const headers = login === ":" ? {} : { "Proxy-Authorization": `Basic ${Buffer.from(login).toString("base64")}` };
  return { url: new URL(url.origin), headers: headers as Proxy["headers"] };
}

/** gRPC without TLS falls back on HTTPS_PROXY, which is the one that other gRPC clients read. */
export async function proxyFor(target: string, isGrpc = false): Promise<Proxy | undefined> {
  const url = new URL(target);
  const schemes = url.protocol === "https:" ? ["HTTPS"] : isGrpc ? ["HTTP", "HTTPS"] : ["HTTP"];
  const scheme = schemes.find((each) => variable(`${each}_PROXY`));
  if (!scheme || LOOPBACK.test(url.hostname) || (await isExempt(url, scheme))) return undefined;
  return parseProxy(`${scheme}_PROXY`);
}

export const through = (proxy: Proxy | undefined, reason: string): string =>
  proxy ? `through the proxy ${proxy.url.origin}: ${reason}` : reason;

export const refusalByProxy = (status: number | undefined): string =>
  `the proxy answered ${status}; ${status === 407 ? "check the user and password in its URL" : "check that it allows this host and port, or list the host in NO_PROXY"}`;

/** Reports a refused CONNECT, before the agent passes the proxy's response on as if it were the backend's. */
export function onTunnelRefused(request: ClientRequest, listener: (reason: string) => void): void {
  request.on("proxyConnect", ({ statusCode = 200 }: { statusCode?: number }) => {
    if (statusCode !== 200) listener(refusalByProxy(statusCode));
  });
}
