// Flags, variables and the config file become complete settings here. Nothing further in reads any of them.
import { resolve } from "node:path";
import type { Destination, OtlpDestination } from "../delivery/destination.js";
import { causeOf, UsageError } from "../errors.js";
import type { ReadOptions } from "../formats/format.js";
import { BUILT_IN_MAPPINGS } from "../formats/index.js";
import { KIB, MIB } from "../limits.js";
import { Log, LOG_LEVELS, type LogLevel, toStandardError } from "../log.js";
import type { ResourceAttributes } from "../otlp/request.js";
import { VERSION } from "../version.js";
import { metricsDestination, watchDestinations } from "./destinations.js";
import type { Layers } from "./layers.js";
import { stateDirOf } from "./state-dir.js";
import {
  type Address,
  oneOf,
  parseCount,
  parseDuration,
  parseListen,
  parsePairs,
  parseRetention,
  parseSince,
  parseSize,
  type Retention,
  type Since,
} from "./values.js";
import { checkOutputFile } from "./written-paths.js";

export const DEFAULT_RETENTION_MILLIS = 7 * 86_400_000;
const DEFAULT_ADDRESS: Address = { host: "127.0.0.1", port: 8792 };
const MAX_THREADS = 64;
const MAX_RESOURCE_BYTES = 16 * KIB;

/** What every command that reads traces needs. */
export interface ReadSettings extends ReadOptions {
  since: Since | undefined;
  abandonAfterMillis: number;
  threads: number | undefined;
  resource: ResourceAttributes;
  logLevel: LogLevel;
}

export interface WatchSettings extends ReadSettings {
  paths: string[];
  destinations: Destination[];
  /** The variable, as `NAME=value`, that has taken network destinations out of `destinations`. */
  switchedOffBy: string | undefined;
  stateDir: string;
  /** `isDefault`: if it is taken, go on without it. */
  listen: (Address & { isDefault: boolean }) | undefined;
  token: string | undefined;
  once: boolean;
  /** A one-shot run over only the sources that a replay needs. It leaves the other sources, and `--since`, as they are. */
  isReplay?: true;
  abandonOnExit: boolean;
  drainTimeoutMillis: number;
  retention: Retention;
  maxStoreBytes: number;
  journalLimitBytes: number;
  metrics: { destination: OtlpDestination; intervalMillis: number; isDelta: boolean } | undefined;
}

/** The specification has a faulty list discarded and reported, since it is often set for a whole pod. */
function resourceVariable(layers: Layers, logLevel: LogLevel): ResourceAttributes {
  const variable = layers.variable("OTEL_RESOURCE_ATTRIBUTES");
  try {
    return variable ? parsePairs(variable.text, variable.where) : {};
  } catch (error) {
    new Log(logLevel, toStandardError).write("warn", "setting_ignored", `${causeOf(error)}. The variable is ignored`);
    return {};
  }
}

function resourceOf(layers: Layers, logLevel: LogLevel): ResourceAttributes {
  const fromVariable = resourceVariable(layers, logLevel);
  const { service_name: inFile, resource_attributes: fromFile } = layers.config;
  const name = (layers.flag("service-name") ?? layers.variable("OTEL_SERVICE_NAME"))?.text;
  const resource = {
    "telemetry.sdk.name": "touba-otel",
    "telemetry.sdk.language": "nodejs",
    "telemetry.sdk.version": VERSION,
    ...fromFile,
    ...fromVariable,
    "service.name": name ?? fromVariable["service.name"] ?? inFile ?? fromFile?.["service.name"] ?? "touba",
  };
  if (Buffer.byteLength(JSON.stringify(resource)) > MAX_RESOURCE_BYTES)
    throw new UsageError("the resource attributes take more than 16 KiB, and go with every request");
  return resource;
}

