import { resolve } from "node:path";
import { type Destination, type OtlpDestination, type Protocol, PROTOCOLS } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import { MAX_TIMER_MILLIS } from "../limits.js";
import { type Given, type Layers, readSettingFile } from "./layers.js";
import type { DestinationConfig } from "./schema.js";
import { oneOf, parseCount, parseDuration, parsePairs } from "./values.js";

type Signal = "traces" | "metrics";

const DEFAULT_TIMEOUT_MILLIS = 10_000;
const OTLP_FLAGS = ["protocol", "header", "compression", "ca-file", "cert-file", "key-file"];
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** A URL can hold credentials, so it is never echoed. */
function urlOf({ text, where }: Given, protocol: Protocol, signal: Signal, isInsecure: boolean): string {
  const hasScheme = /^[a-z][a-z0-9+.-]*:\/\//i.test(text);
  const url = URL.parse(protocol === "grpc" && !hasScheme ? `${isInsecure ? "http" : "https"}://${text}` : text);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new UsageError(`${where}: must be a URL that begins with http:// or https://`);
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    throw new UsageError(`${where}: write a % in the user name or the password as %25`);
  }
  const isExact = where === `OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_ENDPOINT`;
  if (!isExact && protocol !== "grpc") url.pathname = url.pathname.replace(/(?:\/v1\/traces)?\/?$/, `/v1/${signal}`);
  return url.href;
}

function checkedHeader(name: string, value: string, where: string, protocol: Protocol): [string, string] {
  if (!(protocol === "grpc" ? /^[\w.-]+$/ : HEADER_NAME).test(name))
    throw new UsageError(`${where}: a header's name holds a character that is not allowed`);
  if (!/^[ -~]*$/.test(value))
    throw new UsageError(`${where}: the value of the header ${name} holds a line break or a character outside ASCII`);
  return [name.toLowerCase(), value];
}

function flagHeaders(layers: Layers): [string, string, string][] {
  return ((layers.flags.header as string[] | undefined) ?? []).map((header) => {
    const [, name, value] = /^([^=:]+)[=:](.*)$/s.exec(header) ?? [];
    if (name === undefined) throw new UsageError("--header: must be NAME=VALUE");
    return [name.trim(), value!.trim(), "--header"];
  });
}

