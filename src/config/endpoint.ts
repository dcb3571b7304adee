// An endpoint's text becomes a URL here. It can hold credentials, so no message repeats it.
import type { Protocol } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import type { Given } from "./variables.js";

export type Signal = "traces" | "metrics" | "logs";

/** gRPC's own schemes. With only a port after it, such a word is the name of a host. */
const GRPC_TARGET = /^(dns|unix|unix-abstract|vsock|ipv4|ipv6|xds|passthrough):(?!\d+\/?$)(.*)$/is;
const HOST_AND_PORT = /^(?:\/|\/\/\/)?((?:\[[^\]]+\]|[^/:@?#]+)(?::\d+)?)\/?$/;

export const defaultEndpoint = (protocol: Protocol): Given => ({
  text: `http://localhost:${protocol === "grpc" ? 4317 : 4318}`,
  where: "the spans, by default",
});

/** `dns:///HOST:PORT` and `dns:HOST:PORT` mean `HOST:PORT`. Text that is no gRPC target is returned as it is. */
function withoutGrpcScheme({ text, where }: Given, protocol: Protocol): string {
  const [, scheme, rest = ""] = GRPC_TARGET.exec(text) ?? [];
  if (!scheme) return text;
  const refuse = (fault: string): never => {
    throw new UsageError(`${where}: ${fault}`);
  };
  if (scheme.toLowerCase() !== "dns") refuse(`${scheme}: targets are not supported; give a URL with a host and a port`);
  if (protocol !== "grpc") refuse("a dns: target needs the protocol grpc; for HTTP, begin with http:// or https://");
  if (/^\/\/[^/]/.test(rest))
    refuse("a dns: target that names a DNS server is not supported; write dns:///HOST:PORT, with three slashes");
  return HOST_AND_PORT.exec(rest)?.[1] ?? refuse("a dns: target must be dns:///HOST:PORT");
}

/** `isInsecure` is asked only for a gRPC endpoint without a scheme. */
export function parseEndpoint(endpoint: Given, protocol: Protocol, isInsecure: () => boolean): URL {
  const text = withoutGrpcScheme(endpoint, protocol);
  const hasScheme = /^[a-z][a-z0-9+.-]*:\/\//i.test(text);
  const url = URL.parse(protocol === "grpc" && !hasScheme ? `${isInsecure() ? "http" : "https"}://${text}` : text);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new UsageError(`${endpoint.where}: must be a URL that begins with http:// or https://`);
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    throw new UsageError(`${endpoint.where}: write a % in the user name or the password as %25`);
  }
  return url;
}

/** A signal's own variable is a complete URL. Any other endpoint for HTTP is a base, to which the signal's path is added. */
export function urlOf(endpoint: Given, protocol: Protocol, signal: Signal, isInsecure: () => boolean): URL {
  const url = parseEndpoint(endpoint, protocol, isInsecure);
  const isExact = endpoint.where === `OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_ENDPOINT`;
  if (!isExact && protocol !== "grpc") url.pathname = url.pathname.replace(/(?:\/v1\/traces)?\/?$/, `/v1/${signal}`);
  return url;
}