/** The SDKs' finer levels are accepted too. */
function parseLogLevel(text: string, where: string): LogLevel {
  const aliases = new Map(
    Object.entries({ all: "debug", verbose: "debug", trace: "debug", warning: "warn", fatal: "error", off: "none" }),
  );
  return oneOf(LOG_LEVELS)(aliases.get(text.toLowerCase()) ?? text.toLowerCase(), where);
}

function mappingFiles(layers: Layers): string[] {
  const inFile = [layers.config.mappings ?? []].flat().map((path) => layers.pathInFile(path)!.text);
  const variable = layers.variable("TOUBA_OTEL_MAPPINGS");
  return (layers.flags.mappings as string[] | undefined) ?? (variable ? [variable.text] : inFile);
}

export async function readSettings(layers: Layers): Promise<ReadSettings> {
  const files = mappingFiles(layers);
  const logLevel = layers.parsed("log-level", parseLogLevel, "OTEL_LOG_LEVEL") ?? "info";
  return {
    mappings: files.length ? (await import("./mappings-file.js")).loadMappings(files) : BUILT_IN_MAPPINGS,
    level: layers.parsed("level", oneOf(["summary", "full"])) ?? "summary",
    strict: layers.isOn("strict"),
    since: layers.parsed("since", parseSince),
    abandonAfterMillis: layers.parsed("abandon-after", parseDuration) ?? 3_600_000,
    threads: layers.parsed("threads", (text, where) => Math.min(parseCount(text, where), MAX_THREADS)),
    resource: resourceOf(layers, logLevel),
    logLevel,
  };
}

export function tokenOf(layers: Layers): string | undefined {
  return (layers.variable("TOUBA_OTEL_TOKEN") ?? layers.secretInFile(layers.config.token, "token"))?.text;
}

function metricsOf(layers: Layers, destinations: Destination[]): WatchSettings["metrics"] {
  const exporters = layers
    .setting("metrics-exporter", "OTEL_METRICS_EXPORTER")
    ?.text.toLowerCase()
    .split(/\s*,\s*/);
  if (!exporters?.includes("otlp")) return undefined;
  const interval = layers.variable("OTEL_METRIC_EXPORT_INTERVAL");
  const temporality = layers.variable("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE");
  return {
    destination: metricsDestination(layers, destinations),
    intervalMillis: interval ? parseCount(interval.text, interval.where) : 60_000,
    isDelta:
      temporality !== undefined &&
      oneOf(["cumulative", "delta", "lowmemory"])(temporality.text.toLowerCase(), temporality.where) !== "cumulative",
  };
}

export async function watchSettings(layers: Layers, paths: string[]): Promise<WatchSettings> {
  const destinations = watchDestinations(layers);
  for (const destination of destinations)
    if (destination.kind === "file") checkOutputFile(destination.path, "the output file");
  const once = layers.flags.once === true;
  const listen = layers.parsed("listen", parseListen) ?? (once ? "off" : DEFAULT_ADDRESS);
  const inFile = (layers.config.paths ?? []).map((path) => layers.pathInFile(path)!.text);
  const watched = paths.length ? paths.map((path) => resolve(path)) : inFile;
  return {
    ...(await readSettings(layers)),
    paths: watched,
    destinations,
    switchedOffBy: undefined,
    stateDir: stateDirOf(layers, watched),
    listen: listen === "off" ? undefined : { ...listen, isDefault: listen === DEFAULT_ADDRESS },
    token: tokenOf(layers),
    once,
    abandonOnExit: layers.isOn("abandon-on-exit"),
    drainTimeoutMillis: layers.parsed("drain-timeout", parseDuration) ?? 20_000,
    retention: layers.parsed("retention", parseRetention) ?? DEFAULT_RETENTION_MILLIS,
    maxStoreBytes: layers.parsed("max-store-size", parseSize) ?? 1024 * MIB,
    journalLimitBytes: layers.parsed("journal-limit", parseSize) ?? 512 * MIB,
    metrics: metricsOf(layers, destinations),
  };
}