function timeoutOf(variable: Given | undefined, inFile: Given | undefined): number {
  const millis = variable
    ? variable.text !== "0" && parseCount(variable.text, variable.where)
    : inFile && parseDuration(inFile.text, inFile.where);
  return millis === undefined ? DEFAULT_TIMEOUT_MILLIS : Math.min(millis || Infinity, MAX_TIMER_MILLIS);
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

/** Only the destination named `otlp` takes flags and OTEL_ variables: one backend's key must not reach another. */
function otlpDestination(name: string, config: DestinationConfig, layers: Layers, signal: Signal): OtlpDestination {
  const isDefault = name === "otlp";
  const at = ["destinations", name];
  const flag = (key: string): Given | undefined => (isDefault ? layers.flag(key) : undefined);
  const variable = (key: string): Given | undefined =>
    isDefault
      ? layers.variable(`OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_${key}`, `OTEL_EXPORTER_OTLP_${key}`)
      : undefined;
  const choice = <T extends string>(given: Given | undefined, choices: readonly T[]): T | undefined =>
    given && oneOf(choices)(given.text.toLowerCase(), given.where);
  const pem = (key: string, file: "ca_file" | "cert_file" | "key_file"): string | undefined => {
    const given =
      flag(file.replace("_", "-")) ?? variable(key) ?? layers.pathInFile(config.tls?.[file], ...at, "tls", file);
    const text = given && readSettingFile(given);
    const holds = file === "key_file" ? "PRIVATE KEY" : "CERTIFICATE";
    if (given && !text!.includes(`${holds}-----`))
      throw new UsageError(`${given.where}: ${given.text} is not a PEM file with a ${holds.toLowerCase()}`);
    return text;
  };

  const protocol = choice(flag("protocol") ?? variable("PROTOCOL"), PROTOCOLS) ?? config.protocol ?? "http/protobuf";
  const fallback = { text: `http://localhost:${protocol === "grpc" ? 4317 : 4318}`, where: "" };
  const ownMetrics =
    signal === "metrics" && isDefault ? layers.variable("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT") : undefined;
  const endpoint =
    ownMetrics ??
    flag("endpoint") ??
    variable("ENDPOINT") ??
    layers.secretInFile(config.endpoint, ...at, "endpoint") ??
    fallback;
  const fromVariable = variable("HEADERS");
  const headers = [
    ...Object.entries(config.headers ?? {}).map(([key, secret]) => {
      const { text, where } = layers.secretInFile(secret, ...at, "headers", key)!;
      return [key, text, where] as const;
    }),
    ...Object.entries(fromVariable ? parsePairs(fromVariable.text, fromVariable.where) : {}).map(
      ([key, value]) => [key, value, fromVariable!.where] as const,
    ),
    ...(isDefault ? flagHeaders(layers) : []),
  ];
  const tls = {
    ca: pem("CERTIFICATE", "ca_file"),
    cert: pem("CLIENT_CERTIFICATE", "cert_file"),
    key: pem("CLIENT_KEY", "key_file"),
  };
  checkClientCertificate(name, tls);
  return {
    kind: "otlp",
    name,
    url: urlOf(endpoint, protocol, signal, variable("INSECURE")?.text.toLowerCase() === "true"),
    protocol,
    headers: Object.fromEntries(headers.map(([key, value, where]) => checkedHeader(key, value, where, protocol))),
    gzip: (choice(flag("compression") ?? variable("COMPRESSION"), ["gzip", "none"]) ?? config.compression) === "gzip",
    timeoutMillis: timeoutOf(variable("TIMEOUT"), layers.inFile(config.timeout, ...at, "timeout")),
    tls,
  };
}

function configured(name: string, config: DestinationConfig, layers: Layers): Destination {
  const where = layers.inFile("", "destinations", name)!.where;
  if (config.file !== undefined && Object.keys(config).length > 1)
    throw new UsageError(`${where}: a file destination takes no other key`);
  if (config.file !== undefined) return { kind: "file", name, path: layers.pathInFile(config.file)!.text };
  if (config.endpoint === undefined && name !== "otlp") throw new UsageError(`${where}: needs an endpoint or a file`);
  return otlpDestination(name, config, layers, "traces");
}

const endpointVariable = (layers: Layers): Given | undefined =>
  layers.variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT");

export function namesDestination(layers: Layers): boolean {
  return Boolean(
    layers.flag("out") ?? layers.flag("endpoint") ?? endpointVariable(layers) ?? layers.config.destinations,
  );
}

/**
 * Where spans are sent. An endpoint from a flag or a variable stands in for the config file's list, unless that list
 * has a destination named `otlp` for it to change.
 */
export function sendingDestinations(layers: Layers): Destination[] {
  const listed = layers.config.destinations ?? {};
  const hasDefault = listed.otlp !== undefined && listed.otlp.file === undefined;
  const isOverridden = (layers.flag("endpoint") ?? endpointVariable(layers)) && !hasDefault;
  if (isOverridden || !Object.keys(listed).length) return [otlpDestination("otlp", {}, layers, "traces")];
  const idle = hasDefault ? undefined : OTLP_FLAGS.find((flag) => layers.flag(flag));
  if (idle)
    throw new UsageError(`--${idle}: applies to --endpoint or to a destination named otlp; set it in the config file`);
  return Object.entries(listed).map(([name, config]) => configured(name, config, layers));
}

export function watchDestinations(layers: Layers): Destination[] {
  const out = layers.flag("out")?.text;
  if (out === undefined) return sendingDestinations(layers);
  const file: Destination = { kind: "file", name: "file", path: out === "-" ? out : resolve(out) };
  return layers.flag("endpoint")
    ? [...sendingDestinations(layers).filter(({ name }) => name !== "file"), file]
    : [file];
}

/** Metrics go where the OTEL_ variables say, or else to the first destination that has an endpoint. */
export function metricsDestination(layers: Layers, destinations: Destination[]): OtlpDestination {
  const hasOwn =
    layers.variable("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT") || destinations.some(({ name }) => name === "otlp");
  const name = (hasOwn ? undefined : destinations.find(({ kind }) => kind === "otlp")?.name) ?? "otlp";
  return otlpDestination(name, layers.config.destinations?.[name] ?? {}, layers, "metrics");
}
