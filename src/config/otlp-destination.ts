import type { OtlpDestination } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import { MAX_TIMER_MILLIS } from "../limits.js";
import { headersFor, permitted, type Recipient } from "./credentials.js";
import { defaultEndpoint, type Signal, urlOf } from "./endpoint.js";
import { type Layers, readSettingFile } from "./layers.js";
import { candidates, type OtlpLayer, otlpLayers } from "./otlp-layers.js";
import { isTrue } from "./switches.js";
import { DESTINATION } from "./table.js";
import { parseDuration, parseMillis } from "./values.js";
import type { Given } from "./variables.js";

const TLS_KEYS = ["ca-file", "cert-file", "key-file"] as const;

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

/**
 * A bad file is an error, since going on without it would be less safe. Without TLS, files that only variables name are
 * not read.
 */
function tlsOf(name: string, recipient: Recipient): OtlpDestination["tls"] {
  const { layers, stack, origin } = recipient;
  const files = TLS_KEYS.flatMap((key) => candidates(stack, key)).filter((given) => given !== undefined);
  if (!origin.startsWith("https:") && files.every((given) => layers.variables.isStandard(given))) {
    for (const given of files) layers.variables.noteUnused(given, `${origin} has no TLS`);
    return {};
  }
  const tls = {
    ca: readPem(layers.first(...candidates(stack, "ca-file")), "CERTIFICATE"),
    cert: readPem(layers.first(...permitted(stack, "cert-file", recipient)), "CERTIFICATE"),
    key: readPem(layers.first(...permitted(stack, "key-file", recipient)), "PRIVATE KEY"),
  };
  checkClientCertificate(name, tls);
  return tls;
}

/** The variables give milliseconds, and the config file a duration. Zero is no limit. */
function timeoutMillisOf(layers: Layers, stack: OtlpLayer[]): number {
  const variables = candidates(stack.slice(0, -1), "request-timeout");
  const inFile = stack.at(-1)!.get("request-timeout");
  const { text, where } = inFile ?? { text: DESTINATION["request-timeout"].default, where: "the default" };
  const millis = layers.firstValid(parseMillis, ...variables) ?? parseDuration(text, where);
  return Math.min(millis || Infinity, MAX_TIMER_MILLIS);
}

/** `takesSpans` is false for a destination that only metrics go to. */
export function otlpDestination(layers: Layers, name: string, signal: Signal, takesSpans = true): OtlpDestination {
  const config = layers.config.destinations?.[name] ?? {};
  const [stack, spansStack] = [otlpLayers(layers, name, config, signal), otlpLayers(layers, name, config, "traces")];
  const fields = layers.fields(DESTINATION, (key) => candidates(stack, key));
  const { protocol } = fields;
  const endpoint = layers.first(...candidates(stack, "endpoint")) ?? defaultEndpoint(protocol);
  const insecure = candidates(stack, "insecure");
  const { href, origin } = urlOf(endpoint, protocol, signal, () => isTrue(layers, ...insecure));
  for (const given of insecure)
    if (given) layers.variables.noteUnused(given, "it applies only to a gRPC endpoint without a scheme");

  const spansEndpoint =
    candidates(spansStack, "endpoint").find(Boolean) ?? (takesSpans ? defaultEndpoint(protocol) : undefined);
  const recipient = { layers, stack, spansStack, endpoint, origin, spansEndpoint };
  return {
    kind: "otlp",
    name,
    url: href,
    ...fields,
    headers: headersFor(recipient, protocol),
    timeoutMillis: timeoutMillisOf(layers, stack),
    tls: tlsOf(name, recipient),
  };
}
