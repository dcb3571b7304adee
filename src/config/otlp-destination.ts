import { type OtlpDestination, PROTOCOLS } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import { MAX_TIMER_MILLIS } from "../limits.js";
import { headersFor, permitted, type Recipient } from "./credentials.js";
import { defaultEndpoint, type Signal, urlOf } from "./endpoint.js";
import { type Layers, readSettingFile } from "./layers.js";
import { candidates, otlpLayers } from "./otlp-layers.js";
import { isTrue } from "./switches.js";
import { oneOfAnyCase, parseDuration, parseMillis } from "./values.js";
import type { Given } from "./variables.js";

const DEFAULT_TIMEOUT_MILLIS = 10_000;
const TLS_KEYS = ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"] as const;

function readPem(given: Given | undefined, holds: string): string | undefined {
  const text = given && readSettingFile(given);
  if (given && !text!.includes(`${holds}-----`))
    throw new UsageError(`${given.where}: ${given.text} is not a PEM file with a ${holds.toLowerCase()}`);
  return text;
}

function checkClientCertificate(name: string, { cert, key }: OtlpDestination["tls"]): void {
  if (!cert && !key) return;
  if (!cert || !key)
    throw new UsageError(`destination ${name}: a client certificate and its key must be given together`);
  try {
    process.getBuiltinModule("node:tls").createSecureContext({ cert, key });
  } catch {
    throw new UsageError(
      `destination ${name}: the client certificate and its key cannot be used; they must belong together, and the key must have no passphrase`,
    );
  }
}

/** A bad file is an error, since going on without it would be less safe. Variables alone are not read without TLS. */
function tlsOf(name: string, recipient: Recipient): OtlpDestination["tls"] {
  const { layers, stack, origin } = recipient;
  const files = TLS_KEYS.flatMap((key) => candidates(stack, key)).filter((given) => given !== undefined);
  if (!origin.startsWith("https:") && files.every((given) => layers.variables.isStandard(given))) {
    for (const given of files) layers.variables.passOver(given, `${origin} has no TLS`);
    return {};
  }
  const tls = {
    ca: readPem(layers.first(...candidates(stack, "CERTIFICATE")), "CERTIFICATE"),
    cert: readPem(layers.first(...permitted(stack, "CLIENT_CERTIFICATE", recipient)), "CERTIFICATE"),
    key: readPem(layers.first(...permitted(stack, "CLIENT_KEY", recipient)), "PRIVATE KEY"),
  };
  checkClientCertificate(name, tls);
  return tls;
}

/** `takesSpans` is false for a destination that only metrics go to. */
export function otlpDestination(layers: Layers, name: string, signal: Signal, takesSpans = true): OtlpDestination {
  const config = layers.config.destinations?.[name] ?? {};
  const [stack, spansStack] = [otlpLayers(layers, name, config, signal), otlpLayers(layers, name, config, "traces")];
  // A bad protocol can be ignored, because it changes neither the host nor whether TLS is used.
  const protocol = layers.firstValid(oneOfAnyCase(PROTOCOLS), ...candidates(stack, "PROTOCOL")) ?? "http/protobuf";
  const endpoint = layers.first(...candidates(stack, "ENDPOINT")) ?? defaultEndpoint(protocol);
  const insecure = candidates(stack, "INSECURE");
  const { href, origin } = urlOf(endpoint, protocol, signal, () => isTrue(layers, ...insecure));
  for (const given of insecure)
    if (given) layers.variables.passOver(given, "it applies only to a gRPC endpoint without a scheme");

  const spansEndpoint =
    candidates(spansStack, "ENDPOINT").find(Boolean) ?? (takesSpans ? defaultEndpoint(protocol) : undefined);
  const recipient = { layers, stack, spansStack, endpoint, origin, spansEndpoint };
  const timeoutMillis =
    layers.firstValid(parseMillis, ...candidates(stack, "TIMEOUT")) ??
    layers.firstValid(parseDuration, layers.inFile(config.timeout, "destinations", name, "timeout")) ??
    DEFAULT_TIMEOUT_MILLIS;
  return {
    kind: "otlp",
    name,
    url: href,
    protocol,
    headers: headersFor(recipient, protocol),
    gzip: layers.firstValid(oneOfAnyCase(["gzip", "none"]), ...candidates(stack, "COMPRESSION")) === "gzip",
    timeoutMillis: Math.min(timeoutMillis || Infinity, MAX_TIMER_MILLIS),
    tls: tlsOf(name, recipient),
  };
}
